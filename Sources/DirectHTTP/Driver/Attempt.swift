/// One try at one hop: the request with its final headers, and where it is bound.
struct Attempt: Sendable {
    let request: DirectRequest
    var head: OutgoingHead
    var destination: Destination
    var origin: Origin
    let settings: Settings

    /// `headers` are the request's, with what the client adds for this attempt.
    @inline(__always) static func make(
        _ request: DirectRequest, headers: consuming HeaderFields, defaultHeaders: HeaderFields,
        to destination: Destination, settings: Settings, in engine: Engine
    ) throws(DirectError) -> Attempt {
        guard !headers.contains(known: .contentLength) || request.body?.hasTrailers != true else {
            throw DirectError(.invalidRequest, "a request with trailers cannot have a Content-Length header")
        }
        let head = try OutgoingHead(
            method: request.method, url: request.url, headers: headers, defaultHeaders: defaultHeaders,
            content: request.parts.value.body?.content ?? .none, target: request.ownOptions?.requestTarget,
            isWebSocket: settings.isWebSocket)
        let origin = try destination.origin(for: settings, in: engine)
        return Attempt(request: request, head: head, destination: destination, origin: origin, settings: settings)
    }

    /// Puts it under the client's current trust.
    mutating func renew(in engine: Engine) throws(DirectError) {
        destination = Destination(of: request.url, in: engine)
        origin = try destination.origin(for: settings, in: engine)
    }
}

/// What an attempt was answered with, by the server or the cache.
struct Reply {
    var head: IncomingHead
    var body: any BodySource
    /// False if the cache does not know all of the request that it answers.
    var mayBeStored = true
    /// The index of the attempt interceptor that made it up, without the network.
    var fake: Int?

    /// Takes the body into memory if it is small and comes soon. Returns false if it had to be dropped.
    mutating func releaseConnection(by deadline: Instant, on clock: ClientClock) async -> Bool {
        let (source, limit) = (body, 1 << 20)
        guard source.summary.endedAt == nil else { return true }
        defer { source.close() }
        guard head.bodyLength ?? 0 <= limit,
            let bytes = try? await clock.run(
                until: min(deadline, clock.now + .seconds(1)), { try await source.collect(upTo: limit, progress: nil) })
        else { return false }
        body = LocalBody(bytes, trailers: source.summary.trailers, metrics: source.summary.metrics)
        return true
    }

    /// Reads a few bytes of a body that nobody wants, if that saves an HTTP/1 connection or fills the cache, and
    /// lets go of it.
    func discard(by deadline: Instant, on clock: ClientClock = .system) async {
        defer { body.close() }
        let limit = 16 << 10
        guard head.bodyLength ?? 0 <= limit else { return }
        guard body.summary.endedAt == nil else {
            _ = try? await body.collect(upTo: limit, progress: nil)
            return
        }
        guard head.version.major == 1 || body is StoringBody else { return }
        _ = try? await clock.run(until: min(deadline, clock.now + .milliseconds(100))) { [body] in
            try await body.collect(upTo: limit, progress: nil)
        }
    }
}
