/// One try at one hop: the request with its final headers, and where it is bound.
final class Attempt: Sendable {
    let request: DirectRequest
    let head: OutgoingHead
    let destination: Destination
    let origin: Origin
    let settings: Settings

    /// `headers` are the request's, with what the client adds for this attempt.
    @inline(__always) convenience init(
        _ request: DirectRequest, headers: HeaderFields, defaultHeaders: HeaderFields, to destination: Destination,
        settings: Settings, in engine: Engine
    ) throws(DirectError) {
        guard request.body?.hasTrailers != true || !headers.contains(known: .contentLength) else {
            throw DirectError(.invalidRequest, "a request with trailers cannot have a Content-Length header")
        }
        var head = try OutgoingHead(
            method: request.method, url: request.url, headers: headers, defaultHeaders: defaultHeaders,
            content: request.body?.content ?? .none)
        if request.ownOptions?.value.upgrade != nil { try head.makeWebSocketHandshake() }
        if let target = request.ownOptions?.value.requestTarget { try head.replaceTarget(with: target) }
        self.init(
            request: request, head: head, destination: destination,
            origin: try destination.origin(for: settings, in: engine), settings: settings)
    }

    private init(
        request: DirectRequest, head: OutgoingHead, destination: Destination, origin: Origin, settings: Settings
    ) {
        self.request = request
        self.head = head
        self.destination = destination
        self.origin = origin
        self.settings = settings
    }

    /// The request with every header that is sent.
    var finalRequest: DirectRequest {
        var request = request
        request.headerFields = head.allHeaders
        return request
    }

    func with(_ head: OutgoingHead) -> Attempt {
        Attempt(request: request, head: head, destination: destination, origin: origin, settings: settings)
    }

    @inline(__always) func knownRoutes(in engine: Engine) throws(DirectError) -> Routes? {
        try destination.knownRoutes(to: origin, settings: settings, in: engine)
    }

    /// The same under the client's current trust.
    func renewed(in engine: Engine) throws(DirectError) -> Attempt {
        let destination = Destination(of: request.url, in: engine)
        return Attempt(
            request: request, head: head, destination: destination,
            origin: try destination.origin(for: settings, in: engine), settings: settings)
    }
}

/// What an attempt was answered with, by the server or the cache.
struct Reply {
    var head: IncomingHead
    var body: any BodySource
    /// False if the cache does not know all of the request that it answers.
    var mayBeStored = true

    /// Reads a few bytes of a body that nobody wants, if that saves an HTTP/1 connection or fills the cache, and
    /// lets go of it.
    func discard(by deadline: Instant) async {
        defer { body.close() }
        let limit = 16 << 10
        guard head.bodyLength ?? 0 <= limit else { return }
        guard body.summary.endedAt == nil else {
            _ = try? await body.collect(upTo: limit, progress: nil)
            return
        }
        guard head.version.major == 1 || body is StoringBody else { return }
        _ = try? await withDeadline(min(deadline, .now + .milliseconds(100)), orThrow: .deadlinePassed) { [body] in
            try await body.collect(upTo: limit, progress: nil)
        }
    }
}
