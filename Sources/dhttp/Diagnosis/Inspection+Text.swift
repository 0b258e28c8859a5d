import DirectHTTP
import DirectHTTPFoundation

extension Inspection {
    /// What is wrong comes first.
    var text: String {
        let parts =
            [
                ((target.name.map { $0 + ": " } ?? "") + url.description).wrapped(), findings, summary,
                probes.isEmpty ? "" : Columns.text(table),
            ] + certificates
        return parts.filter { !$0.isEmpty }.joined(separator: "\n")
    }

    private var findings: String {
        var lines = probes.compactMap { probe in
            fault(of: probe).map {
                "\(probe.address), from \(probe.sources.joined(separator: " and ")), is bad: \($0.reason).".wrapped(
                    after: "! ") + $0.advice.wrapped(after: "  ")
            }
        }
        let remarks = probes.flatMap { probe in self.remarks(on: probe).map { "\(probe.address) is odd: \($0)." } }
        let silent = sources.compactMap { source in source.problem.map { "Nothing from \(source.name): \($0)" } }
        lines += (remarks + [failure?.message, sources.disagreement].compactMap(\.self) + silent).map {
            $0.wrapped(after: "! ")
        }
        return lines.joined()
    }

    private var summary: String {
        let good = probes.filter { fault(of: $0) == nil }
        guard !good.isEmpty else {
            return "No address is \(probes.isEmpty ? "known" : "good") for \(url.host).".wrapped()
        }
        var lines = ["Good for \(url.host): \(good.map(\.address.description).joined(separator: ", "))."]
        if !arguments.inspect.sendsRequest { lines.append("No request was sent.") }
        if probes.allSatisfy({ $0.certificate == nil }) || arguments.trust.policy.dangerouslySkipsVerification {
            lines.append("No certificate was checked.")
        }
        if good.contains(where: { $0.withoutSNI == .different || $0.withoutSNI == .refused }) {
            lines.append(
                "The right certificate comes only with SNI: keep the name in the URL, and give addresses with --ip.")
        }
        return (lines + sources.recordLines).map { $0.wrapped() }.joined()
    }

    /// A column that no address has a value for is left out.
    private var table: [[String]] {
        var columns: [(heading: String, cell: (Probe) -> String?)] = [
            ("ADDRESS", \.address.description),
            ("VERDICT", { fault(of: $0) != nil ? "BAD" : remarks(on: $0).isEmpty ? "good" : "odd" }),
            ("STATUS", { $0.answer.map { "\($0.head.status.code)" } }),
            ("REDIRECTS", { $0.redirects.isEmpty ? nil : "\($0.redirects.count)" }),
            ("FIRST BYTE", \.answer?.firstByteTime?.millisecondsText),
            ("BODY", { $0.answer?.bodyHash.map { String($0.prefix(8)) } }),
            ("DAYS LEFT", { $0.daysLeft.map { "\(Int($0.rounded(.down)))" } }),
        ]
        columns += arguments.inspect.headerNames.map { name in
            (name.uppercased(), { $0.answer.map { $0.head.headerFields[name] ?? "(none)" } })
        }
        columns += [
            ("CONNECT", \.metrics?.connectTime.millisecondsText), ("HANDSHAKE", \.handshakeTime?.millisecondsText),
            ("TOTAL", \.totalTime?.millisecondsText), ("PROTOCOL", \.version?.description),
            ("TLS", \.tls?.version), ("ALPN", \.tls?.applicationProtocol),
            ("KEY EXCHANGE", \.tls?.keyExchange),
            ("ECH", { $0.tls.flatMap { $0.ech == .notOffered ? nil : $0.ech.description } }),
            ("SCTS", { $0.tls.map { "\($0.timestampCount)" } }),
            ("STAPLE", { $0.tls.map { $0.hasStaple ? "yes" : "no" } }), ("WITHOUT SNI", \.withoutSNI?.rawValue),
            ("FROM", { $0.sources.joined(separator: ", ") }),
        ]
        columns.removeAll { column in probes.allSatisfy { column.cell($0) == nil } }
        return [columns.map(\.heading)] + probes.map { probe in columns.map { $0.cell(probe) ?? "-" } }
    }

    /// Each once, with the addresses that show it.
    private var certificates: [String] {
        var seen: Set<String> = []
        return probes.compactMap(\.certificate).filter { seen.insert($0.fingerprint).inserted }.map { certificate in
            let names = certificate.names
            let addresses = probes.filter { $0.certificate?.fingerprint == certificate.fingerprint }.map(
                \.address.description)
            return Columns.list([
                ("Certificate", certificate.subject.shortened), ("At", addresses.joined(separator: ", ")),
                (
                    "Names",
                    names.prefix(5).joined(separator: ", ") + (names.count > 5 ? " and \(names.count - 5) more" : "")
                ),
                ("Expires", certificate.notAfter.formatted(.iso8601)), ("Pin", certificate.publicKeyPin),
            ])
        }
    }
}

extension Probe {
    var handshakeTime: Duration? { tls == nil ? nil : metrics?.tlsTime }
}
