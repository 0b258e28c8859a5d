import DirectHTTP

/// What the resolvers say of a URL's host, and what a transfer would make of it.
struct AddressSurvey {
    /// For requests that are given their address.
    struct Choice {
        /// Those that a transfer could use. Given addresses rule out all others.
        let addresses: [IPAddress]
        /// In the order in which a transfer would try them, with the ports of HTTPS records. Empty if addresses were given.
        let endpoints: [Endpoint]
        /// The default policy with the records' ECH config. Nil if there is none to add.
        let policy: TrustPolicy?
        let isBlocked: Bool
    }

    /// Given addresses come first.
    private(set) var sources: [AddressSource] = []
    private let given: [IPAddress]?
    private let policy: TrustPolicy
    private let search: AddressSearch

    /// With `asksEach`, the resolvers that flags name are asked even beside given addresses. Without it, the survey ends
    /// at the first source that has addresses.
    init(of url: DirectURL, configuration: DirectClient.Configuration, asksEach: Bool) async throws {
        var configuration = configuration
        let destination = configuration.routes.destination(for: url)
        let host = try Host(name: destination.host)
        let family = configuration.options.addressFamily
        func isAllowed(_ address: IPAddress) -> Bool { family == nil || address.family == family }
        policy = configuration.trust.defaultPolicy
        given = (destination.addresses ?? host.address.map { [$0] })?.filter(isAllowed)
        if let given {
            sources.append(AddressSource(name: "given", addresses: given))
            configuration.resolving.usesSystemResolver = false
        }
        // A name that has to be hidden goes to no resolver in the clear, if there is another to ask.
        if policy.echInForce.mode >= .preferred, configuration.resolving.chain.contains(where: \.isConfidential) {
            configuration.resolving.chain.removeAll(where: \.revealsNames)
            configuration.resolving.usesSystemResolver = false
        }
        let client = DirectClient(configuration: configuration)
        let (reports, search) = try await client.survey(
            host, port: destination.port, given: asksEach ? nil : given?.map(Endpoint.init),
            ech: url.isSecure && (asksEach || policy.echInForce.usesConfigs) ? policy.echInForce : nil,
            verifiesPeer: url.isSecure && !policy.skipsNameCheck, asksEach: asksEach)
        await client.shutdown()
        self.search = search
        sources += reports.map(AddressSource.init)
        for index in sources.indices { sources[index].addresses.removeAll { !isAllowed($0) } }
    }

    /// Given addresses keep their order. The others follow by their numbers, since DNS servers rotate their answers.
    func ordered(_ addresses: [IPAddress]) -> [IPAddress] {
        let first = (given ?? []).unique.filter(addresses.contains)
        return first
            + addresses.filter { !first.contains($0) }.sorted {
                ($0.family == .ipv4 ? 0 : 1, $0.bits, $0.zone) < ($1.family == .ipv4 ? 0 : 1, $1.bits, $1.zone)
            }
    }

    /// Throws where a transfer would fail rather than reveal the name.
    func choice() throws(DirectError) -> Choice {
        let choice = try search.choice()
        var hiding: TrustPolicy?
        if let config = choice.ech, policy.echInForce.config == nil {
            hiding = policy
            hiding?.ech = policy.echInForce.with(config)
            hiding?.standsAlone = true
        }
        return Choice(
            addresses: (given ?? choice.endpoints.map(\.address)).unique,
            endpoints: given == nil ? choice.endpoints : [],
            policy: hiding, isBlocked: choice.isBlocked)
    }
}
