import DirectHTTPCore
import DirectHTTPFoundation

/// How many logs must vouch for a certificate, with SCTs that are embedded, in the TLS extension or stapled.
public struct TransparencyRequirement: Sendable, Hashable {
    /// Each SCT costs a signature check, and a server chooses how many it sends.
    private static let maxExamined = 32

    private let logs: TransparencyLogs
    private let minimumLogs: Int
    private let minimumOperators: Int

    /// Requires valid SCTs from `minimumLogs` different logs, run by `minimumOperators` different operators.
    public init(logs: TransparencyLogs, minimumLogs: Int = 2, minimumOperators: Int = 2) {
        self.logs = logs
        self.minimumLogs = max(1, minimumLogs)
        self.minimumOperators = minimumOperators.clamped(to: 1...max(1, minimumLogs))
    }

    var fingerprint: String { "\(logs.fingerprint)/\(minimumLogs)/\(minimumOperators)" }

    func check(_ timestamps: [SignedTimestamp], chain: [Certificate], now: Date) throws(DirectError) {
        var counted: Set<[UInt8]> = []
        var operators: Set<String> = []
        var hasCurrentLog = false
        var notes: [String] = []
        let examined = timestamps.prefix(Self.maxExamined).map { timestamp in
            let log = logs.logs[timestamp.logID]
            return (
                timestamp: timestamp, log: log, problem: objection(to: timestamp, from: log, chain: chain, now: now)
            )
        }
        // As in Chrome's policy, the earliest SCT tells when the certificate was issued.
        let issued = examined.compactMap { entry -> Date? in
            if case .current = entry.log?.state, entry.problem == nil { entry.timestamp.time } else { nil }
        }.min()
        for (index, (timestamp, log, objection)) in examined.enumerated() {
            var problem = objection
            // An embedded SCT cannot be replaced, so it keeps counting if the certificate is older than the retirement.
            if problem == nil, let log, case .retired(let retirement) = log.state,
                !timestamp.isEmbedded || min(timestamp.time, issued ?? .distantFuture) >= retirement
            {
                problem = "is from \(log.name), which is retired"
            }
            if problem == nil, let log {
                if case .current = log.state { hasCurrentLog = true }
                let owner = log.operatorName(at: timestamp.time)
                if !counted.insert(timestamp.logID).inserted {
                    problem = "repeats the log \(log.name)"
                } else if !operators.insert(owner).inserted {
                    problem = "is valid but repeats the operator \(owner.quoted)"
                }
            }
            if let problem { notes.append("SCT \(index + 1) (\(timestamp.source)) \(problem)") }
        }
        guard counted.count < minimumLogs || operators.count < minimumOperators || !hasCurrentLog else { return }
        if !counted.isEmpty, !hasCurrentLog { notes.append("all the valid ones are from retired logs") }
        let summary =
            "certificate transparency needs \(minimumLogs) valid SCTs from \(minimumOperators) operators: "
            + "\(timestamps.count) found, \(counted.count) valid, from \(operators.count) operators"
        throw DirectError(
            .transparencyNotMet, ([summary] + notes).joined(separator: "; "),
            advice: "Check that the log list is current. Private authorities and interception proxies do not log.")
    }

    private func objection(
        to timestamp: SignedTimestamp, from log: TransparencyLogs.Log?, chain: [Certificate], now: Date
    ) -> String? {
        guard timestamp.isVersion1 else { return "has an unknown version" }
        guard let log else {
            return "is from a log that is not in the list (\(Data(timestamp.logID).base64EncodedString()))"
        }
        guard timestamp.isSigned(by: log.key, for: chain) else { return "has a signature that is not from \(log.name)" }
        guard timestamp.time <= now else { return "is dated in the future" }
        guard log.expiries?.contains(chain[0].notAfter) ?? true else {
            return "is from \(log.name), which does not take certificates of this expiry date"
        }
        switch log.state {
        case .current, .retired: return nil
        case .other(let state): return "is from \(log.name), which is \(state)"
        }
    }
}
