import DirectHTTP
import FoundationEssentials

/// The result of `inspect`, as a table with verdicts in words or as JSON.
struct InspectReport {
    let url: DirectURL
    let sources: [AddressSource]
    let probes: [Probe]
    /// False with `-k`.
    let isVerified: Bool

    private var good: [Probe] { probes.filter { $0.failure == nil } }

    // MARK: Text

    var text: String {
        let heading = [
            "ADDRESS", "FROM", "VERDICT", "CONNECT", "HANDSHAKE", "TLS", "ALPN", "SUBJECT", "NAMES", "EXPIRES", "SCTS",
            "STAPLE", "WITHOUT SNI", "PIN",
        ]
        let table = probes.isEmpty ? "" : Columns.text([heading] + probes.map(Self.row)) + "\n"
        let silent = sources.compactMap { source in source.problem.map { "Nothing from \(source.name): \($0)" } }
        return table + (verdicts + silent).map { $0.printable + "\n" }.joined()
    }

    private static func row(for probe: Probe) -> [String] {
        let tls = probe.tls
        let certificate = probe.certificate
        let cells: [String?] = [
            probe.address.description, probe.sources.joined(separator: ", "), probe.failure == nil ? "good" : "BAD",
            probe.metrics?.connectTime.millisecondsText, probe.handshakeTime?.millisecondsText, tls?.version,
            tls?.applicationProtocol, certificate?.subject, certificate.map { abridged($0.names) },
            certificate.map { String($0.notAfter.formatted(.iso8601).prefix(10)) }, tls.map { "\($0.timestampCount)" },
            tls.map { $0.hasStaple ? "yes" : "no" }, probe.withoutSNI?.rawValue, certificate?.publicKeyPin,
        ]
        return cells.map { $0 ?? "-" }
    }

    private static func abridged(_ names: [String]) -> String {
        names.prefix(3).joined(separator: ",") + (names.count > 3 ? " and \(names.count - 3) more" : "")
    }

    private var verdicts: [String] {
        var lines: [String] = []
        if !good.isEmpty {
            let caveat =
                url.scheme == "http"
                ? " Over http, that means only that a connection is accepted."
                : isVerified ? "" : " With -k, that says nothing of the certificate."
            lines.append("Good for \(url.host): \(good.map(\.address.description).joined(separator: ", ")).\(caveat)")
        } else if !probes.isEmpty {
            lines.append("No address is good for \(url.host).")
        }
        for probe in probes {
            guard let failure = probe.failure else { continue }
            lines.append(
                "\(probe.address), from \(probe.sources.joined(separator: " and ")), is bad: \(failure.reason).")
            lines.append("  " + advice(for: failure))
        }
        if good.contains(where: { $0.withoutSNI == .different || $0.withoutSNI == .refused }) {
            lines.append(
                "The right certificate comes only with SNI: keep the name in the URL, and give addresses with --ip.")
        }
        return lines
    }

    /// A good address beside a bad one shows that the trust settings are not at fault.
    private func advice(for failure: DirectError) -> String {
        let strangers: [DirectError.Code] = [
            .certificateNameMismatch, .certificateUnknownRoot, .certificateSelfSigned, .pinMismatch,
        ]
        if strangers.contains(failure.code), !good.isEmpty {
            return "Another address passes, so this one is hijacked, out of date or wrongly set up. "
                + "Correct the record, or install the right certificate there."
        }
        if failure.code == .connectFailed {
            return "Check that the server runs there and that no firewall is in the way, or remove the record."
        }
        if failure.code == .timedOut {
            return
                "Check that no firewall drops the traffic, allow more time with --connect-timeout, or remove the record."
        }
        return failure.commandAdvice ?? "Correct the server's setup, or remove the record."
    }

    // MARK: JSON

    var json: JSONObject {
        JSONObject([
            "url": url.description, "good": !probes.isEmpty && good.count == probes.count,
            "resolvers": sources.map(\.json), "addresses": probes.map(json),
        ])
    }

    private func json(for probe: Probe) -> JSONObject {
        let tls = probe.tls
        let error = probe.failure.map { ["code": $0.code.description, "reason": $0.reason, "advice": advice(for: $0)] }
        return JSONObject([
            "address": probe.address.description, "resolvers": probe.sources, "good": probe.failure == nil,
            "error": error, "time_connect": probe.metrics?.connectTime.roundedSeconds,
            "time_handshake": probe.handshakeTime?.roundedSeconds, "tls_version": tls?.version,
            "alpn": tls?.applicationProtocol, "certificate": probe.certificate.map(Self.json),
            "scts": tls?.timestampCount, "staple": tls?.hasStaple, "without_sni": probe.withoutSNI?.rawValue,
        ])
    }

    private static func json(for certificate: PeerCertificate) -> JSONObject {
        JSONObject([
            "subject": certificate.subject, "issuer": certificate.issuer, "names": certificate.names,
            "expires": certificate.notAfter.formatted(.iso8601), "pin": certificate.publicKeyPin,
        ])
    }
}

extension Probe {
    fileprivate var handshakeTime: Duration? { tls == nil ? nil : metrics?.tlsTime }
}
