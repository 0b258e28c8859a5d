/// What a resolver knows of a name.
public struct ResolverAnswer: Sendable, Hashable {
    /// The IPv4 and IPv6 addresses of the name, with their ports. A port of zero stands for the URL's port. Empty means
    /// that the name has no address.
    public var endpoints: [Endpoint]
    /// How long the answer may be used.
    public var lifetime: Duration
    /// The CNAME targets that led to the addresses, in lower case and without a trailing dot.
    public var aliases: [String]
    /// The service's own word for why addresses are missing.
    package var serviceCode: String?

    /// The `serviceCode` of an answer that had only `0.0.0.0` or `::`, with which filtering resolvers block a name.
    package static let blockedCode = "blocked"
    package var isBlocked: Bool { serviceCode == Self.blockedCode }

    /// The addresses of ``endpoints``, each once. When you set them, an address that stays keeps its ports.
    public var addresses: [IPAddress] {
        get { endpoints.map(\.address).unique }
        set {
            let known = Dictionary(grouping: endpoints, by: \.address)
            endpoints = newValue.flatMap { known[$0] ?? [Endpoint($0)] }
        }
    }

    /// Makes an answer whose addresses serve the URL's port.
    public init(addresses: [IPAddress], lifetime: Duration = .seconds(60), aliases: [String] = []) {
        self.init(endpoints: addresses.map(Endpoint.init), lifetime: lifetime, aliases: aliases)
    }

    /// Makes an answer whose addresses have ports of their own, as service discovery gives them.
    public init(endpoints: [Endpoint], lifetime: Duration = .seconds(60), aliases: [String] = []) {
        self.endpoints = endpoints
        self.lifetime = lifetime
        self.aliases = aliases
    }
}
