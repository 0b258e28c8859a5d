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
            // Quick refusals must not flatter slow successes.
            let time = max(tally.latency.percentile(percent), tally.successLatency.percentile(percent))
            return (time.timeText, Double(time - limit))
        case .errorRate(let limit):
            guard tally.outcomes > tally.interrupted else { return ("nothing measured", .infinity) }
            return (tally.errorRate.percentText, tally.errorRate - limit)
        case .rate(let least):
            let rate = report.totalRate(of: \.successes)
            return (rate.rateText + "/s", least * (1 - 1e-9) - rate)
        }
    }

    func isBroken(in slot: Timeline.Slot) -> Bool {
        switch self {
        case .latency(let percent, let limit): slot.latency.exceeds(limit, atPercentile: percent)
        case .errorRate(let limit): Double(slot.failures) > limit * Double(slot.count)
        case .rate: false
        }
    }
}
