import DirectHTTP

/// A report with what follows from it: the thresholds' verdicts, and what is wrong.
struct Assessment {
    struct Verdict: Encodable {
        let threshold: String
        let isMet: Bool
        /// At the worst address.
        let measured: String
        /// Those that break it, the worst first.
        let addresses: [String]
    }

    /// When an address first broke a threshold, in a run whose rate varies.
    struct BreakingPoint: Encodable {
        let address: String
        let threshold: String
        /// From the start.
        let time: Int
        let totalRate: Double
        let addressRate: Double
    }

    /// Long enough for a percentile to mean something, and short enough to place it on a ramp.
    private static let breakingWindow = 1_000_000
    private static let maxFindingsOfAKind = 8

    let report: LoadReport
    let total: Tally
    let addresses: [(key: String, value: Tally)]
    let thresholds: [Threshold]
    let capacity: Capacity?
    /// The median address's service time, by percentile.
    private let usualTimes: [(percent: Double, time: Int)]

    init(of report: LoadReport, by thresholds: [Threshold] = []) {
        self.report = report
        self.thresholds = thresholds
        capacity = Capacity(of: report, by: thresholds)
        total = report.total
        addresses = report.addresses.sorted { $0.key < $1.key }
        // An address that only fails, however quickly, is no measure for the others.
        let measured = addresses.filter { $1.successes > $1.failures }.map(\.value.serviceTime)
        usualTimes =
            measured.isEmpty
            ? []
            : [50.0, 90, 99].map { percent in
                (percent, measured.map { $0.percentile(percent) }.sorted()[(measured.count - 1) / 2])
            }
    }

    var verdicts: [Verdict] {
        thresholds.map { threshold in
            let judged = threshold.isByAddress ? report.breakdown(of: threshold.request)?.addresses ?? [:] : [:]
            let whole = threshold.request.map { report.requests[$0] ?? Tally() } ?? total
            let measures = (judged.isEmpty ? [("", whole)] : judged.sorted { $0.key < $1.key })
                .map { (address: $0, result: threshold.measure($1, in: report)) }.sorted {
                    $0.result.excess > $1.result.excess
                }
            return Verdict(
                threshold: threshold.demand, isMet: measures[0].result.excess <= 0, measured: measures[0].result.text,
                addresses: measures.filter { $0.result.excess > 0 && !$0.address.isEmpty }.map(\.address))
        }
    }

    var breakingPoints: [BreakingPoint] {
        guard report.rateVaries else { return [] }
        let judged = thresholds.map { ($0, report.breakdown(of: $0.request)?.timelines ?? [:]) }
        return addresses.flatMap { address, _ in
            judged.compactMap { threshold, timelines -> BreakingPoint? in
                func firstBreach(within times: Range<Int>, least: Int) -> Range<Int>? {
                    timelines[address]?.spans(within: times, least: least)
                        .first { threshold.isBroken(by: threshold.count(in: $0.slot)) }?.times
                }
                guard let window = firstBreach(within: report.startedAt..<report.endedAt, least: Self.breakingWindow)
                else { return nil }
                let middle = (firstBreach(within: window, least: 0) ?? window).middle
                // The last steps of a round come after the schedule's end.
                return report.askedRate(at: min(middle, report.sendingEnd - 1)).map {
                    BreakingPoint(
                        address: address, threshold: threshold.demand, time: middle - report.startedAt, totalRate: $0,
                        addressRate: $0 * report.share(ofAddress: address))
                }
            }
        }
    }

    /// For a ramp: its capacity, or how to get it.
    var headline: String? {
        capacity?.headline
            ?? (report.rateRises && !thresholds.contains(where: \.isByAddress)
                ? "For this ramp's capacity, give a threshold such as --max-p99 250ms." : nil)
    }

    /// Why runs ended early, in sentences.
    var stops: [String] {
        report.runs.compactMap(\.stoppedBy).unique.map {
            "The run was stopped, since the threshold of \($0.shortened) could no longer be met."
        }
    }

    /// What is wrong, in sentences.
    var findings: [String] {
        let failing = addresses.filter { isFailing($1) }.map { "\($0.shortened) failed \(failures(of: $1))." }
        let slow = addresses.filter { !isFailing($1) }.compactMap { address, tally in
            slowness(of: tally).map { "\(address.shortened) is slow: \($0)." }
        }
        // A request that fails no more often than the others only shares an address's trouble.
        let requests = report.requests.filter {
            $1.errorRate > min(0.01 + 2 * total.errorRate, (1 + total.errorRate) / 2)
        }
        .sorted { ($1.value.failures, $0.key) < ($0.value.failures, $1.key) }
        .map { "\($0.shortened) failed \(failures(of: $1))." }
        let notes = Set(report.runs.flatMap(\.notes)).sorted().map(\.shortened)
        return [stops, breaches, requests, failing, slow, notes].flatMap { lines in
            let rest = lines.count - Self.maxFindingsOfAKind
            return lines.prefix(Self.maxFindingsOfAKind)
                + (rest > 0 ? ["There are \(rest.grouped) more like these."] : [])
        }
    }

    /// What fails on the generator's side is not held against an address.
    func isFailing(_ tally: Tally) -> Bool { (tally.failures - tally.localErrors) * 100 > tally.outcomes }

    func slowness(of tally: Tally) -> String? {
        let times = tally.serviceTime
        return usualTimes.filter { $0.percent == 50 || times.hasEnoughSamples(forPercentile: $0.percent) }
            .first { times.percentile($0) > 2 * $1 + 1000 }
            .map { "its p\(Int($0)) is \(times.percentile($0).timeText), where \($1.timeText) is usual" }
    }

    func checkThresholds() throws(Failure) {
        guard breaches.isEmpty else { throw Failure(exitCode: Threshold.exitCode, breaches.joined(separator: " ")) }
    }

    func checkForSuccess() throws(Failure) {
        if let rounds = report.rounds, rounds.completed == 0, rounds.failed > 0, total.responses > 0 {
            throw Failure(exitCode: 22, "No round was completed: each failed at one of its steps.")
        }
        guard total.successes == 0 else { return }
        let cause = total.responses == 0 ? "none got a response" : "every response had a wrong status or body"
        throw Failure(exitCode: 22, "No request succeeded: \(cause).")
    }

    private var breaches: [String] {
        verdicts.filter { !$0.isMet }.map { verdict in
            let others = verdict.addresses.count > 1 ? " and \((verdict.addresses.count - 1).counting("other"))" : ""
            let place = verdict.addresses.first.map { " by \($0.shortened)\(others)" } ?? ""
            return "The threshold of \(verdict.threshold) is broken\(place): \(verdict.measured)."
        }
    }

    private func failures(of tally: Tally) -> String {
        let causes =
            tally.wrongStatuses.map { ($1, "with status \($0)") }
            + tally.errors.values.map { ($0.count, "with \"\($0.example.shortened.replacing(#/\.$/#, with: ""))\"") }
            + (tally.failedCaptures ?? [:]).map { ($1, "since \($0.shortened)") }
            + [(tally.missingTexts, "for their body"), (tally.unsent, "for want of a free \(report.callerNoun)")]
        let (count, cause) = causes.max(by: <) ?? (0, "")
        return
            "\(tally.failures.grouped) of \(tally.outcomes.counting("request")), \(count == tally.failures ? "all" : count.grouped) \(cause)"
    }
}
