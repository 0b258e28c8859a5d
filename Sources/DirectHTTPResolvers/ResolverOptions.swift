/// How a resolver reaches its own servers. Nothing is taken from the client that uses the resolver.
///
/// Servers are asked in turn, starting with the server that answered last. The resolver follows no redirect, and
/// accepts a body of at most 64 KiB.
///
///     let options = ResolverOptions(anchors: try TrustAnchors(file: "ca.pem"))
public struct ResolverOptions: Sendable {
    /// What the servers' certificates must satisfy.
    public var trust: TrustPolicy
    /// Addresses for servers that are given by name.
    public var routes = RouteMap()
    /// Whether the system resolver is asked for a server's name that has no addresses otherwise. Default: true.
    public var usesSystemResolver = true
    /// Whether a token may go to an http endpoint that is not on loopback. Default: false.
    public var allowsCleartextToken = false
    /// How long a server may be silent before the next is asked too. It also bounds the wait for the second of the A
    /// and AAAA answers. Default: 1 second.
    public var retryDelay = Duration.seconds(1)
    /// How long one server may take. Default: 5 seconds.
    public var timeout = Duration.seconds(5)
    /// The local address to connect from.
    public var sourceAddress: IPAddress?
    /// The network interface to connect through.
    public var interface: String?

    /// The defaults, with the system's roots unless `anchors` are given.
    public init(anchors: TrustAnchors? = nil) { trust = TrustPolicy(anchors: anchors) }
}
