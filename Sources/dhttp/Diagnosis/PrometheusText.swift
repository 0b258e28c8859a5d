import DirectHTTP

/// One round of `inspect` in Prometheus's text format.
struct PrometheusText {
    private typealias Sample = (labels: [(String, String)], value: Double?)

    private(set) var text = ""

    init(of inspections: [Inspection]) {
        // Queries are hidden, and two series must not have the same labels.
        let urls = inspections.map(\.url.description)
        let labels = urls.indices.map { [("url", urls[$0] + (urls[..<$0].contains(urls[$0]) ? " (\($0 + 1))" : ""))] }
        func perURL(_ value: (Inspection) -> Double) -> [Sample] { zip(labels, inspections).map { ($0, value($1)) } }
        func perAddress(_ samples: (Inspection, Probe) -> [Sample]) -> [Sample] {
            zip(labels, inspections).flatMap { url, inspection in
                inspection.probes.flatMap { probe in
                    samples(inspection, probe).map {
                        (url + [("address", probe.address.description)] + $0.labels, $0.value)
                    }
                }
            }
        }
        func gauge(_ value: (Inspection, Probe) -> Double?) -> [Sample] { perAddress { [([], value($0, $1))] } }

        add("addresses", "How many addresses the resolvers gave.", perURL { Double($0.probes.count) })
        add("resolvers_agree", "Whether they all gave the same.", perURL { $0.sources.disagreement == nil ? 1 : 0 })
        add("good", "Whether the address is good.", gauge { $0.fault(of: $1) == nil ? 1 : 0 })
        add("odd", "Whether there is a remark on it.", gauge { $0.remarks(on: $1).isEmpty ? 0 : 1 })
        add("fault_info", "Why it is bad.", perAddress { $0.fault(of: $1).map { [([("code", $0.code)], 1)] } ?? [] })
        add("status_code", "The status of its answer.", gauge { $1.answer.map { Double($0.head.status.code) } })
        add("connect_seconds", "The time to connect.", gauge { $1.metrics?.connectTime.roundedSeconds })
        add("handshake_seconds", "The time of the TLS handshake.", gauge { $1.handshakeTime?.roundedSeconds })
        add(
            "first_byte_seconds", "The time from sending to the first byte.",
            gauge { $1.answer?.firstByteTime?.roundedSeconds })
        add(
            "certificate_left_seconds", "The time until its certificate ends.",
            gauge { $1.daysLeft.map { ($0 * 86400).rounded() } })
        let headers = perAddress { inspection, probe in
            Set(inspection.arguments.inspect.headerNames).sorted().compactMap { name in
                probe.answer?.head.headerFields[name].map { ([("header", name), ("value", $0.shortened)], 1) }
            }
        }
        add("header_info", "The headers of --show-header.", headers)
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
