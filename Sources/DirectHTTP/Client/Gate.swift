import Synchronization

/// Counts the calls or bodies under way, so that shutting down can wait for them. Passing costs two atomic operations.
struct Gate: ~Copyable, Sendable {
    private static let closedFlag = 1 << 62

    private let state = Atomic(0)
    private let emptied = Promise<Void>()

    /// A closed gate still admits what a call that is inside needs. That call keeps it from being empty meanwhile.
    func enter(isNeededInside: () -> Bool) throws(DirectError) {
        guard state.add(1, ordering: .sequentiallyConsistent).newValue & Self.closedFlag != 0, !isNeededInside() else {
            return
        }
        leave()
        throw .shutDown
    }

    /// For what a call that was admitted leaves behind.
    func enter() { state.add(1, ordering: .sequentiallyConsistent) }

    func leave() {
        if state.subtract(1, ordering: .releasing).newValue == Self.closedFlag { emptied.fulfil(with: .success(())) }
    }

    /// Returns whether calls are still under way.
    @discardableResult func close() -> Bool {
        let isEmpty = state.bitwiseOr(Self.closedFlag, ordering: .acquiringAndReleasing).newValue == Self.closedFlag
        if isEmpty { emptied.fulfil(with: .success(())) }
        return !isEmpty
    }

    /// Returns when the last call has left a closed gate, or the task is cancelled.
    func waitUntilEmpty() async { try? await emptied.value }
}
