/// Takes one attempt through the attempt interceptors to the network, and their response back to the driver.
struct AttemptInterception {
    typealias Transmit = nonisolated(nonsending) (Attempt) async throws -> Reply

    private let interceptors: [any Interceptor]
    private let attempt: Attempt
    private let given: DirectRequest
    private let engine: Engine
    /// What the network gave last. It is freed even if no interceptor hands it on.
    private var received: (reply: Reply, reader: ResponseBody)?
    private var serverMayHaveSeenRequest = false
    private var mayBeStored = true

    /// Nil if no interceptor is to see the attempt.
    init?(of attempt: Attempt, isAtFirstOrigin: Bool, in engine: Engine) {
        interceptors = engine.attemptInterceptors.filter { isAtFirstOrigin || $0.seesEveryOrigin }
        guard !interceptors.isEmpty else { return nil }
        self.attempt = attempt
        self.engine = engine
        given = attempt.request.asSent(with: attempt.head)
    }

    mutating func run(_ transmit: Transmit) async throws -> Reply {
        do {
            let response = try await Call.$isUnderWay.withValue(true) { try await pass(given, to: 0, transmit) }
            return reply(from: response)
        } catch {
            received?.reader.close()
            // Whatever an interceptor throws, a request that has gone out must not look safe to repeat.
            guard serverMayHaveSeenRequest, var error = error as? DirectError else { throw error }
            error.serverMayHaveSeenRequest = true
            throw error
        }
    }

    private mutating func pass(_ request: DirectRequest, to index: Int, _ transmit: Transmit) async throws
        -> InterceptedResponse
    {
        guard index < interceptors.count else { return try await send(request, transmit) }
        var response = try await interceptors[index].intercept(request) { try await pass($0, to: index + 1, transmit) }
        guard !response.body.reader.isBegun else { throw DirectError.secondReader }
        if response.body.reader !== received?.reader { response.body.replaced = received?.reader }
        return response
    }

    private mutating func send(_ request: DirectRequest, _ transmit: Transmit) async throws -> InterceptedResponse {
        received.take()?.reader.close()
        let changed = try makeAttempt(of: request)
        mayBeStored = mayBeStored && isHarmlessChange(request)
        let reply: Reply
        do { reply = try await transmit(changed) } catch let error as DirectError {
            serverMayHaveSeenRequest = serverMayHaveSeenRequest || error.serverMayHaveSeenRequest
            throw error
        }
        serverMayHaveSeenRequest = true
        let reader = ResponseBody(reply.body, length: reply.head.bodyLength, from: request.url)
        received = (reply, reader)
        return InterceptedResponse(head: ResponseHead(reply.head, url: request.url), stream: StreamedBody(reader))
    }

    private func makeAttempt(of request: DirectRequest) throws(DirectError) -> Attempt {
        guard request.url.hasSameOrigin(as: given.url) else {
            throw DirectError(
                .invalidRequest,
                "an attempt interceptor changed the origin, whose cookies and credentials the request has",
                advice: "Change it in one of configuration.interceptors, or set options.endpoints.")
        }
        var headers = request.headerFields
        // The length that the client added is that of the body that was replaced.
        if request.body?.content != given.body?.content,
            headers["content-length"] == given.headerFields["content-length"]
        {
            headers.remove(.contentLength)
        }
        return try Attempt(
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
        let original = response.body.reader === received?.reader ? received?.reply.body : nil
        return Reply(head: head, body: original ?? InterceptedBody(response.body), mayBeStored: mayBeStored)
    }
}

/// A body that an attempt interceptor made.
private final class InterceptedBody: BodySource {
    private let body: StreamedBody

    init(_ body: StreamedBody) { self.body = body }

    var summary: BodySummary {
        var summary = body.measured.summary
        summary.endedAt = body.reader.summary.endedAt
        return summary
    }

    func next() async throws -> [UInt8]? { try await body.reader.next() }

    func close() { body.close() }
}
