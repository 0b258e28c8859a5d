import DirectHTTP
import DirectHTTPFoundation

extension Inspection {
    var json: JSONObject {
        JSONObject([
            "target": target.name, "error": failure?.message, "url": url.description,
            "time": Date.now.formatted(.iso8601), "good": exitCode == 0,
            "agree": sources.disagreement == nil, "resolvers": sources.map(\.json), "addresses": probes.map(json),
        ])
    }

    private func json(for probe: Probe) -> JSONObject {
        let tls = probe.tls
        let answer = probe.answer
        let fault = fault(of: probe)
        let headers = arguments.inspect.headerNames.map { ($0, answer?.head.headerFields[$0]) }
        return JSONObject([
            "address": probe.address.description, "resolvers": probe.sources, "good": fault == nil,
            "error": fault.map { ["code": $0.code, "reason": $0.reason, "advice": $0.advice] },
            "remarks": remarks(on: probe),
            "status": answer?.head.status.code, "time_first_byte": answer?.firstByteTime?.roundedSeconds,
            "body_sha256": answer?.bodyHash, "headers": Dictionary(headers) { first, _ in first },
            "time_connect": probe.metrics?.connectTime.roundedSeconds,
            "time_handshake": probe.handshakeTime?.roundedSeconds,
            "time_total": probe.totalTime?.roundedSeconds, "protocol": probe.version?.description,
            "redirects": probe.redirects.map(\.description),
            "tls_version": tls?.version, "alpn": tls?.applicationProtocol,
            "certificate": probe.certificate.map(Self.json),
            "days_left": probe.daysLeft.map { Int($0.rounded(.down)) },
            "wants_client_certificate": tls?.wantsClientCertificate,
            "key_exchange": tls?.keyExchange, "ech": tls?.ech.description, "scts": tls?.timestampCount,
            "staple": tls?.hasStaple, "without_sni": probe.withoutSNI?.rawValue,
        ])
    }

    private static func json(for certificate: PeerCertificate) -> JSONObject {
        JSONObject([
            "subject": certificate.subject, "issuer": certificate.issuer, "names": certificate.names,
            "expires": certificate.notAfter.formatted(.iso8601), "pin": certificate.publicKeyPin,
        ])
    }
}
