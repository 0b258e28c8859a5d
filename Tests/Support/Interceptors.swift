import DirectHTTP

/// An interceptor made of a closure.
struct Intercepting: Interceptor {
    var seesEveryOrigin = false
    let body: nonisolated(nonsending) @Sendable (DirectRequest, Next) async throws -> InterceptedResponse

    func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
        try await body(request, next)
    }
}

/// Keeps a client's events.
final class EventLog: Sendable {
    let events = Watched<[ClientEvent]>([])

    @Sendable func add(_ event: ClientEvent) { events.update { $0.append(event) } }

    subscript(kind: ClientEvent.Kind) -> [ClientEvent] { events.value.filter { $0.kind == kind } }
}

/// Chunks, and then the end or an error.
func chunks(_ texts: String..., then error: (any Error)? = nil) -> AsyncThrowingStream<[UInt8], any Error> {
    AsyncThrowingStream { stream in
        for text in texts { stream.yield(text.bytes) }
        stream.finish(throwing: error)
    }
}
