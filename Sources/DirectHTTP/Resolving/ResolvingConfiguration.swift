/// The resolvers that a client asks, in order.
///
///     configuration.resolving.add(try DoHResolver.cloudflare())
///
/// A request moves on to the next resolver when one fails, has no address, or gives only addresses that cannot be
/// reached or trusted.
public struct ResolvingConfiguration: Sendable {
    /// The resolvers before the system's.
    public var chain: [ResolverStep] = []
    /// Whether the chain ends in the system resolver.
    public var usesSystemResolver = true
    /// How long answers are kept.
    public var cache = AnswerCacheSettings()

    package var clock: @Sendable () -> Instant = { .now }

    /// The system resolver alone.
    public init() {}

    /// Appends a resolver with the default budget and no checks.
    public mutating func add(_ resolver: some Resolver) { chain.append(ResolverStep(resolver)) }

    var steps: [ResolverStep] {
        var system = ResolverStep(SystemResolver())
        // It is the last hope, and `getaddrinfo` tries its servers for five seconds each.
        (system.timeout, system.restPeriod) = (.seconds(30), .zero)
        return chain + (usesSystemResolver ? [system] : [])
    }
}

/// A resolver's place in the chain: its time budget, the names it serves, and what its answers must look like.
public struct ResolverStep: Sendable {
    /// The resolver.
    public let resolver: any Resolver
    /// How long one look-up may take.
    public var timeout = Duration.seconds(3)
    /// After two failures in a row, it is asked for this long only if no other resolver helps.
    public var restPeriod = Duration.seconds(30)
    /// A sign of hijacking: an answer that lacks this CNAME target is refused.
    public var expectedAlias: String?
    /// A sign of hijacking: an answer with a longer lifetime is refused.
    public var maxPlausibleLifetime: Duration?
    /// A sign of hijacking: if there are any, an answer with an address outside them all is refused.
    public var allowedNetworks: [IPNetwork] = []

    private var rules = NameMap<Bool>()
    private var servesOtherNames = true

    /// A step that serves every name.
    public init(_ resolver: some Resolver) { self.resolver = resolver }

    /// Serves only the names that match one of the patterns, each a host or `*.` and a domain.
    public mutating func serve(only patterns: [String]) throws(DirectError) {
        for pattern in patterns { rules[try NamePattern(pattern)] = true }
        servesOtherNames = false
    }

    /// Passes over the names that match one of the patterns. Against `serve(only:)`, the more specific one holds.
    public mutating func skip(_ patterns: [String]) throws(DirectError) {
        for pattern in patterns { rules[try NamePattern(pattern)] = false }
    }

    func serves(_ host: Host) -> Bool { rules.isEmpty ? servesOtherNames : rules.value(for: host) ?? servesOtherNames }

    func check(_ answer: ResolverAnswer) throws(DirectError) {
        func hijacked(_ sign: String) -> DirectError {
            DirectError(.resolverFailed, "the answer looks hijacked: \(sign)")
        }
        guard !answer.addresses.isEmpty else { return }
        if let expectedAlias, case let expected = try Host(name: expectedAlias).bareName,
            !answer.aliases.contains(where: { (try? Host(name: $0))?.bareName == expected })
        {
            throw hijacked("it does not lead through \(expected)")
        }
        if let maxPlausibleLifetime, answer.lifetime > maxPlausibleLifetime {
            throw hijacked("its lifetime is \(Interval(answer.lifetime))")
        }
        if !allowedNetworks.isEmpty,
            let stray = answer.addresses.first(where: { !AddressFilter.only(allowedNetworks).allows($0) })
        {
            throw hijacked("\(stray) is outside the allowed networks")
        }
    }
}

extension DirectClient {
    /// Looks up hosts ahead of their first request, in batches where a resolver can. Failures are left for that
    /// request to meet.
    public func preresolve(_ hosts: [String]) async throws(DirectError) {
        await (try engine).resolvers.preresolve(try hosts.map(Host.init(name:)).filter { $0.address == nil })
    }

    /// Forgets all that was learnt on the previous network: answers, address health and resolvers' failures. Open
    /// connections finish their requests and take no more.
    public func networkChanged() {
        guard let engine = try? engine else { return }
        engine.resolvers.networkChanged()
        engine.transport.networkChanged()
    }
}
