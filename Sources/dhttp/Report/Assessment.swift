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
    private let thresholds: [Threshold]
    /// The median address's service time, by percentile.
    private let usualTimes: [(percent: Double, time: Int)]

    init(of report: LoadReport, by thresholds: [Threshold] = []) {
        self.report = report
        self.thresholds = thresholds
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
            var judged = addresses
            if case .rate = threshold { judged = [] }
            let measures = (judged.isEmpty ? [("", total)] : judged)
                .map { (address: $0, result: threshold.measure($1, in: report)) }.sorted {
                    $0.result.excess > $1.result.excess
                }
            return Verdict(
                threshold: threshold.demand, isMet: measures[0].result.excess <= 0, measured: measures[0].result.text,
                addresses: measures.filter { $0.result.excess > 0 && !$0.address.isEmpty }.map(\.address))
        }
    }

    var breakingPoints: [BreakingPoint] {
        guard report.runs.contains(where: { Set($0.stages.flatMap { [$0.from, $0.to] }).count > 1 }) else { return [] }
        return addresses.flatMap { address, tally in
            let timeline = report.timelines[address] ?? Timeline()
            let spans = timeline.spans(within: report.startedAt..<report.endedAt, least: Self.breakingWindow)
            return thresholds.compactMap { threshold -> BreakingPoint? in
                guard let window = spans.first(where: { threshold.isBroken(in: $0.slot) })?.times else { return nil }
                let times = timeline.spans(within: window).first { threshold.isBroken(in: $0.slot) }?.times ?? window
                let middle = times.lowerBound + times.count / 2
                return report.askedRate(at: middle).map {
                    BreakingPoint(
                        address: address, threshold: threshold.demand, time: middle - report.startedAt, totalRate: $0,
                        addressRate: $0 * share(of: tally))
                }
            }
        }
    }

    /// What is wrong, in sentences.
    var findings: [String] {
        let failing = addresses.filter { isFailing($1) }.map { "\($0.shortened) failed \(Self.failures(of: $1))." }
        let slow = addresses.filter { !isFailing($1) }.compactMap { address, tally in
            slowness(of: tally).map { "\(address.shortened) is slow: \($0)." }
        }
        // A request that fails no more often than the others only shares an address's trouble.
        let requests = report.requests.filter {
            $1.errorRate > min(0.01 + 2 * total.errorRate, (1 + total.errorRate) / 2)
        }
        .sorted { ($1.value.failures, $0.key) < ($0.value.failures, $1.key) }
        .map { "\($0.shortened) failed \(Self.failures(of: $1))." }
        return [breaches, requests, failing, slow, Set(report.runs.flatMap(\.notes)).sorted().map(\.shortened)].flatMap
        { lines in
            let rest = lines.count - Self.maxFindingsOfAKind
            return lines.prefix(Self.maxFindingsOfAKind)
                + (rest > 0 ? ["There are \(rest.grouped) more like these."] : [])
        }
    }

    func share(of tally: Tally) -> Double { Double(tally.outcomes) / Double(max(1, total.outcomes)) }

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

    private static func failures(of tally: Tally) -> String {
        let causes =
            tally.wrongStatuses.map { ($1, "with status \($0)") }
            + tally.errors.values.map { ($0.count, "with \"\($0.example.shortened.replacing(#/\.$/#, with: ""))\"") }
            + [(tally.wrongBodies, "for their body"), (tally.unsent, "for want of a free connection")]
        let (count, cause) = causes.max(by: <) ?? (0, "")
        return
            "\(tally.failures.grouped) of \(tally.outcomes.counting("request")), \(count == tally.failures ? "all" : count.grouped) \(cause)"
    }
}
