import DirectHTTP

/// Judges the probes of one target, each by itself and beside the others.
struct Inspection: Sendable {
    struct Fault {
        let code: String
        let reason: String
        let advice: String
        let exitCode: Int32
    }

    /// A certificate that ends sooner is pointed out, whatever the flags say.
    private static let noticeDays = 14.0

    let target: Target
    let sources: [AddressSource]
    let arguments: Arguments
    var probes: [Probe] = []
    /// Why no address could be asked, although the resolvers may have some.
    var failure: Failure?

    var url: DirectURL { target.request.url }

    var exitCode: Int32 {
        failure?.exitCode ?? probes.lazy.compactMap(fault).first?.exitCode ?? (probes.contains(where: \.isUsed) ? 0 : 6)
    }

    /// Why an address is bad.
    func fault(of probe: Probe) -> Fault? {
        guard probe.isUsed || arguments.verifiesPeer(of: url) else {
            return Fault(
                code: "unverified", reason: "a transfer would not use it, and no certificate can vouch for it",
                advice: "It got no request. If it is yours, give it with --ip; --no-system-dns leaves the system out.",
                exitCode: 6)
        }
        if let error = probe.failure {
            let place = probe.redirects.last.map { "after a redirect to \($0.scheme)://\($0.authority), " }
            let isElsewhere = probe.redirects.last?.host ?? url.host != url.host
            return Fault(
                code: error.code.description, reason: (place ?? "") + error.reason,
                advice: isElsewhere ? "Inspect that host, or correct the redirect." : advice(for: error),
                exitCode: ExitStatus.code(for: error))
        }
        if let fault = probe.answer.flatMap({ fault(in: $0, wantsCertificate: lacksCertificate(probe)) }) {
            return fault
        }
        guard let days = probe.daysLeft, days < target.leastDays ?? 0 else { return nil }
        return Fault(code: "expiring", reason: Self.expiry(in: days), advice: "Renew it.", exitCode: Threshold.exitCode)
    }

    /// What is worth knowing of an address that is not bad.
    func remarks(on probe: Probe) -> [String] {
        guard fault(of: probe) == nil else { return [] }
        let peers = probes.filter { fault(of: $0) == nil }.compactMap(\.answer)
        var remarks = [
            probe.isUsed ? nil : "it got no request, since a transfer would not use it",
            probe.daysLeft.flatMap { $0 < Self.noticeDays ? Self.expiry(in: $0) : nil },
            lacksCertificate(probe) ? "it asks for a client certificate" : nil,
        ].compactMap(\.self)
        guard let answer = probe.answer else { return remarks }
        let facets: [(String, (Probe.Answer) -> String?)] =
            [("status", { "\($0.head.status.code)" }), ("body", \.bodyHash)]
            + arguments.inspect.headerNames.map { name in (name, { $0.head.headerFields[name] }) }
        for (name, value) in facets {
            // What differs everywhere, as a page with the time in it does, singles out none.
            let counts = Dictionary(grouping: peers, by: value).mapValues(\.count)
            let own = counts[value(answer)] ?? 0
            guard counts.count > 1, counts.count < max(3, peers.count),
                counts.contains(where: { $0 != value(answer) && $1 >= own })
            else { continue }
            remarks.append("its \(name) differs from the others'")
        }
        let times = peers.compactMap(\.firstByteTime).sorted()
        if let time = answer.firstByteTime, case let usual = times[(times.count - 1) / 2],
            time > usual * 2 + .milliseconds(50)
        {
            remarks.append("its first byte took \(time.millisecondsText), where \(usual.millisecondsText) is usual")
        }
        return remarks
    }

    private func lacksCertificate(_ probe: Probe) -> Bool {
        probe.tls?.wantsClientCertificate == true && arguments.trust.certificate == nil
    }

    private func fault(in answer: Probe.Answer, wantsCertificate: Bool) -> Fault? {
        let status = answer.head.status
        switch target.check.verdict(status: status.code, hasTexts: answer.hasTexts) {
        case .success: return nil
        case .wrongStatus where wantsCertificate && status.code / 100 == 4:
            return Fault(
                code: DirectError.Code.clientCertificateRequired.description,
                reason: "it asks for a client certificate, and answers \(status) without one",
                advice: "Give one with --cert.", exitCode: 58)
        case .wrongStatus:
            return Fault(
                code: "wrongStatus", reason: "it answers \(status)",
                advice: "Check the URL and the service there. If that is expected, add "
                    + (target.name == nil ? "--expect-status." : "expectStatus."), exitCode: 22)
        case .wrongBody, .failedCapture:
            return Fault(
                code: "wrongBody", reason: "its body lacks the expected text",
                advice: "Check what is deployed there.", exitCode: 22)
        }
    }

    private static func expiry(in days: Double) -> String {
        "its certificate ends in " + (days < 2 ? Int(max(0, days) * 24).counting("hour") : Int(days).counting("day"))
    }

    /// A trusted address beside a bad one shows that the trust settings are not at fault.
    private func advice(for failure: DirectError) -> String {
        switch failure.code {
        case .certificateNameMismatch where hasTrustedAddress, .certificateUnknownRoot where hasTrustedAddress,
            .certificateSelfSigned where hasTrustedAddress, .pinMismatch where hasTrustedAddress:
            "Another address passes, so this one is hijacked, out of date or wrongly set up. "
                + "Correct the record, or install the right certificate there."
        case .connectFailed:
            "Check that the server runs there and that no firewall is in the way, or remove the record."
        case .timedOut where failure.phase == .request || failure.phase == .body:
            "It connects and then hangs. Mend the service there, or allow more time with -m."
        case .timedOut:
            "Check that no firewall drops the traffic, allow more time with --connect-timeout, or remove the record."
        default: failure.commandAdvice ?? "Correct the server's setup, or remove the record."
        }
    }

    private var hasTrustedAddress: Bool { probes.contains { $0.failure == nil && $0.metrics != nil } }
}
