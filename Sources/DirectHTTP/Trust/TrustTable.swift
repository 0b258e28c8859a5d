import Synchronization

/// Finds the one `TrustProfile` for a name. Equal policies get the same instance, and so share connections.
final class TrustTable: Sendable {
    private struct Key: Hashable {
        let policy: TrustPolicy
        let exceptions: BaselineExceptions
    }

    let generation = TrustGeneration()
    private let configuration: TrustConfiguration
    private let defaultProfile: TrustProfile
    private let namedProfiles: NameMap<TrustProfile>
    /// For per-request policies and names with exceptions.
    private let otherProfiles = Mutex(BoundedMap<Key, TrustProfile>(capacity: 256))

    init(_ configuration: TrustConfiguration) {
        self.configuration = configuration
        defaultProfile = TrustProfile(policy: configuration.defaultPolicy, exceptions: [], generation: generation)
        namedProfiles = configuration.policies.layered { [generation] policy, wider in
            TrustProfile(
                policy: policy.narrowing(wider?.policy ?? configuration.defaultPolicy), exceptions: [],
                generation: generation)
        }
    }

    /// `leastECH` applies unless `override` sets an ECH policy.
    func profile(for host: Host, isSecure: Bool, override: TrustPolicy?, leastECH: ECHPolicy? = nil)
        throws(DirectError) -> TrustProfile
    {
        let exceptions = configuration.exceptions.value(for: host) ?? []
        let named = namedProfiles.value(for: host)
        let profile = named ?? defaultProfile
        var policy = override?.narrowing(profile.policy) ?? profile.policy
        if let leastECH, override?.ech == nil { policy.ech = policy.echInForce.combined(with: leastECH) }
        try policy.echInForce.check()
        guard isSecure else {
            guard policy.echInForce.mode != .required else {
                throw DirectError(
                    .echFailed, "ECH is required, and http has no way to hide the name", advice: "Use https.")
            }
            guard configuration.refusesCleartext, !exceptions.contains(.cleartext) else { return defaultProfile }
            throw DirectError(
                .cleartextRefused, "cleartext is refused", advice: "Use https, or allow .cleartext for this name.")
        }
        guard named != nil || override != nil || !configuration.refusesNamesWithoutPolicy else {
            throw DirectError(
                .noTrustPolicy, "this name has no trust policy", advice: "Give it one with trust.setPolicy.")
        }
        guard override != nil || leastECH != nil || !exceptions.isEmpty else { return profile }
        let key = Key(policy: policy, exceptions: exceptions)
        return otherProfiles.withLock { profiles in
            if let profile = profiles.use(key) { return profile }
            let profile = TrustProfile(policy: key.policy, exceptions: exceptions, generation: generation)
            profiles[key] = profile
            return profile
        }
    }
}
