/// How a resolver reaches its own servers. Nothing is taken from the client that uses the resolver.
///
///     let options = ResolverOptions(anchors: try TrustAnchors(file: "ca.pem"))
public struct ResolverOptions: Sendable {
    /// What the servers' certificates must satisfy.
    public var trust: TrustPolicy
    /// Addresses for servers that are given by name.
    public var routes = RouteMap()
    /// Whether the system resolver is asked for a server's name that has no addresses otherwise.
    public var usesSystemResolver = true
    /// Whether a token may go to an http endpoint that is not on loopback.
    public var allowsCleartextToken = false
    /// How long a server may be silent before the next is asked too. It also bounds the wait for the second of the A
    /// and AAAA answers.
    public var retryDelay = Duration.seconds(1)
    /// How long one server may take.
    public var timeout = Duration.seconds(5)
    /// The local address to connect from.
    public var sourceAddress: IPAddress?
    /// The network interface to connect through.
    public var interface: String?

    /// The defaults, with the system's roots unless `anchors` are given.
    public init(anchors: TrustAnchors? = nil) { trust = TrustPolicy(anchors: anchors) }
}
