import Synchronization

/// A client's trust configuration, which can change while requests run.
final class TrustStore: Sendable {
    private struct State {
        var configuration: TrustConfiguration
        /// Made when it is first needed.
        var table: TrustTable?
        var editCount = 0
    }

    private let state: Mutex<State>
    /// The policy of the client's options. It must also hold wherever requests are redirected, as the default one does.
    private let policyOfAll: TrustPolicy?
    /// Spares a client without any the lock.
    private let hasIdentities: Atomic<Bool>

    init(_ configuration: TrustConfiguration, policyOfAll: TrustPolicy?) {
        state = Mutex(State(configuration: configuration))
        self.policyOfAll = policyOfAll
        hasIdentities = Atomic(!configuration.identities.isEmpty)
    }

    var table: TrustTable {
        state.withLock { state in
            if let table = state.table { return table }
            var configuration = state.configuration
            // The table outlives a change of identity, and would keep the old private keys.
            configuration.identities = NameMap()
            if let policyOfAll { configuration.defaultPolicy = policyOfAll.narrowing(configuration.defaultPolicy) }
            let table = TrustTable(configuration)
            state.table = table
            return table
        }
    }

    func identity(for host: Host) -> ClientIdentity? {
        hasIdentities.load(ordering: .acquiring) ? state.withLock { $0.configuration.identities.value(for: host) } : nil
    }

    /// `change` runs without the lock, and again if another change has come between.
    func update<Failure>(replacingPolicies: Bool, _ change: (inout TrustConfiguration) throws(Failure) -> Void)
        throws(Failure)
    {
        while true {
            var (configuration, editCount) = state.withLock { ($0.configuration, $0.editCount) }
            try change(&configuration)
            let isStored = state.withLock { [configuration, editCount] state in
                guard state.editCount == editCount else { return false }
                state.editCount += 1
                state.configuration = configuration
                hasIdentities.store(!configuration.identities.isEmpty, ordering: .releasing)
                if replacingPolicies { state.table.take()?.generation.markReplaced() }
                return true
            }
            if isStored { return }
        }
    }
}
