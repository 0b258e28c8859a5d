import DirectHTTP
import FoundationEssentials

/// What one resolver, or the command line itself, says of a URL's host.
struct AddressSource: Sendable {
    let name: String
    var addresses: [IPAddress] = []
    var aliases: [String] = []
    var lifetime: Duration?
    var latency: Duration?
    var failure: DirectError?
    var serviceCode: String?
    var records: [HTTPSRecord] = []
    var recordFailure: DirectError?
    var isConfidential = false

    /// Given addresses come first. The resolvers that flags name are asked beside them, and the system's is not.
    static func all(for url: DirectURL, configuration: DirectClient.Configuration, withRecords: Bool = true)
        async throws -> [AddressSource]
    {
        var configuration = configuration
        let destination = configuration.routes.destination(for: url)
        let literal = try? IPAddress(destination.host)
        var sources: [AddressSource] = []
        if let given = destination.addresses ?? literal.map({ [$0] }) {
            sources.append(AddressSource(name: "given", addresses: given))
            configuration.resolving.usesSystemResolver = false
        }
        // A name that has to be hidden goes to no resolver in the clear, if there is another to ask.
        if configuration.trust.defaultPolicy.echInForce.mode >= .preferred,
            configuration.resolving.chain.contains(where: \.isConfidential)
        {
            configuration.resolving.chain.removeAll(where: \.revealsNames)
            configuration.resolving.usesSystemResolver = false
        }
        let client = DirectClient(configuration: configuration)
        sources += try await client.askEachResolver(
            for: destination.host, httpsPort: withRecords && url.isSecure ? destination.port : nil
        ).map(AddressSource.init)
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
            "https_records": records.map(\.text), "https_error": recordFailure?.description,
        ])
    }
}

extension AddressSource {
    private init(_ report: ResolverReport) {
        self.init(name: report.resolver, latency: report.latency, isConfidential: report.isConfidential)
        do { records = try report.httpsRecords?.get().records ?? [] } catch { recordFailure = error }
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

    /// Those that a transfer could use. Given addresses, which took no lookup, rule out all others.
    func addressesForTransfer(allowsSystem: Bool) -> [IPAddress] {
        first { $0.latency == nil }?.addresses ?? filter { allowsSystem || $0.name != SystemResolver().name }.addresses
    }

    /// A line for each record, and for each resolver that could not say.
    var recordLines: [String] {
        flatMap { source in
            (source.records.map(\.text) + [source.recordFailure.map { "unknown, as \($0.reason)" }].compactMap(\.self))
                .map { "HTTPS record from \(source.name): \($0)" }
        }
    }

    /// `policy` with the records' ECH config, for requests that are given their address. Nil if there is none to add.
    func policy(adding policy: TrustPolicy) throws(DirectError) -> TrustPolicy? {
        let ech = policy.echInForce
        guard ech.usesConfigs, ech.config == nil else { return nil }
        for list in flatMap(\.records).compactMap(\.echConfigs) {
            guard let config = try ECHConfig.firstUsable(in: list) else { continue }
            var policy = policy
            policy.ech = ech.with(config)
            policy.standsAlone = true
            return policy
        }
        guard
            let failure = first(where: {
                $0.recordFailure != nil && (ech.needsRecord || ($0.isConfidential && $0.failure == nil))
            })?.recordFailure
        else { return nil }
        throw DirectError(.echFailed, "the ECH configs could not be looked up: \(failure.reason)")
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

extension HTTPSRecord {
    /// As in a zone file.
    var text: String {
        let parameters = [
            protocols.isEmpty ? nil : "alpn=" + protocols.joined(separator: ","), servesHTTP1 ? nil : "no-default-alpn",
            port.map { "port=\($0)" },
            addressHints.isEmpty ? nil : "hints=" + addressHints.map(\.description).joined(separator: ","),
            echConfigs.map { "ech=" + Data($0).base64EncodedString() },
        ]
        return (["\(priority)", target ?? "."] + parameters.compactMap(\.self)).joined(separator: " ")
    }
}
