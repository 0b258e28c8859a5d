/// One resolver of the chain: its time budget, the names it serves, and what its answers must look like.
public struct ResolverStep: Sendable {
    typealias Outcome = Result<ResolverAnswer, DirectError>

    /// No service has more, and each may cost an attempt.
    static let maxAddresses = 64
    private static let maxRecords = 8

    /// The resolver.
    public let resolver: any AddressResolver
    /// The time limit for one lookup. Default: 3 seconds.
    public var timeout = Duration.seconds(3)
    /// The resolver's backoff. After two network or authentication failures in a row, the resolver is only a last
    /// resort for this long. A failure for one name, such as SERVFAIL, does not count. Default: 30 seconds.
    public var restPeriod = Duration.seconds(30)
    /// A CNAME target that every answer must lead through, or it is refused as hijacked. Only DNS and DoH report
    /// aliases.
    public var expectedAlias: String?
    /// The longest TTL that an answer may have, or it is refused as hijacked.
    public var maxPlausibleLifetime: Duration?
    /// The networks that an answer's addresses must be in, or it is refused as hijacked. Empty allows any address.
    public var allowedNetworks: [IPNetwork] = []

    private var rules = NameMap<Bool>()
    private var servesOtherNames = true

    /// A step that serves every name.
    public init(_ resolver: some AddressResolver) { self.resolver = resolver }

    /// Serves only the names that match one of the patterns, each a host or `*.` and a domain.
    public mutating func serve(only patterns: [String]) throws(DirectError) {
        for pattern in patterns { rules[try NamePattern(pattern)] = true }
        servesOtherNames = false
    }

    /// Leaves the names that match a pattern to other resolvers. If ``serve(only:)`` matches too, the more specific
    /// pattern wins.
    public mutating func skip(_ patterns: [String]) throws(DirectError) {
        for pattern in patterns { rules[try NamePattern(pattern)] = false }
    }

    func serves(_ host: Host) -> Bool { rules.isEmpty ? servesOtherNames : rules.value(for: host) ?? servesOtherNames }

    private var builtIn: (any BuiltInResolver)? { resolver as? any BuiltInResolver }

    func isResponsible(for host: Host) -> Bool { builtIn?.isResponsible(for: host.text) ?? true }

    package var isConfidential: Bool { builtIn?.isConfidential == true }
    package var revealsNames: Bool { resolver is SystemResolver || builtIn?.revealsNames == true }

    /// Nil if the resolver has no records to give. Those that are given come in the order in which to try them.
    func lookUpRecords(for host: Host, port: UInt16, on clock: ClientClock) async -> Result<HTTPSAnswer, DirectError>? {
        guard let resolver = resolver as? any HTTPSRecordResolver, !host.isLoopback else { return nil }
        let late = DirectError(.resolverFailed, "there was no answer about HTTPS records within \(Interval(timeout))")
        do {
            var answer = try await clock.run(until: clock.now + Interval(timeout), orThrow: late) {
                try await resolver.httpsRecords(for: host.text, port: port)
            }
            answer.records = Array(
                answer.records.shuffled().sorted { $0.priority < $1.priority }.prefix(Self.maxRecords))
            return .success(answer)
        } catch {
            return .failure(Self.wrapping(error))
        }
    }

    /// A digest of the resolver's account and servers. Nil if its name says all.
    var serviceDigest: String? {
        guard let service = builtIn?.service, !service.isEmpty else { return nil }
        return String(hex: Digest.sha256.hash(service.joined(separator: "\n").utf8).prefix(8))
    }

    /// An outcome for each host, within the budget and after the checks.
    func lookUp(_ hosts: [String], on clock: ClientClock) async -> [String: Outcome] {
        let late = DirectError(.resolverFailed, "there was no answer within \(Interval(timeout))")
        let asked = hosts.filter { Self.fixedAnswer(for: $0) == nil }
        var answers: [String: ResolverAnswer] = [:]
        var failure = DirectError(.resolverFailed, "the batch had no answer for the name").aboutName()
        do {
            answers = try await clock.run(until: clock.now + Interval(timeout), orThrow: late) { [resolver] in
                guard let first = asked.first else { return [:] }
                return asked.count == 1
                    ? [first: try await resolver.resolve(first)] : try await resolver.resolve(batch: asked)
            }
        } catch {
            failure = Self.wrapping(error)
        }
        return hosts.reduce(into: [:]) { outcomes, host in
            outcomes[host] = Outcome { () throws(DirectError) in
                if let answer = Self.fixedAnswer(for: host) { return answer }
                guard var answer = answers[host] else { throw failure }
                if !answer.endpoints.isEmpty, answer.addresses.allSatisfy(\.isUnspecified) {
                    answer.serviceCode = ResolverAnswer.blockedCode
                }
                // `localhost` gets Secure cookies in cleartext, so no resolver may send it elsewhere.
                let mustBeLoopback = Host(canonical: host).isLoopback
                answer.endpoints.removeAll { $0.address.isUnspecified || (mustBeLoopback && !$0.address.isLoopback) }
                try check(answer)
                answer.endpoints = Array(answer.endpoints.unique.prefix(Self.maxAddresses))
                return answer
            }
        }
    }

    private static func wrapping(_ error: any Error) -> DirectError {
        error as? DirectError ?? DirectError(.resolverFailed, "\(error)".printable, underlyingError: error)
    }

    /// Names under `localhost` are this machine, and no resolver is asked (RFC 6761, section 6.3).
    private static func fixedAnswer(for host: String) -> ResolverAnswer? {
        guard Host(canonical: host).bareName.hasSuffix(".localhost") else { return nil }
        let addresses = [IPAddress(family: .ipv4, bits: 0x7F00_0001), IPAddress(family: .ipv6, bits: 1)]
        return ResolverAnswer(addresses: addresses, lifetime: .seconds(3600))
    }

    func allows(_ address: IPAddress) -> Bool {
        allowedNetworks.isEmpty || allowedNetworks.contains { $0.contains(address) }
    }

    private func check(_ answer: ResolverAnswer) throws(DirectError) {
        func hijacked(_ sign: String) -> DirectError {
            DirectError(.resolverFailed, "the answer looks hijacked: \(sign)").aboutName()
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
        if let stray = answer.addresses.first(where: { !allows($0) }) {
            throw hijacked("\(stray) is outside the allowed networks")
        }
    }
}
