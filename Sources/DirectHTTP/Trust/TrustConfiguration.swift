/// Which servers a client trusts, and how it identifies itself to them. All of it goes by the URL's name.
///
///     configuration.trust.defaultPolicy.anchors = try TrustAnchors(file: "ca.pem")
///     let pins = try PinSet([Pin(publicKeyFile: "current.pem"), Pin(publicKeyFile: "backup.pem")])
///     try configuration.trust.setPolicy(TrustPolicy(pins: [pins]), for: "*.example.com")
///
/// A pattern is a host, or `*.` and a domain for every name below it at any depth.
public struct TrustConfiguration: Sendable {
    /// The policy for every name. The policies of patterns and names add to it.
    public var defaultPolicy = TrustPolicy()
    /// Whether an https request fails with `noTrustPolicy` if neither its name nor the request has a policy. Default:
    /// false.
    public var refusesNamesWithoutPolicy = false
    /// Whether http URLs fail, except for names that are allowed `.cleartext`.
    public var refusesCleartext = false

    private(set) var policies = NameMap<TrustPolicy>()
    private(set) var exceptions = NameMap<BaselineExceptions>()
    var identities = NameMap<ClientIdentity>()

    /// The system's roots and the baseline for every name.
    public init() {}

    /// Adds the requirements of `policy` to those of the default policy and wider patterns. Its anchors replace theirs.
    public mutating func setPolicy(_ policy: TrustPolicy, for pattern: String) throws(DirectError) {
        policies[try NamePattern(pattern)] = policy
    }

    /// Relaxes the baseline for some names.
    public mutating func allow(_ allowed: BaselineExceptions, for pattern: String) throws(DirectError) {
        let pattern = try NamePattern(pattern)
        exceptions[pattern] = allowed.union(exceptions[pattern] ?? [])
    }

    /// Sets the client certificate for the names that match `pattern`. A server gets it only after asking for it and
    /// being verified.
    public mutating func setIdentity(_ identity: ClientIdentity, for pattern: String) throws(DirectError) {
        identities[try NamePattern(pattern)] = identity
    }
}

extension DirectClient {
    /// Replaces or, with nil, removes a client certificate. Later requests use no connection or session of the old one.
    public func setIdentity(_ identity: ClientIdentity?, for pattern: String) throws(DirectError) {
        let pattern = try NamePattern(pattern)
        trust.update(replacingPolicies: false) { $0.identities[pattern] = identity }
        // Their origins would keep the old private key in memory.
        for table in startedEngine?.destinations ?? [] { table.removeAll() }
    }

    /// Changes the trust of a running client: anchors, pins, revocation lists or anything else.
    ///
    ///     try client.updateTrust { $0.defaultPolicy.anchors = try TrustAnchors(file: "ca.pem") }
    ///
    /// Open connections finish the requests that they carry and then close. All other requests get connections that
    /// are verified anew, with no resumed session. If `change` throws, nothing changes. It runs again if another update
    /// comes between.
    public func updateTrust<Failure>(_ change: (inout TrustConfiguration) throws(Failure) -> Void) throws(Failure) {
        try trust.update(replacingPolicies: true, change)
        startedEngine?.trustWasReplaced()
    }
}
