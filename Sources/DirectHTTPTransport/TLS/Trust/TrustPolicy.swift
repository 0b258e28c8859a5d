import DirectHTTPCore

/// What a server's certificate must satisfy, on top of a valid chain, the right name and the baseline.
///
///     var policy = TrustPolicy(anchors: try TrustAnchors(file: "ca.pem"))
///     policy.pins = [try PinSet([Pin("sha256//…"), Pin("sha256//…")])]
public struct TrustPolicy: Sendable, Hashable {
    /// What is made of an OCSP response that the server staples to the handshake.
    public struct Stapling: Sendable, Hashable {
        let strictness: Int

        /// None is asked for, and must-staple is not enforced.
        public static let ignored = Stapling(strictness: 0)
        /// One that is sent must be good, though a stale one counts as none, and a must-staple certificate must have one.
        public static let ifPresent = Stapling(strictness: 1)
        /// A good one must be sent.
        public static let required = Stapling(strictness: 2)
    }

    /// What the chain must lead to. Nil inherits from the next wider policy, and in the end from the system.
    public var anchors: TrustAnchors?
    /// Each set must match a certificate of the verified chain.
    public var pins: [PinSet] = []
    /// Each requirement must be met by the certificate's SCTs.
    public var transparency: [TransparencyRequirement] = []
    /// `.ifPresent` unless changed.
    public var stapling = Stapling.ifPresent
    /// If there are any, a current one must cover the server's certificate. Intermediates are checked where one does.
    public var revocationLists: [RevocationList] = []
    /// TLS 1.2 unless raised.
    public var minimumTLSVersion = TLSVersion.tls12
    /// Whether the name is hidden. Nil inherits from the next wider policy, and in the end is `.automatic`.
    public var ech: ECHPolicy?
    /// Whether the key exchange is post-quantum. Nil inherits from the next wider policy.
    public var postQuantum: PostQuantumPolicy?
    /// Makes the final decision on each new connection.
    public var handler: TrustHandler?
    /// Accepts a certificate for any name. Anyone who has a certificate from one of the anchors can then intercept.
    public var dangerouslySkipsNameCheck = false
    /// Accepts any certificate, so anyone can intercept. Pins still apply, to the server's own certificate alone.
    /// Required stapling, revocation lists and transparency need a verified chain, so with this they always refuse.
    public var dangerouslySkipsVerification = false
    /// Whether this policy leaves out the requirements of wider policies. Without anchors it still takes theirs.
    public var standsAlone = false

    /// From combined policies: the chain must lead to each of these too.
    private var furtherAnchors: [TrustAnchors] = []

    /// A strict policy with the given anchors and pins.
    public init(anchors: TrustAnchors? = nil, pins: [PinSet] = []) {
        self.anchors = anchors
        self.pins = pins
    }

    /// A policy that asks all that this one and `other` ask. Where they differ, the stricter holds.
    public func combined(with other: TrustPolicy) -> TrustPolicy {
        var policy = self
        let allAnchors = [anchors, other.anchors].compactMap(\.self) + furtherAnchors + other.furtherAnchors
        policy.anchors = allAnchors.first
        policy.furtherAnchors = allAnchors.filter { $0 != allAnchors.first }
        policy.pins += other.pins
        policy.transparency += other.transparency
        policy.stapling = stapling.strictness < other.stapling.strictness ? other.stapling : stapling
        policy.revocationLists += other.revocationLists
        policy.minimumTLSVersion = max(minimumTLSVersion, other.minimumTLSVersion)
        policy.ech = ech.map { $0.combined(with: other.ech ?? $0) } ?? other.ech
        policy.postQuantum = [postQuantum, other.postQuantum].compactMap(\.self).max { $0.strictness < $1.strictness }
        policy.handler = TrustHandler.both(handler, other.handler)
        policy.standsAlone = standsAlone && other.standsAlone
        policy.dangerouslySkipsNameCheck = skipsNameCheck && other.skipsNameCheck
        policy.dangerouslySkipsVerification = dangerouslySkipsVerification && other.dangerouslySkipsVerification
        return policy
    }

    /// This policy with the requirements of `wider` added. Its own anchors replace those of `wider`, and only its own
    /// waivers count.
    package func narrowing(_ wider: TrustPolicy) -> TrustPolicy {
        var policy = self
        // Falling back to the system's anchors would let a policy that only adds pins widen a private root.
        if anchors == nil {
            policy.anchors = wider.anchors
            policy.furtherAnchors = wider.furtherAnchors
        }
        guard !standsAlone else { return policy }
        policy.pins += wider.pins
        policy.transparency += wider.transparency
        policy.revocationLists += wider.revocationLists
        policy.ech = ech ?? wider.ech
        if let ech = wider.ech, ech.mode == .required { policy.ech = policy.ech?.combined(with: ech) }
        policy.postQuantum = wider.postQuantum == .required ? .required : postQuantum ?? wider.postQuantum
        if wider.stapling == .required { policy.stapling = .required }
        policy.minimumTLSVersion = max(minimumTLSVersion, wider.minimumTLSVersion)
        if wider.handler != nil, wider.handler != handler { policy.handler = TrustHandler.both(handler, wider.handler) }
        return policy
    }

    /// For the public name of ECH, which the pins and the waivers of the hidden name say nothing about.
    var withAnchorsOnly: TrustPolicy {
        var policy = TrustPolicy(anchors: anchors)
        policy.furtherAnchors = furtherAnchors
        return policy
    }

    package var echInForce: ECHPolicy { ech ?? .automatic }
    package var skipsNameCheck: Bool { dangerouslySkipsNameCheck || dangerouslySkipsVerification }
    var allAnchors: [TrustAnchors] { [anchors ?? .system] + furtherAnchors }
}

extension TrustPolicy {
    /// A version of TLS that a policy can insist on.
    public struct TLSVersion: Sendable, Hashable, Comparable {
        let wireValue: Int32

        /// TLS 1.2
        public static let tls12 = TLSVersion(wireValue: 0x0303)
        /// TLS 1.3
        public static let tls13 = TLSVersion(wireValue: 0x0304)

        /// The older version is the lesser.
        public static func < (left: TLSVersion, right: TLSVersion) -> Bool { left.wireValue < right.wireValue }
    }
}
