import DirectHTTP

/// The lines and axes that a report gives to charts.
struct ReportCharts {
    /// What runs along the bottom of a chart.
    enum Domain {
        case time, rate
    }

    /// Each nine of the percentile gets the same width.
    static let percentileAxis = Chart.Axis(
        width: 4,
        marks: [(0, "0"), (0.301, "p50"), (1, "p90"), (2, "p99"), (3, "p99.9"), (4, "p99.99")].map(Chart.Mark.init))

    let report: LoadReport
    private let times: Range<Int>
    private let leastSpan: Int

    init(_ report: LoadReport) {
        self.report = report
        // The last steps of a round come after the schedule's end.
        let end = report.rounds == nil ? report.sendingEnd : report.endedAt
        times = report.startedAt..<max(report.startedAt + 1, end)
        // Wide enough for a few requests to each address, or the lines would show whose turn it was.
        leastSpan = times.count / max(1, report.scheduled / max(1, report.addresses.count) / 4)
    }

    static func latencyChart(
        _ title: String, _ lines: [Chart.Line], over axis: Chart.Axis, thresholds: [Threshold],
        places: [Chart.Mark] = []
    ) -> Chart {
        let limits = thresholds.compactMap { threshold in
            threshold.latency.map { Chart.Mark(value: Double($0.limit), label: threshold.demand) }
        }
        return Chart(title: title, lines: lines, axis: axis, allowsLogScale: true, limits: limits, places: places) {
            Int($0).timeText
        }
    }

    static func rateChart(_ title: String, _ lines: [Chart.Line], over axis: Chart.Axis) -> Chart {
        Chart(title: title, lines: lines, axis: axis) { Int(min($0, 1e18)).grouped + "/s" }
    }

    static func percentileLine(_ name: String, _ colour: String, _ times: Histogram) -> Chart.Line {
        let nines = times.count == 0 ? [] : (0...200).map { Double($0) / 50 }
        return Chart.Line(
            name: name, colour: colour, points: nines.map { ($0, Double(times.percentile(100 - .powerOfTen(2 - $0)))) })
    }

    func title(of figure: String, over domain: Domain) -> String {
        figure
            + (domain == .time ? " over time" : " against the asked rate" + (report.rounds == nil ? "" : " of rounds"))
    }

    func axis(of domain: Domain) -> Chart.Axis {
        guard domain == .rate else {
            return .linear(upTo: Double(times.count) / 1e6) { Int(($0 * 1e6).rounded()).timeText }
        }
        let highest = report.timelines.values.compactMap { report.levels(of: $0).map(\.rate).max() }.max() ?? 1
        return .linear(upTo: highest * 1.02) { ($0 == $0.rounded() ? Int($0).grouped : $0.rateText) + "/s" }
    }

    func latencyLine(_ name: String, _ colour: String, percent: Double, of timeline: Timeline, over domain: Domain)
        -> Chart.Line
    {
        func time(in slot: Timeline.Slot) -> Double? {
            slot.latency.count == 0 ? nil : Double(slot.latency.percentile(percent))
        }
        guard domain == .rate else { return line(name, colour, of: timeline) { slot, _ in time(in: slot) } }
        return Chart.Line(
            name: name, colour: colour, points: report.levels(of: timeline).map { ($0.rate, time(in: $0.slot)) })
    }

    /// A slot holds a whole number of requests, so counting them would draw an even rate as a saw. On a schedule of
    /// requests, the rate that was asked for is shared out instead. `share` is the timeline's part of it.
    func rateLine(
        _ name: String, _ colour: String, count: KeyPath<Timeline.Slot, Int>, of timeline: Timeline, share: Double
    )
        -> Chart.Line
    {
        let hasSteps = report.rounds != nil
        return line(name, colour, of: timeline) { slot, times in
            // A span may reach past the schedule's end.
            let rates = [times.middle, times.lowerBound].compactMap(report.askedRate)
            guard !hasSteps, let asked = rates.first(where: { $0 > 0 }) else {
                return Double(slot[keyPath: count]) * 1e6 / Double(times.count)
            }
            return slot.count == 0 ? nil : asked * share * Double(slot[keyPath: count]) / Double(slot.count)
        }
    }

    /// In requests a second. Nil for a closed loop.
    func askedLine(share: Double) -> Chart.Line? {
        guard report.askedRate(at: 0) != nil else { return nil }
        let steps = report.rounds?.steps.count
        let points = (0...400).map { index -> (x: Double, y: Double?) in
            let time = Int(Double(times.count - 1) * Double(index) / 400).clamped(to: 0...times.count - 1)
            return (
                Double(time) / 1e6,
                report.askedRate(at: times.lowerBound + time).map { $0 * share * Double(steps ?? 1) }
            )
        }
        return Chart.Line(
            name: "asked for" + (steps.map { ", at \($0.counting("request")) a round" } ?? ""), colour: "dashed",
            points: points)
    }

    private func line(
        _ name: String, _ colour: String, of timeline: Timeline, value: (Timeline.Slot, Range<Int>) -> Double?
    ) -> Chart.Line {
        let points = timeline.spans(within: times, least: leastSpan).map {
            (x: Double($1.middle - times.lowerBound) / 1e6, y: value($0, $1))
        }
        return Chart.Line(name: name, colour: colour, points: points)
    }
}

extension Threshold {
    var latency: (percent: Double, limit: Int)? {
        if case .latency(let percent, let limit) = rule { (percent, limit) } else { nil }
    }
}

extension Capacity {
    func mark(_ label: String) -> Chart.Mark? { all.rate.map { Chart.Mark(value: $0, label: "\(label) \(all.text)") } }
}
