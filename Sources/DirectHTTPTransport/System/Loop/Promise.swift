import DirectHTTPCore
import Synchronization

/// A result that any number of tasks wait for. Each can be cancelled without disturbing the rest.
package final class Promise<Value: Sendable>: Sendable {
    private typealias Observer = @Sendable (Result<Value, any Error>) -> Void

    private struct State {
        var result: Result<Value, any Error>?
        var observers: [Int: Observer] = [:]
    }

    private let state = Mutex(State())
    private let lastTicket = Atomic(0)

    package init() {}

    /// Only the first result counts.
    package func fulfil(with result: Result<Value, any Error>) {
        let observers = state.withLock { state in
            state.result = state.result ?? result
            return exchange(&state.observers, with: [:])
        }
        for observer in observers.values { observer(result) }
    }

    package var value: Value {
        get async throws {
            let ticket = makeTicket()
            return try await withTaskCancellationHandler {
                try await withCheckedThrowingContinuation { continuation in
                    observe(as: ticket) { continuation.resume(with: $0) }
                    if Task.isCancelled { cancel(ticket) }
                }
            } onCancel: {
                cancel(ticket)
            }
        }
    }

    /// Returns a ticket for `forget`.
    func observe(_ observer: @escaping @Sendable (Result<Value, any Error>) -> Void) -> Int {
        let ticket = makeTicket()
        observe(as: ticket, observer)
        return ticket
    }

    func forget(_ ticket: Int) { _ = remove(ticket) }

    private func makeTicket() -> Int { lastTicket.add(1, ordering: .relaxed).newValue }

    private func observe(as ticket: Int, _ observer: @escaping Observer) {
        let result = state.withLock { state in
            if state.result == nil { state.observers[ticket] = observer }
            return state.result
        }
        if let result { observer(result) }
    }

    private func cancel(_ ticket: Int) { remove(ticket)?(.failure(DirectError.cancelled)) }

    private func remove(_ ticket: Int) -> Observer? { state.withLock { $0.observers.removeValue(forKey: ticket) } }
}
