import DirectHTTP
import DirectHTTPFoundation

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
    init(_ report: ResolverReport) {
        self.init(name: report.resolver, latency: report.latency)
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

    /// A line for each record, and for each resolver that could not say.
    var recordLines: [String] {
        flatMap { source in
            (source.records.map(\.text) + [source.recordFailure.map { "unknown, as \($0.reason)" }].compactMap(\.self))
                .map { "HTTPS record from \(source.name): \($0)" }
        }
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
