/// What a report must meet for the exit code to be zero.
enum Threshold: Sendable {
    case latency(percent: Double, limit: Int)
    case errorRate(Double)
    /// Of successes, over all addresses.
    case rate(Double)

    /// No transfer ends with it.
    static let exitCode: Int32 = 99

    /// Such as `p99`.
    var figure: String {
        switch self {
        case .latency(let percent, _): "p" + "\(percent)".replacing(#/\.0$/#, with: "")
        case .errorRate: "error rate"
        case .rate: "successes"
        }
    }

    var demand: String {
        switch self {
        case .latency(_, let limit): "\(figure) at most \(limit.timeText)"
        case .errorRate(let limit): "\(figure) at most \(limit.percentText)"
        case .rate(let least): "\(figure) at least \(least.rateText)/s"
        }
    }

    /// `excess` is above zero for a breach, which having nothing to measure is too.
    func measure(_ tally: Tally, in report: LoadReport) -> (text: String, excess: Double) {
        switch self {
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
            let rate = report.totalRate(of: \.successes)
            return (rate.rateText + "/s", least * (1 - 1e-9) - rate)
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
            tally.gaps.shareOfTime(waitingOver: limit) > 1 - percent / 100
        else { return nil }
        return "stalled for \(tally.gaps.max.timeText)"
    }

    func isBroken(in slot: Timeline.Slot) -> Bool {
        switch self {
        case .latency(let percent, let limit): slot.latency.exceeds(limit, atPercentile: percent)
        case .errorRate(let limit): Double(slot.failures) > limit * Double(slot.count)
        case .rate: false
        }
    }
}
