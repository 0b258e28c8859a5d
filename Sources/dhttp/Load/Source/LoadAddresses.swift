import DirectHTTP

/// Finds the addresses that each URL's load is spread over.
struct LoadAddresses {
    private(set) var endpoints: [Endpoint] = []
    private(set) var notes: [String] = []
    /// By host and port, for those whose ECH config is from a record.
    private(set) var policies: [String: TrustPolicy] = [:]
    private let configuration: DirectClient.Configuration
    private var known: [String: [Int]] = [:]

    init(configuration: DirectClient.Configuration) { self.configuration = configuration }

    /// In `endpoints`.
    mutating func indices(for url: DirectURL) async throws -> [Int] {
        let origin = url.scheme + url.authority
        if let indices = known[origin] { return indices }
        let destination = configuration.routes.destination(for: url)
        var addresses = try await addresses(for: url)
        if destination.addresses == nil { addresses = await usableFamilies(of: addresses, for: url) }
        let indices = try addresses.map { try index(of: Endpoint(address: $0, port: destination.port)) }
        known[origin] = indices
        return indices
    }

    private mutating func index(of endpoint: Endpoint) throws(Failure) -> Int {
        if let index = endpoints.firstIndex(of: endpoint) { return index }
        guard endpoints.count < LoadReport.maxAddresses else {
            throw .usage("A run can have at most \(LoadReport.maxAddresses) addresses.")
        }
        endpoints.append(endpoint)
        return endpoints.count - 1
    }

    /// Those that a transfer would try first.
    private mutating func addresses(for url: DirectURL) async throws -> [IPAddress] {
        let survey = try await AddressSurvey(of: url, configuration: configuration, asksEach: false)
        let choice = try survey.choice()
        guard !choice.addresses.isEmpty else { throw Failure.unresolved(url.host, by: survey.sources) }
        if url.isSecure { policies[url.authority] = choice.policy }
        return choice.addresses
    }

    /// No client would keep to a family that it cannot connect to, so its failures would say nothing of the service.
    private mutating func usableFamilies(of addresses: [IPAddress], for url: DirectURL) async -> [IPAddress] {
        let families = [IPAddress.Family.ipv4, .ipv6].map { family in addresses.filter { $0.family == family } }
        guard !families.contains([]) else { return addresses }
        let client = DirectClient(configuration: configuration)
        var unusable: [(addresses: [IPAddress], reason: String)] = []
        for family in families {
            var request = DirectRequest(url: url)
            request.options.addresses = family
            request.options.trust = policies[url.authority]
            do { try await client.preconnect(for: request) } catch {
                if let error = error as? DirectError, error.phase == .connect {
                    unusable.append((family, error.reason))
                }
            }
        }
        await client.shutdown()
        guard unusable.count == 1, let (left, reason) = unusable.first else { return addresses }
        notes.append("\(url.host)'s \(left[0].family == .ipv4 ? "IPv4" : "IPv6") addresses were left out: \(reason).")
        return addresses.filter { !left.contains($0) }
    }
}
