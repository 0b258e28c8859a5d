import DirectHTTP

/// Judges the probes of one URL, each by itself and beside the others.
struct Inspection {
    struct Fault {
        let code: String
        let reason: String
        let advice: String
        let exitCode: Int32
    }

    /// A certificate that ends sooner is pointed out, whatever the flags say.
    private static let noticeDays = 14.0

    let url: DirectURL
    let sources: [AddressSource]
    let probes: [Probe]
    let arguments: Arguments

    init(of url: DirectURL, sources: [AddressSource], probes: [Probe], arguments: Arguments) {
        self.url = url
        self.sources = sources
        self.probes = probes
        self.arguments = arguments
    }

    var exitCode: Int32 { probes.isEmpty ? 6 : probes.lazy.compactMap(fault).first?.exitCode ?? 0 }

    /// Why an address is bad.
    func fault(of probe: Probe) -> Fault? {
        if let error = probe.failure {
            return Fault(
                code: error.code.description, reason: error.reason, advice: advice(for: error),
                exitCode: ExitStatus.code(for: error))
        }
        if let fault = probe.answer.flatMap({ fault(in: $0, wantsCertificate: lacksCertificate(probe)) }) {
            return fault
        }
        guard let days = probe.daysLeft, days < arguments.inspect.leastDays ?? 0 else { return nil }
        return Fault(code: "expiring", reason: Self.expiry(in: days), advice: "Renew it.", exitCode: Threshold.exitCode)
    }

    /// What is worth knowing of an address that is not bad.
    func remarks(on probe: Probe) -> [String] {
        guard fault(of: probe) == nil else { return [] }
        let peers = probes.filter { fault(of: $0) == nil }.compactMap(\.answer)
        var remarks = [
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

    /// Without `--expect-status`, a 4xx that every address gives is about the request, and not about an address.
    private func fault(in answer: Probe.Answer, wantsCertificate: Bool) -> Fault? {
        let status = answer.head.status
        var check = arguments.check
        if check.statuses.isEmpty, !wantsCertificate,
            !probes.contains(where: { $0.answer?.head.status.code ?? 400 < 400 })
        {
            check.statuses = [100...499]
        }
        switch check.verdict(status: status.code, hasTexts: answer.hasTexts) {
        case .success: return nil
        case .wrongStatus where wantsCertificate && status.code / 100 == 4:
            return Fault(
                code: DirectError.Code.clientCertificateRequired.description,
                reason: "it asks for a client certificate, and answers \(status) without one",
                advice: "Give one with --cert.", exitCode: 58)
        case .wrongStatus:
            return Fault(
                code: "wrongStatus", reason: "it answers \(status)",
                advice: "Mend the service there, or remove the record.", exitCode: 22)
        case .wrongBody:
            return Fault(
                code: "wrongBody", reason: "its body lacks the text of --expect-body",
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

    private var hasTrustedAddress: Bool { probes.contains { $0.failure == nil } }
}
