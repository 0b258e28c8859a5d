/// One try at one hop: the request with its final headers, and where it is bound.
final class Attempt: Sendable {
    let request: DirectRequest
    let head: OutgoingHead
    let destination: Destination
    let origin: Origin

    init(request: DirectRequest, head: OutgoingHead, destination: Destination, origin: Origin) {
        self.request = request
        self.head = head
        self.destination = destination
        self.origin = origin
    }
}

/// What an attempt was answered with, by the server or the cache.
struct Reply {
    var head: IncomingHead
    var body: any BodySource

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
        guard head.version != .http2 || body is StoringBody else { return }
        _ = try? await withDeadline(min(deadline, .now + .milliseconds(100)), orThrow: .deadlinePassed) { [body] in
            try await body.collect(upTo: limit, progress: nil)
        }
    }
}
