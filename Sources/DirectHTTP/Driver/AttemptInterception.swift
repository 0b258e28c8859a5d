/// Takes one attempt through the attempt interceptors to the network, and their response back to the driver.
///
/// Unchecked: an interceptor may take `next` to its own actor, but cannot call it twice at once or keep it.
final class AttemptInterception: @unchecked Sendable {
    /// The driver's, which it takes back afterwards.
    private(set) var router: Router
    /// Indices into the client's attempt interceptors.
    private let interceptors: [Int]
    private let attempt: Attempt
    private let given: DirectRequest
    private let engine: Engine
    /// What the network gave last. It is freed even if no interceptor hands it on.
    private var received: ResponseBody?
    private var serverMayHaveSeenRequest = false
    private var mayBeStored = true
    /// The last interceptor to be entered. It has answered by itself if the network has not.
    private var innermost: Int?

    init(of attempt: Attempt, by interceptors: [Int], with router: Router) {
        self.router = router
        self.interceptors = interceptors
        self.attempt = attempt
        engine = router.engine
        var given = DirectRequest(attempt.request.parts, headerFields: attempt.head.allHeaders)
        if given.ownOptions != nil { given.options.removeOpaqueOptionsOfCall() }
        given.attemptNumber = router.current.number
        self.given = given
    }

    func run() async throws -> Reply {
        do {
            let response = try await pass(given, to: 0)
            return reply(from: response)
        } catch {
            received?.close(after: error)
            // Whatever an interceptor throws, a request that has gone out must not look safe to repeat.
            guard serverMayHaveSeenRequest, var error = error as? DirectError else { throw error }
            error.serverMayHaveSeenRequest = true
            throw error
        }
    }

    private func pass(_ request: DirectRequest, to index: Int) async throws
        -> InterceptedResponse
    {
        guard index < interceptors.count else { return try await send(request) }
        innermost = interceptors[index]
        let response = try await engine.attemptInterceptors[interceptors[index]].intercept(request) {
            try await pass($0, to: index + 1)
        }
        try response.body.reader.adopt(inPlaceOf: received, until: router.bodyDeadline, on: engine.clock)
        return response
    }

    private func send(_ request: DirectRequest) async throws -> InterceptedResponse {
        received.take()?.close()
        var changed = try makeAttempt(of: request)
        mayBeStored = mayBeStored && isHarmlessChange(request)
        let reply: Reply
        do { reply = try await router.send(&changed) } catch let error as DirectError {
            serverMayHaveSeenRequest = serverMayHaveSeenRequest || error.serverMayHaveSeenRequest
            throw error
        }
        serverMayHaveSeenRequest = true
        let reader = ResponseBody(reply.body, length: reply.head.bodyLength, from: request.url)
        received = reader
        return InterceptedResponse(head: ResponseHead(reply.head, url: request.url), stream: StreamedBody(reader))
    }

    private func makeAttempt(of request: DirectRequest) throws(DirectError) -> Attempt {
        guard request.url.hasSameOrigin(as: given.url) else {
            throw DirectError(
                .invalidRequest,
                "an attempt interceptor changed the origin, whose cookies and credentials the request has",
                advice: "Change it in one of configuration.interceptors, or set options.endpoints.")
        }
        if let name = request.options.firstOptionOfCall(changedFrom: given.options) {
            throw DirectError(
                .invalidRequest, "an attempt interceptor changed options.\(name), which is settled before an attempt",
                advice: "Change it in one of configuration.interceptors.")
        }
        guard request.url.parts.user == given.url.parts.user, request.url.parts.password == given.url.parts.password
        else {
            throw DirectError(
                .invalidRequest, "an attempt interceptor changed the credentials in the URL",
                advice: "Set the Authorization header.")
        }
        var headers = request.headerFields
        let oldType = given.body?.contentType
        if request.body?.contentType != oldType, headers["content-type"] == oldType {
            headers["Content-Type"] = request.body?.contentType
        }
        // The length that the client added is that of the body that was replaced.
        if request.body?.content != given.body?.content,
            headers["content-length"] == given.headerFields["content-length"]
        {
            headers.remove(.contentLength)
        }
        return try Attempt.make(
            request, headers: headers, defaultHeaders: HeaderFields(), to: attempt.destination,
            settings: attempt.settings.overridden(by: request.ownOptions), in: engine)
    }

    /// The cache keeps users apart by what it has seen of a request, so nothing that could name one may be added.
    private func isHarmlessChange(_ request: DirectRequest) -> Bool {
        func identifying(_ headers: HeaderFields) -> [HeaderFields.Field] {
            headers.filter { !HarmlessHeaders.isTracing($0.name) }
        }
        return request.method == given.method && request.url == given.url && request.body == nil
            && request.ownOptions?.storageID == given.ownOptions?.storageID
            && identifying(request.headerFields) == identifying(given.headerFields)
    }

    private func reply(from response: InterceptedResponse) -> Reply {
        let head = IncomingHead(
            version: response.head.version, status: response.head.status, headers: response.head.headerFields,
            bodyLength: response.body.reader.length)
        let fake = received == nil ? innermost : nil
        // Served from the cache, a fake's redirect would lead to the real network.
        return Reply(
            head: head, body: response.body.reader,
            mayBeStored: mayBeStored && (fake == nil || !RedirectRule.mayRedirect(head.status)), fake: fake)
    }
}

/// The options that the driver acts on, around the attempt. An attempt interceptor comes too late to change them.
extension RequestOptions {
    /// These cannot be compared, so a change shows only if the interceptor is given none.
    fileprivate mutating func removeOpaqueOptionsOfCall() {
        (credentials, challengeHandler, redirects, observer) = (nil, nil, nil, nil)
    }

    fileprivate func firstOptionOfCall(changedFrom old: RequestOptions) -> String? {
        let changes: KeyValuePairs<String, Bool> = [
            "credentials": credentials != nil, "challengeHandler": challengeHandler != nil,
            "redirects": redirects != nil, "observer": observer != nil, "label": label != old.label,
            "cookieJar": cookieJar !== old.cookieJar, "cache": cache?.store !== old.cache?.store,
            "cacheMode": cacheMode != old.cacheMode, "retries": retries?.shared !== old.retries?.shared,
            "attemptTimeout": attemptTimeout != old.attemptTimeout, "totalTimeout": totalTimeout != old.totalTimeout,
            "headTimeout": headTimeout != old.headTimeout, "decodesContent": decodesContent != old.decodesContent,
            "maxBodyBytes": maxBodyBytes != old.maxBodyBytes,
            "maxContentCodings": maxContentCodings != old.maxContentCodings,
            "maxZstdWindowBytes": maxZstdWindowBytes != old.maxZstdWindowBytes,
        ]
        return changes.first(where: \.value)?.key
    }
}
