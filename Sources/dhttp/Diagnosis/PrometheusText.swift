import DirectHTTP
import DirectHTTPFoundation

/// One round of `inspect` in Prometheus's text format.
struct PrometheusText {
    private typealias Sample = (labels: [(String, String)], value: Double?)

    private(set) var text = ""

    init(of inspections: [Inspection]) {
        let labels = Self.labels(for: inspections.map(\.target))
        func perTarget(_ value: (Inspection) -> Double) -> [Sample] { zip(labels, inspections).map { ($0, value($1)) } }
        func perAddress(_ samples: (Inspection, Probe) -> [Sample]) -> [Sample] {
            zip(labels, inspections).flatMap { target, inspection in
                inspection.probes.flatMap { probe in
                    samples(inspection, probe).map {
                        (target + [("address", probe.address.description)] + $0.labels, $0.value)
                    }
                }
            }
        }
        func gauge(_ value: (Inspection, Probe) -> Double?) -> [Sample] { perAddress { [([], value($0, $1))] } }

        // It has the target's labels, since node_exporter refuses a series that two monitors' files both have.
        let now = Date.now.timeIntervalSince1970.rounded(.down)
        add("timestamp_seconds", "When the last round ended.", perTarget { _ in now })
        add("success", "Whether there is an address, and none is bad.", perTarget { $0.exitCode == 0 ? 1 : 0 })
        add("addresses", "How many addresses the resolvers gave.", perTarget { Double($0.probes.count) })
        add("resolvers_agree", "Whether they all gave the same.", perTarget { $0.sources.disagreement == nil ? 1 : 0 })
        let lookups = zip(labels, inspections).flatMap { target, inspection in
            // Two DoH resolvers on one host have one name.
            Dictionary(grouping: inspection.sources, by: \.name).sorted { $0.key < $1.key }.map {
                name, sources -> Sample in
                (target + [("resolver", name)], sources.compactMap(\.latency).max()?.roundedSeconds)
            }
        }
        add("lookup_seconds", "The time that a resolver took.", lookups)
        add("good", "Whether the address is good.", gauge { $0.fault(of: $1) == nil ? 1 : 0 })
        add("odd", "Whether there is a remark on it.", gauge { $0.remarks(on: $1).isEmpty ? 0 : 1 })
        add("fault_info", "Why it is bad.", perAddress { $0.fault(of: $1).map { [([("code", $0.code)], 1)] } ?? [] })
        add("status_code", "The status of its answer.", gauge { $1.answer.map { Double($0.head.status.code) } })
        add(
            "redirects", "How many redirects were followed.",
            gauge { $0.target.followsRedirects ? Double($1.redirects.count) : nil })
        add(
            "protocol_info", "The version of HTTP that it speaks.",
            perAddress { $1.version.map { [([("protocol", $0.description)], 1)] } ?? [] })
        add("connect_seconds", "The time to connect.", gauge { $1.metrics?.connectTime.roundedSeconds })
        add("handshake_seconds", "The time of the TLS handshake.", gauge { $1.handshakeTime?.roundedSeconds })
        add(
            "first_byte_seconds", "The time from sending to the first byte.",
            gauge { $1.answer?.firstByteTime?.roundedSeconds })
        add("total_seconds", "The time from connecting to the end.", gauge { $1.totalTime?.roundedSeconds })
        add(
            "certificate_left_seconds", "The time until its certificate ends.",
            gauge { $1.daysLeft.map { ($0 * 86400).rounded() } })
        let headers = perAddress { inspection, probe in
            Set(inspection.arguments.inspect.headerNames).sorted().compactMap { name in
                probe.answer?.head.headerFields[name].map {
                    ([("header", name), ("value", Self.label(for: $0, ofHeader: name))], 1)
                }
            }
        }
        add("header_info", "The headers of --show-header.", headers)
    }

    /// A URL is shown without its secrets. Those that then look the same are numbered in the order of their whole text,
    /// so that the order of the command line plays no part.
    private static func labels(for targets: [Target]) -> [[(String, String)]] {
        var labels = targets.map { [("target", $0.name ?? "")] }
        var counts: [String: Int] = [:]
        let unnamed = targets.enumerated().filter { $1.name == nil }.map { (index: $0, url: $1.request.url) }
        for (index, url) in unnamed.sorted(by: { $0.url.absoluteString < $1.url.absoluteString }) {
            let count = (counts[url.description] ?? 0) + 1
            counts[url.description] = count
            let text = url.description + (count > 1 ? " (\(count))" : "")
            labels[index] = [("target", text), ("url", text)]
        }
        return labels
    }

    /// Whoever can query Prometheus sees a label, and for as long as it is stored.
    private static func label(for value: String, ofHeader name: String) -> String {
        let secrets = [
            "auth", "cookie", "credential", "csrf", "jwt", "key", "passw", "secret", "session", "signature", "token",
            "xsrf",
        ]
        // A header such as Link can hold several URLs, each with a password.
        let mayHoldPassword = value.contains("//") && value.contains("@")
        guard !mayHoldPassword, !secrets.contains(where: name.contains) else { return Redactor.hidden }
        // A word that begins with the mark, as in "build #42", is no URL's query or fragment.
        let mayHoldURL = name.hasSuffix("location") || value.contains(#/\S[?#]\S|[?#]\S+=/#)
        return (mayHoldURL ? Redactor.url(value.utf8) : value).shortened
    }

    private mutating func add(_ name: String, _ help: String, _ samples: [Sample]) {
        text += "# HELP dhttp_inspect_\(name) \(help)\n# TYPE dhttp_inspect_\(name) gauge\n"
        for case (let labels, let value?) in samples {
            let list = labels.map { "\($0)=\"\(Self.escaped($1))\"" }.joined(separator: ",")
            text += "dhttp_inspect_\(name){\(list)} \(Int(exactly: value).map(String.init) ?? "\(value)")\n"
        }
    }

    private static func escaped(_ text: String) -> String {
        text.printable.unicodeScalars.map { $0 == "\\" || $0 == "\"" ? "\\\($0)" : String($0) }.joined()
    }
}
