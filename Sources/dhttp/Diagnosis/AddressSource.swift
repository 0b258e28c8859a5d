import DirectHTTP

/// What one resolver, or the command line itself, says of a URL's host.
struct AddressSource: Sendable {
    let name: String
    var addresses: [IPAddress] = []
    var aliases: [String] = []
    var lifetime: Duration?
    var latency: Duration?
    var failure: DirectError?
    var serviceCode: String?

    /// Given addresses come first. The resolvers that flags name are asked beside them, and the system's is not.
    static func all(for url: DirectURL, configuration: DirectClient.Configuration) async throws -> [AddressSource] {
        var configuration = configuration
        let destination = configuration.routes.destination(for: url)
        let literal = try? IPAddress(destination.host)
        var sources: [AddressSource] = []
        if let given = destination.addresses ?? literal.map({ [$0] }) {
            sources.append(AddressSource(name: "given", addresses: given))
            configuration.resolving.usesSystemResolver = false
        }
        let client = DirectClient(configuration: configuration)
        sources += try await client.askEachResolver(for: destination.host).map(AddressSource.init)
        await client.shutdown()
        guard let family = configuration.options.addressFamily else { return sources }
        for index in sources.indices { sources[index].addresses.removeAll { $0.family != family } }
        return sources
    }

    /// Why it has no addresses, if it has none.
    var problem: String? {
        addresses.isEmpty ? failure?.description ?? "no addresses" + (serviceCode.map { " (\($0))" } ?? "") : nil
    }

    var json: JSONObject {
        JSONObject([
            "resolver": name, "addresses": addresses.map(\.description), "aliases": aliases,
            "ttl": lifetime?.components.seconds, "latency": latency?.roundedSeconds, "error": failure?.description,
        ])
    }
}

extension AddressSource {
    private init(_ report: ResolverReport) {
        self.init(name: report.resolver, latency: report.latency)
        switch report.result {
        case .success(let answer):
            addresses = answer.addresses
            aliases = answer.aliases
            lifetime = answer.lifetime
            serviceCode = answer.serviceCode
        case .failure(let error): failure = error
        }
    }
}

extension [AddressSource] {
    /// Each once, in order.
    var addresses: [IPAddress] {
        var seen: Set<IPAddress> = []
        return flatMap(\.addresses).filter { seen.insert($0).inserted }
    }

    /// Nil unless two resolvers have answers, and those differ.
    var disagreement: String? {
        let answers = filter { $0.failure == nil && $0.latency != nil }
        guard Set(answers.map { Set($0.addresses) }).count > 1 else { return nil }
        let told = answers.map {
            "\($0.name) says \($0.problem ?? $0.addresses.map(\.description).joined(separator: ", "))"
        }
        return "The resolvers disagree: \(told.joined(separator: "; "))."
    }
}

extension Failure {
    static func unresolved(_ host: String, by sources: [AddressSource]) -> Failure {
        Failure(
            exitCode: 6,
            sources.isEmpty
                ? "No resolver is left to ask for \(host). Name one, or drop --no-system-dns."
                : "No resolver has an address for \(host).")
    }
}
