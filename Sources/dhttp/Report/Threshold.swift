/// What a report must meet for the exit code to be zero.
struct Threshold: Codable, Sendable, Hashable {
    enum Rule: Codable, Sendable, Hashable {
        case latency(percent: Double, limit: Int)
        case errorRate(limit: Double)
        /// Of successes, or of completed rounds, over all addresses.
        case rate(least: Double)
    }

    /// No transfer ends with it.
    static let exitCode: Int32 = 99
    static let maxCount = 256

    var rule: Rule
    /// The name of the one request that it is for.
    var request: String?

    /// Refuses a threshold for a request that is not among `names`.
    static func check(_ thresholds: [Threshold], against names: [String]) throws(Failure) {
        guard let stray = thresholds.compactMap(\.request).first(where: { !names.contains($0) }) else { return }
        throw .usage("A threshold names \"\(stray)\", and the requests are \(names.joined(separator: ", ").shortened).")
    }

    /// Such as `p99`, or `p99 of login`.
    var figure: String {
        let name =
            switch rule {
            case .latency(let percent, _): percent.percentileText
            case .errorRate: "error rate"
            case .rate: "successes"
            }
        return name + (request.map { " of " + $0.shortened } ?? "")
    }

    var demand: String {
        switch rule {
        case .latency(_, let limit): "\(figure) at most \(limit.timeText)"
        case .errorRate(let limit): "\(figure) at most \(limit.percentText)"
        case .rate(let least): "\(figure) at least \(least.rateText)/s"
        }
    }

    /// Whether each address has to meet it.
    var isByAddress: Bool { if case .rate = rule { false } else { true } }

    /// The share of requests that may be too slow, or fail. It is nudged up, so that 1 in 100 is not over 1%.
    var allowedShare: Double {
        switch rule {
        case .latency(let percent, _): (100 - percent) / 100 * (1 + 1e-9)
        case .errorRate(let limit): limit * (1 + 1e-9)
        case .rate: 1
        }
    }

    var isSound: Bool {
        switch rule {
        case .latency(let percent, let limit): percent > 0 && percent <= 100 && (0...1 << 50).contains(limit)
        case .errorRate(let limit): (0...1).contains(limit)
        case .rate(let least): (0...1e9).contains(least)
        }
    }

    func covers(_ name: String) -> Bool { request == nil || request == name }

    /// `excess` is above zero for a breach, which having nothing to measure is too.
    func measure(_ tally: Tally, in report: LoadReport) -> (text: String, excess: Double) {
        switch rule {
        case .latency(let percent, let limit):
            guard tally.serviceTime.count > 0 else { return ("nothing measured", .infinity) }
            let time = tally.latency(atPercentile: percent)
            guard time <= limit, let doubt = Self.unmeasured(in: tally, of: report, percent: percent, limit: limit)
            else {
                return (time.timeText, Double(time - limit))
            }
            return ("\(time.timeText), but \(doubt)", .leastNormalMagnitude)
        case .errorRate(let limit):
            guard tally.outcomes > tally.interrupted else { return ("nothing measured", .infinity) }
            return (tally.errorRate.percentText, tally.errorRate - limit)
        case .rate(let least):
            let rounds = request == nil ? report.roundRate : nil
            let rate =
                request == nil ? rounds ?? report.totalRate(of: \.successes) : report.rate(of: \.successes, in: tally)
            return (rate.rateText + (rounds == nil ? "/s" : " rounds/s"), least * (1 - 1e-9) - rate)
        }
    }

    /// The waiting that a percentile leaves out, if it would have broken the limit.
    private static func unmeasured(in tally: Tally, of report: LoadReport, percent: Double, limit: Int) -> String? {
        let unsent = tally.unsent + tally.localErrors
        guard unsent == 0 else { return "\(unsent.counting("request")) not sent" }
        // Only the slow errors are added, since quick ones would flatter the rest.
        let late = tally.errorLatency?.count(over: limit) ?? 0
        let latency = tally.latency
        if late > 0, Double(latency.count + late) * percent > Double(latency.count - latency.count(over: limit)) * 100 {
            return "\(late.counting("request")) failed after more than \(limit.timeText)"
        }
        // A closed loop sends nothing while it waits, so a long stall is only a few samples.
        guard report.runs.contains(where: \.stages.isEmpty),
            tally.gaps.shareOfTime(waitingOver: limit, in: tally.sendingEnd - report.startedAt) > 1 - percent / 100
        else { return nil }
        return "stalled for \(tally.gaps.max.timeText)"
    }

    /// How many of a slot's requests it judges, and how many of those count against it for certain.
    func count(in slot: Timeline.Slot) -> (all: Int, bad: Int) {
        switch rule {
        case .latency(_, let limit):
            let late = (slot.errorLatency?.count(over: limit) ?? 0) + (slot.unsent ?? 0)
            return (slot.latency.count + late, slot.latency.count(over: limit) + late)
        case .errorRate: return (slot.count, slot.failures)
        case .rate: return (0, 0)
        }
    }

    func isBroken(by count: (all: Int, bad: Int)) -> Bool { Double(count.bad) > allowedShare * Double(count.all) }
}

extension [Threshold] {
    /// Each of `others` takes the place of those on the same figure.
    func replaced(by others: [Threshold]) -> [Threshold] {
        filter { old in !others.contains { $0.figure == old.figure } } + others
    }
}
