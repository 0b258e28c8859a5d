/// The highest rate of a rising schedule at which every threshold held, for each address and for all.
struct Capacity: Encodable {
    struct Answer: Encodable {
        /// Nil if the thresholds held at no rate.
        var rate: Double?
        /// Set if the thresholds held beyond `rate`, and only because a queue took time to grow.
        var queuedUpTo: Double?
        /// The threshold that broke above that rate. Nil if none did, so that the capacity is higher still.
        var limitedBy: String?
        /// In the answer for all: where it broke.
        var address: String?

        var text: String { rate.map { (limitedBy == nil ? "at least " : "") + $0.rateText + "/s" } ?? "none" }
    }

    /// One threshold's counts at one address, summed from the first level on.
    private struct Series {
        let threshold: Threshold
        var sums = [(all: 0, bad: 0)]

        /// It has to hold at the level, over the last second, and over enough requests for five bad ones to be
        /// allowed. So one lucky moment proves nothing, and a hiccup at a lower rate is forgotten.
        func holds(at level: Int, of levels: [LoadReport.Level]) -> Bool {
            func count(from first: Int) -> (all: Int, bad: Int) {
                (sums[level + 1].all - sums[first].all, sums[level + 1].bad - sums[first].bad)
            }
            let end = levels[level].times.upperBound
            let recent = (0...level).last { end - levels[$0].times.lowerBound >= 1_000_000 && count(from: $0).all > 0 }
            let enough = (0...level).last { Double(count(from: $0).all) * threshold.allowedShare >= 5 }
            return ![level, recent ?? 0, enough ?? 0].contains { threshold.isBroken(by: count(from: $0)) }
        }
    }

    /// Without it, a server that quickly refuses what it cannot take would meet any latency threshold.
    private static let usualErrorRate = Threshold(rule: .errorRate(limit: 0.01))

    /// `requests` or `rounds`, a second.
    let unit: String
    let all: Answer
    /// Each with its own share of the rate.
    let addresses: [String: Answer]
    /// The thresholds for requests whose timelines the run did not keep.
    let leftOut: [String]

    /// Nil unless the rate rises and a threshold can be judged over time.
    init?(of report: LoadReport, by given: [Threshold]) {
        var thresholds = given.filter { $0.isByAddress && report.breakdown(of: $0.request) != nil }
        guard report.rateRises, !thresholds.isEmpty, !report.timelines.isEmpty else { return nil }
        leftOut = given.filter { $0.isByAddress && !thresholds.contains($0) }.map(\.demand)
        if !thresholds.contains(where: { if case .errorRate = $0.rule { $0.request == nil } else { false } }) {
            thresholds.append(Self.usualErrorRate)
        }
        let judged = thresholds.map { ($0, report.breakdown(of: $0.request)?.timelines ?? [:]) }
        var addresses: [String: Answer] = [:]
        var totals: [Answer] = []
        for (address, timeline) in report.timelines.sorted(by: { $0.key < $1.key }) {
            let levels = report.levels(of: timeline)
            guard !levels.isEmpty else { continue }
            var answer = Self.answer(over: levels, by: judged.map { ($0, $1[address] ?? Timeline()) })
            totals.append(answer)
            totals[totals.count - 1].address = answer.limitedBy == nil || address.isEmpty ? nil : address
            let share = report.share(ofAddress: address)
            (answer.rate, answer.queuedUpTo) = (answer.rate.map { $0 * share }, answer.queuedUpTo.map { $0 * share })
            if !address.isEmpty { addresses[address] = answer }
        }
        // An address gets its share whatever it can take, so the first to break sets the limit for all.
        let limited = totals.filter { $0.limitedBy != nil }
        guard let all = (limited.isEmpty ? totals : limited).min(by: { $0.rate ?? 0 < $1.rate ?? 0 }) else {
            return nil
        }
        self.all = all
        self.addresses = addresses
        unit = report.rounds == nil ? "requests" : "rounds"
    }

    var headline: String {
        let cause = (all.limitedBy ?? "") + " broke" + (all.address.map { " at " + $0.shortened } ?? "")
        let answer =
            switch (all.rate?.rateText, all.limitedBy) {
            case (nil, _): "none. From the lowest rate on, \(cause)."
            case (let rate?, nil): "at least \(rate) \(unit)/s. Every threshold held at the highest rate tried."
            case (let rate?, _):
                "\(rate) \(unit)/s. Above that\(all.queuedUpTo == nil ? "," : " a queue grew, until") \(cause)."
            }
        let rest = leftOut.joined(separator: "; ").shortened
        return "Capacity: " + answer + (leftOut.isEmpty ? "" : " This leaves out \(rest), which the run was not given.")
    }

    /// Its rate is that of all addresses together.
    private static func answer(over levels: [LoadReport.Level], by judged: [(Threshold, Timeline)]) -> Answer {
        let series = judged.map { threshold, timeline in
            levels.reduce(into: Series(threshold: threshold)) { series, level in
                let (count, sum) = (threshold.count(in: timeline.slot(over: level.times)), series.sums.last ?? (0, 0))
                series.sums.append((sum.all + count.all, sum.bad + count.bad))
            }
        }
        func broken(at level: Int) -> Threshold? { series.first { !$0.holds(at: level, of: levels) }?.threshold }
        let best = levels.indices.last { broken(at: $0) == nil }
        let next = best.map { $0 + 1 } ?? 0
        let (held, served) = (best.map { levels[$0].rate }, best.flatMap { servedRate(at: $0, of: levels) })
        return Answer(
            rate: served ?? held, queuedUpTo: served == nil ? nil : held,
            limitedBy: next < levels.count ? broken(at: next)?.demand : nil)
    }

    /// A server that is past its capacity meets a latency threshold until its queue has grown. If even the quickest
    /// request waits a tenth of a second longer with each second, the server takes 1.1 seconds for a second's requests.
    /// Nil if no queue was growing.
    private static func servedRate(at level: Int, of levels: [LoadReport.Level]) -> Double? {
        guard level >= 2 else { return nil }
        let (first, second, last) = (levels[level - 2], levels[level - 1], levels[level])
        let waits = [first, second, last].map(\.slot.latency.min)
        let growth = Double(waits[2] - waits[0]) / Double(last.times.lowerBound - first.times.lowerBound)
        guard waits[0] < waits[1], waits[1] < waits[2], growth > 0.01 else { return nil }
        return (first.rate + second.rate) / 2 / (1 + growth)
    }
}
