import Synchronization

/// Counts the calls under way, so that shutting down can wait for them. Passing costs two atomic operations.
struct Gate: ~Copyable, Sendable {
    private static let closedFlag = 1 << 62

    private let state = Atomic(0)
    private let emptied = Promise<Void>()

    func enter() throws(DirectError) {
        guard state.add(1, ordering: .acquiring).newValue & Self.closedFlag != 0 else { return }
        leave()
        throw .shutDown
    }

    func leave() {
        if state.subtract(1, ordering: .releasing).newValue == Self.closedFlag { emptied.fulfil(with: .success(())) }
    }

    /// Returns when the last call has left, or the task is cancelled.
    func close() async {
        guard state.bitwiseOr(Self.closedFlag, ordering: .acquiringAndReleasing).newValue != Self.closedFlag else {
            return
        }
        try? await emptied.value
    }
}
