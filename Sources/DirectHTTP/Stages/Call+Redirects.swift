extension Call {
    /// Replaces the response to `first` with the one that its redirects lead to.
    mutating func followRedirects(from first: DirectRequest, head: inout ResponseHead, reply: inout Reply) async throws
    {
        guard let limit = settings.redirects.limit else { return }
        let policy = settings.redirects
        var request = first
        while true {
            record.serverMayHaveSeenRequest = true
            let next: DirectRequest?
            do {
                next = try await successor(
                    of: request, after: reply, head: head, options: first.options, policy: policy, limit: limit)
            } catch {
                reply.body.close()
                guard var error = error as? DirectError, error.name == nil else { throw error }
                error.metrics = reply.body.summary.metrics
                throw error.during(.redirect)
            }
            guard let next else { return }

            await reply.discard(by: deadline)
            var history = Swift.exchange(&head.redirects, with: [])
            history.append(ResponseHead.Redirect(head: head, metrics: record.metrics(from: reply.body.summary)))
            request = next
            beginHop(request, crossing: policy.crossing)
            reply = try await hop(request)
            head = ResponseHead(reply.head, url: request.url)
            head.redirects = history
        }
    }

    /// Nil if the response stands.
    private func successor(
        of request: DirectRequest, after reply: Reply, head: ResponseHead, options: RequestOptions,
        policy: RedirectPolicy, limit: Int
    ) async throws -> DirectRequest? {
        guard
            let rule = try RedirectRule(
                response: reply.head, url: request.url, method: request.method, headers: request.headerFields,
                crossing: policy.crossing, idna: IDNA.toASCII)
        else { return nil }
        guard head.redirects.count < limit else {
            throw DirectError(
                .tooManyRedirects, "there were more than \(limit) redirects",
                advice: "If that is no loop, raise the limit in options.redirects.")
        }
        var next = DirectRequest(
            method: rule.method, url: rule.url, headerFields: rule.headers, body: rule.keepsBody ? request.body : nil)
        next.options = options.redirected(from: firstURL, to: rule.url, by: policy.crossing)
        if let handler = policy.handler {
            guard let chosen = try await runCallback({ [next] in try await handler(head, next) }) else { return nil }
            next = chosen
            next.headerFields = policy.crossing.headers(
                next.headerFields, for: next.url, inheriting: rule.headers, from: rule.url)
            next.options.dropInherited(from: rule.url, to: next.url, by: policy.crossing)
        }
        guard next.url.isSecure || !request.url.isSecure || policy.allowsDowngrade else {
            throw DirectError(
                .redirectRefused, "the redirect leads from https to http (\(next.url.host))",
                advice: "To follow it all the same, allow downgrades in options.redirects.")
        }
        guard next.body?.canBeSent ?? true else {
            throw DirectError(
                .redirectRefused,
                "the \(head.status.code) redirect needs the request's body again, which could be read only once",
                advice: "Use bytes, a file or replayableStream.")
        }
        return next
    }

    private mutating func beginHop(_ request: DirectRequest, crossing: CrossOriginRule) {
        record.url = request.url
        record.forgetResolving()
        settings = Settings(
            request: request.sharedOptions,
            client: CopyOnWrite(engine.options.value.redirected(from: firstURL, to: request.url, by: crossing)))
    }
}

extension ResponseHead {
    init(_ head: IncomingHead, url: DirectURL) {
        self.init(status: head.status, headerFields: head.headers, version: head.version, url: url)
    }
}
