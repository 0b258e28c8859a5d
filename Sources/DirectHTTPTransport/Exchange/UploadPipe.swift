import DirectHTTPCore
import Synchronization

/// Carries a body from the task that produces it to the loop, and makes that task wait while the peer is slow.
final class UploadPipe: BodySink {
    private static let capacity = 256 << 10

    private struct State {
        var bytes: [UInt8] = []
        var trailers: HeaderFields?
        var outcome: Result<Void, any Error>?
        var producer: CheckedContinuation<Void, any Error>?
        var loopIsWaiting = false
        var isClosed = false
    }

    private let state = Mutex(State())
    private let onMore: @Sendable () -> Void

    init(onMore: @escaping @Sendable () -> Void) { self.onMore = onMore }

    var trailers: HeaderFields? { state.withLock { $0.trailers } }

    func setTrailers(_ trailers: HeaderFields) { state.withLock { $0.trailers = trailers.isEmpty ? nil : trailers } }

    func write(_ bytes: [UInt8]) async throws {
        try await withCheckedThrowingContinuation { (continuation: CheckedContinuation<Void, any Error>) in
            let (outcome, wakesLoop): (Result<Void, any Error>?, Bool) = state.withLock { state in
                guard !state.isClosed else { return (.failure(CancellationError()), false) }
                if state.bytes.isEmpty { state.bytes = bytes } else { state.bytes += bytes }
                if state.bytes.count >= Self.capacity { state.producer = continuation }
                return (state.producer == nil ? .success(()) : nil, exchange(&state.loopIsWaiting, with: false))
            }
            if wakesLoop { onMore() }
            if let outcome { continuation.resume(with: outcome) }
        }
    }

    func end(_ outcome: Result<Void, any Error>) {
        let wakesLoop = state.withLock { state in
            state.outcome = outcome
            return exchange(&state.loopIsWaiting, with: false)
        }
        if wakesLoop { onMore() }
    }

    func take() throws(DirectError) -> (bytes: [UInt8], hasEnded: Bool) {
        let (bytes, outcome, producer) = state.withLock {
            (exchange(&$0.bytes, with: []), $0.outcome, $0.producer.take())
        }
        producer?.resume()
        guard case .failure(let error) = outcome else { return (bytes, outcome != nil) }
        if let error = error as? DirectError, error.code == .requestBodyFailed { throw error }
        let cause = (error as? DirectError)?.summary ?? "\(error)".printable
        throw DirectError(.requestBodyFailed, "the request's body failed: \(cause)", underlyingError: error)
    }

    /// Asks for `onMore` to be called. False if there is more already.
    func awaitMore() -> Bool {
        state.withLock { state in
            state.loopIsWaiting = state.bytes.isEmpty && state.outcome == nil
            return state.loopIsWaiting
        }
    }

    func close() {
        state.withLock { state in
            state.isClosed = true
            state.loopIsWaiting = false
            state.bytes = []
            return state.producer.take()
        }?.resume(throwing: CancellationError())
    }
}
