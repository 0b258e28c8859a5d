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
        var onMore: (@Sendable () -> Void)?
        var isClosed = false

        mutating func wakeLoop() -> (@Sendable () -> Void)? { exchange(&loopIsWaiting, with: false) ? onMore : nil }
    }

    private let state = Mutex(State())
    let source = Promise<UploadSource.Produce>()

    func start(onMore: @escaping @Sendable () -> Void) -> Task<Void, Never> {
        state.withLock { $0.onMore = onMore }
        return Task {
            do {
                try await source.value(self)
                end(.success(()))
            } catch { end(.failure(error)) }
        }
    }

    var trailers: HeaderFields? { state.withLock { $0.trailers } }

    func setTrailers(_ trailers: HeaderFields) { state.withLock { $0.trailers = trailers.isEmpty ? nil : trailers } }

    func write(_ bytes: [UInt8]) async throws {
        try await withCheckedThrowingContinuation { (continuation: CheckedContinuation<Void, any Error>) in
            let (outcome, onMore): (Result<Void, any Error>?, (@Sendable () -> Void)?) = state.withLock { state in
                guard !state.isClosed else { return (.failure(CancellationError()), nil) }
                if state.bytes.isEmpty { state.bytes = bytes } else { state.bytes += bytes }
                if state.bytes.count >= Self.capacity { state.producer = continuation }
                return (state.producer == nil ? .success(()) : nil, state.wakeLoop())
            }
            onMore?()
            if let outcome { continuation.resume(with: outcome) }
        }
    }

    private func end(_ outcome: Result<Void, any Error>) {
        state.withLock { state in
            state.outcome = outcome
            return state.wakeLoop()
        }?()
    }

    /// If there is nothing to take, `onMore` is called once there is.
    func take() throws(DirectError) -> (bytes: [UInt8], hasEnded: Bool) {
        let (bytes, outcome, producer) = state.withLock {
            $0.loopIsWaiting = $0.bytes.isEmpty && $0.outcome == nil
            return (exchange(&$0.bytes, with: []), $0.outcome, $0.producer.take())
        }
        producer?.resume()
        guard case .failure(let error) = outcome else { return (bytes, outcome != nil) }
        if let error = error as? DirectError, error.code == .requestBodyFailed { throw error }
        let cause = (error as? DirectError)?.summary ?? "\(error)".printable
        throw DirectError(.requestBodyFailed, "the request's body failed: \(cause)", underlyingError: error)
    }

    func close() {
        state.withLock { state in
            (state.isClosed, state.onMore, state.bytes) = (true, nil, [])
            return state.producer.take()
        }?.resume(throwing: CancellationError())
    }
}
