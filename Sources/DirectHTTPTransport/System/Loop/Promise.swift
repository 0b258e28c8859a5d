import DirectHTTPCore
import Synchronization

/// A result that any number of tasks wait for. Each can be cancelled without disturbing the rest.
package final class Promise<Value: Sendable>: Sendable {
    private struct State {
        var result: Result<Value, any Error>?
        var waiters: [Int: CheckedContinuation<Value, any Error>] = [:]
    }

    private let state = Mutex(State())
    private let lastTicket = Atomic(0)

    package init() {}

    /// Only the first result counts.
    package func fulfil(with result: Result<Value, any Error>) {
        let waiters = state.withLock { state in
            state.result = state.result ?? result
            return exchange(&state.waiters, with: [:])
        }
        for waiter in waiters.values { waiter.resume(with: result) }
    }

    package var value: Value {
        get async throws {
            let ticket = lastTicket.add(1, ordering: .relaxed).newValue
            return try await withTaskCancellationHandler {
                try await withCheckedThrowingContinuation { continuation in
                    let result = state.withLock { state in
                        let result = state.result ?? (Task.isCancelled ? .failure(DirectError.cancelled) : nil)
                        if result == nil { state.waiters[ticket] = continuation }
                        return result
                    }
                    if let result { continuation.resume(with: result) }
                }
            } onCancel: {
                state.withLock { $0.waiters.removeValue(forKey: ticket) }?.resume(throwing: DirectError.cancelled)
            }
        }
    }
}
