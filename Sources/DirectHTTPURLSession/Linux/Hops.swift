#if canImport(FoundationNetworking)
    import Synchronization

    /// Turns a task's `URLRequest`, and each that a redirect leads to, into a `DirectRequest`.
    ///
    /// The delegate is asked from here because Foundation traps when a protocol reports a redirect.
    final class Hops: Sendable {
        /// The session's storage keeps the cookies. The client's own jar would share them among sessions, so it is
        /// overridden with one that takes none.
        private static let closedJar = {
            var limits = CookieLimits()
            limits.maxCookieBytes = 0
            return CookieJar(limits: limits)
        }()

        private let link: TaskLink
        private let cookies: SessionCookies
        /// The client's redirect rules, which apply before the delegate is asked.
        private let policy: RedirectPolicy
        private let challengeHandler: AuthenticationChallenge.Handler?
        /// The request of the current hop, without the storage's cookies.
        private let current: Mutex<URLRequest>

        init(_ request: URLRequest, link: TaskLink, options: RequestOptions) {
            policy = options.redirects ?? .follow()
            challengeHandler = options.challengeHandler
            self.link = link
            cookies = SessionCookies(link.session.configuration)
            current = Mutex(cookies.removingStored(from: request))
        }

        var url: URL? { current.withLock { $0.url } }
        var range: String? { current.withLock { $0.value(forHTTPHeaderField: "Range") } }

        func first() async throws -> DirectRequest {
            var request = current.withLock { $0 }
            let body = try await DirectRequest.Body(of: request, upload: link.internals.upload, link: link)
            addSessionHeaders(to: &request) { _ in true }
            // Foundation's own protocol does this too.
            if request.httpMethod == "POST", body != nil, request.value(forHTTPHeaderField: "Content-Type") == nil {
                request.setValue("application/x-www-form-urlencoded", forHTTPHeaderField: "Content-Type")
            }
            var first = try begin(request, body: body)
            first.options.setTimeouts(of: request, in: link.session.configuration)
            first.options.setCacheMode(of: request)
            first.options.cookieJar = Self.closedJar
            var redirects = policy
            // `redirect` makes each hop's cookies anew, and has other advice about a downgrade.
            redirects.crossing = policy.crossing.forwarding("Cookie")
            redirects.allowsDowngrade = true
            redirects.handler = { try await self.redirect(after: $0, to: $1) }
            first.options.redirects = redirects
            first.options.challengeHandler = { [self] challenge in
                if let credentials = try await challengeHandler?(challenge) { return credentials }
                return try await link.credentials(for: challenge, response: receive(challenge.response))
            }
            if body != nil, link.listener != nil { first.options.observer = UploadProgress(link).observe }
            return first
        }

        /// Records the response to the current hop.
        func receive(_ head: ResponseHead) throws -> HTTPURLResponse {
            let request = current.withLock { $0 }
            cookies.store(head.headerFields[values: "set-cookie"], answering: request)
            return try .make(from: head, url: request.url ?? URL(head.url))
        }

        private func begin(_ request: URLRequest, body: DirectRequest.Body?) throws -> DirectRequest {
            current.withLock { $0 = request }
            var direct = try DirectRequest(request, body: body)
            direct.headerFields["Cookie"] = cookies.header(for: request)
            return direct
        }

        private func addSessionHeaders(to request: inout URLRequest, where isAdded: (_ name: String) -> Bool) {
            for (key, value) in link.session.configuration.httpAdditionalHeaders ?? [:] {
                let name = "\(key.base)"
                guard isAdded(name), request.value(forHTTPHeaderField: name) == nil else { continue }
                request.setValue("\(value)", forHTTPHeaderField: name)
            }
        }

        // MARK: Redirects

        private func redirect(after head: ResponseHead, to next: DirectRequest) async throws -> DirectRequest? {
            let response = try receive(head)
            var next = next
            next.headerFields["Cookie"] = current.withLock { $0.value(forHTTPHeaderField: "Cookie") }
            next.headerFields = policy.crossing.headers(
                next.headerFields, for: next.url, inheriting: next.headerFields, from: head.url)
            let inherited = next
            if let handler = policy.handler {
                guard let changed = try await handler(head, next) else { return nil }
                next = changed
            }
            let proposal = try proposal(for: next)
            guard var chosen = try await consultDelegates(about: proposal, after: response) else { return nil }
            // A delegate's new request gets the session's headers as far as they have come, but not those of a body.
            addSessionHeaders(to: &chosen) {
                !$0.lowercased().hasPrefix("content-") && inherited.headerFields.contains($0)
            }
            let url = try DirectURL(chosen.url?.absoluteString ?? "")
            let allowed = policy.crossing.headers(
                chosen.headerFields, for: url, inheriting: inherited.headerFields, from: inherited.url)
            for header in chosen.headerFields where !allowed.contains(header.name) {
                chosen.setValue(nil, forHTTPHeaderField: header.name)
            }

            var body = next.body
            if chosen.httpBody != proposal.httpBody || chosen.httpBodyStream != nil {
                body = try await DirectRequest.Body(of: chosen, upload: nil, link: link)
            } else if chosen.httpMethod != proposal.httpMethod, ["GET", "HEAD"].contains(chosen.httpMethod) {
                body = nil
            }
            var request = try begin(chosen, body: body)
            request.options = next.options
            try policy.checkDowngrade(
                from: head.url, to: request.url,
                advice: "To go there all the same, stop the redirect in the delegate and start a new task.")
            return request
        }

        private func proposal(for next: DirectRequest) throws -> URLRequest {
            let previous = current.withLock { $0 }
            var proposal = try URLRequest(next, following: previous)
            if next.body != nil, link.internals.upload == nil { proposal.httpBody = previous.httpBody }
            return proposal
        }

        /// Any of the delegates can refuse the redirect.
        private func consultDelegates(about proposal: URLRequest, after response: HTTPURLResponse) async throws
            -> URLRequest?
        {
            var request = proposal
            for delegate in link.delegates {
                let answer: URLRequest? = try await link.askDelegate { [link, request] reply in
                    delegate.urlSession(
                        link.session, task: link.task, willPerformHTTPRedirection: response, newRequest: request,
                        completionHandler: reply)
                }
                guard let answer else { return nil }
                request = answer
            }
            return request
        }
    }
#endif
