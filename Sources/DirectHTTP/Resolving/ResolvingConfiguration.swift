/// The resolvers that a client asks, in order.
///
///     configuration.resolving.add(try DoHResolver.cloudflare())
///
/// A request moves on to the next resolver when one fails, has no address, or gives only addresses that cannot be
/// reached or trusted.
public struct ResolvingConfiguration: Sendable {
    /// The resolvers that are asked, in order, before the system resolver.
    public var chain: [ResolverStep] = []
    /// Whether the chain ends in the system resolver. Default: true.
    public var usesSystemResolver = true
    /// Whether every request may fall back to the system resolver and to long-expired answers. By default only a
    /// request that verifies its server with TLS may, and a name that DoH serves never goes to the system resolver.
    public var allowsUnsafeFallback = false
    /// How long answers are kept.
    public var cache = AnswerCacheConfiguration()

    /// Makes a configuration that uses only the system resolver.
    public init() {}

    /// Appends a resolver to the chain, with the defaults of ``ResolverStep``.
    public mutating func add(_ resolver: some AddressResolver) { chain.append(ResolverStep(resolver)) }

    /// The one rule for whether the system's answer can be trusted, which may be the hijacked one.
    package func allowsSystemResolver(for host: Host, verifiesPeer: Bool) -> Bool {
        guard usesSystemResolver, !allowsUnsafeFallback else { return usesSystemResolver }
        let responsible = chain.lazy.filter { $0.serves(host) && $0.isResponsible(for: host) }
        return responsible.allSatisfy { verifiesPeer && !$0.isConfidential }
    }

    var steps: [ResolverStep] {
        var system = ResolverStep(SystemResolver())
        // It is the last hope, and `getaddrinfo` tries its servers for five seconds each.
        system.timeout = .seconds(30)
        system.restPeriod = .zero
        return chain + (usesSystemResolver ? [system] : [])
    }
}
