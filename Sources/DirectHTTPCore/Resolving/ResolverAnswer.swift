/// What a resolver knows of a name.
public struct ResolverAnswer: Sendable, Hashable {
    /// The addresses of both families. None means that the name has none, which is an answer too.
    public var addresses: [IPAddress]
    /// How long the answer may be used.
    public var lifetime: Duration
    /// The CNAME targets that led to the addresses, in lower case and without a trailing dot.
    public var aliases: [String]
    /// The service's own word for why addresses are missing.
    package var serviceCode: String?

    /// Makes an answer.
    public init(addresses: [IPAddress], lifetime: Duration = .seconds(60), aliases: [String] = []) {
        self.addresses = addresses
        self.lifetime = lifetime
        self.aliases = aliases
    }
}
