import DirectHTTPCore

/// Where a producer writes a request's body.
package protocol BodySink: Sendable {
    /// Waits while the peer is slow. Throws once nobody wants the body any more.
    func write(_ bytes: [UInt8]) async throws
    /// For after the last bytes. They have been checked.
    func setTrailers(_ trailers: HeaderFields)
}

package enum UploadSource: Sendable {
    package typealias Produce = @Sendable (any BodySink) async throws -> Void

    case bytes([UInt8])
    /// `begin` is called on the loop, once a connection is ready for the first byte. What it returns runs in a task of
    /// its own, with the caller's task-local values, and may start only after the exchange has ended.
    case producer(begin: @Sendable () -> Produce)

    package var isStreamed: Bool { if case .producer = self { true } else { false } }

    package func write(to sink: any BodySink) async throws {
        switch self {
        case .bytes(let bytes): try await sink.write(bytes)
        case .producer(let begin): try await begin()(sink)
        }
    }
}

extension DirectError {
    package static func wrongBodyLength(isLonger: Bool) -> DirectError {
        DirectError(
            .requestBodyFailed, "the request's body is \(isLonger ? "longer" : "shorter") than its stated length")
    }
}
