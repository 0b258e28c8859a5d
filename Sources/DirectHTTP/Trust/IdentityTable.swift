import Synchronization

/// The client certificates by name, which can change while requests run.
final class IdentityTable: Sendable {
    private let identities: Mutex<NameMap<ClientIdentity>>
    /// Spares a client without any the lock.
    private let isEmpty: Atomic<Bool>

    init(_ identities: NameMap<ClientIdentity>) {
        self.identities = Mutex(identities)
        isEmpty = Atomic(identities.isEmpty)
    }

    func identity(for host: Host) -> ClientIdentity? {
        isEmpty.load(ordering: .acquiring) ? nil : identities.withLock { $0.value(for: host) }
    }

    func set(_ identity: ClientIdentity?, for pattern: NamePattern) {
        identities.withLock { identities in
            identities[pattern] = identity
            isEmpty.store(identities.isEmpty, ordering: .releasing)
        }
    }
}
