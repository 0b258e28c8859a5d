import DirectHTTP
import DirectHTTPFoundation

/// A report as one page.
struct ReportPage {
    private static let colours = ["a", "b", "c", "d", "e", "f", "g", "h"]
    private static let maxCharts = 16

    private let assessment: Assessment
    private let tables: ReportTables
    private let charts: ReportCharts
    private let report: LoadReport
    /// Those that are not for one named request.
    private let thresholds: [Threshold]

    init(_ assessment: Assessment) {
        self.assessment = assessment
        report = assessment.report
        tables = ReportTables(assessment)
        charts = ReportCharts(report)
        thresholds = assessment.thresholds.filter { $0.request == nil }
    }

    var html: String {
        let timeline = report.timeline
        var parts = [assessment.headline.map { Page.paragraph($0, as: "headline") } ?? ""]
        parts += assessment.findings.map { Page.paragraph($0, as: "finding") }
        parts += [
            tables.overview.map { "<div><dt>\($0.name)</dt><dd>\($0.value.html)</dd></div>" }.joined().within("dl")
        ]
        parts += report.warnings.map { Page.paragraph($0.shortened, as: "warning") }
        if report.rateRises { parts += latencyCharts(over: .rate) }
        parts += [
            Page.table("Capacity", tables.capacity), Page.table("Thresholds", tables.thresholds) { !$0.isEmpty },
            Page.table("Breaking points", tables.breakingPoints),
            Page.table("Addresses", tables.addresses) { !$0.isEmpty },
            Page.table(report.rounds == nil ? "Requests" : "Steps", tables.requests), throughput(timeline, share: 1),
        ]
        parts += latencyCharts(over: .time)
        parts += [
            latencyByPercentile, Page.table("Latency and phases", tables.times),
            Page.table("Outcomes", tables.outcomes(of: tables.total)),
        ]
        if report.addresses.count > 1 { parts += assessment.addresses.map(section) }
        parts.append(Page.table("Generators", tables.generators))
        return Page.document(title: tables.title, subtitle: "dhttp load, \(report.startText)", parts)
    }

    /// The addresses overlaid, since thresholds judge each, and then all together.
    private func latencyCharts(over domain: ReportCharts.Domain) -> [String] {
        var judged = assessment.thresholds.filter { $0.latency != nil }
        let hasSeveral = report.timelines.count > 1
        if !hasSeveral { judged.removeAll { $0.request == nil } }
        var overlays = judged.prefix(Self.maxCharts).map { threshold in
            overlay(
                threshold.figure, percent: threshold.latency?.percent ?? 99,
                of: report.breakdown(of: threshold.request)?.timelines ?? [:], over: domain, thresholds: [threshold])
        }
        if hasSeveral, !judged.contains(where: { $0.request == nil }) {
            overlays.append(overlay("p99", percent: 99, of: report.timelines, over: domain, thresholds: []))
        }
        return overlays + (hasSeveral && domain == .rate ? [] : [percentiles(of: report.timeline, over: domain)])
    }

    /// Those with something wrong are the first to get a colour.
    private func overlay(
        _ figure: String, percent: Double, of timelines: [String: Timeline], over domain: ReportCharts.Domain,
        thresholds: [Threshold]
    ) -> String {
        guard !timelines.isEmpty else { return "" }
        var names = report.timelines.keys.sorted()
        if names.count > Self.colours.count { names = (names.filter(isWrong) + names).unique }
        let lines = names.enumerated().compactMap { index, address in
            let hasColour = index < Self.colours.count && !address.isEmpty
            let name =
                hasColour
                ? address.shortened : index == names.count - 1 || names.count <= Self.colours.count ? "others" : ""
            return timelines[address].map {
                charts.latencyLine(
                    name, hasColour ? Self.colours[index] : "faint", percent: percent, of: $0, over: domain)
            }
        }
        return chart(figure + (names.count > 1 ? " by address" : ""), lines, over: domain, thresholds: thresholds)
    }

    private func percentiles(of timeline: Timeline, over domain: ReportCharts.Domain) -> String {
        let percents = ([50, 99] + thresholds.compactMap(\.latency?.percent)).unique.filter { $0 < 100 }
        let lines = zip(percents, Self.colours).map {
            charts.latencyLine($0.percentileText, $1, percent: $0, of: timeline, over: domain)
        }
        let highest = charts.latencyLine("max", "faint", percent: 100, of: timeline, over: domain)
        return chart("Latency", lines + [highest], over: domain, thresholds: thresholds)
    }

    private func chart(
        _ figure: String, _ lines: [Chart.Line], over domain: ReportCharts.Domain, thresholds: [Threshold]
    )
        -> String
    {
        let capacity = domain == .rate ? assessment.capacity?.mark("capacity") : nil
        return ReportCharts.latencyChart(
            charts.title(of: figure, over: domain), lines, over: charts.axis(of: domain), thresholds: thresholds,
            places: [capacity].compactMap(\.self)
        ).html
    }

    private func throughput(_ timeline: Timeline, share: Double) -> String {
        let lines = [
            charts.askedLine(share: share),
            charts.rateLine("successes", "a", count: \.successes, of: timeline, share: share),
            charts.rateLine("failures", "bad", count: \.failures, of: timeline, share: share),
        ]
        return ReportCharts.rateChart(
            "Requests by intended start", lines.compactMap(\.self), over: charts.axis(of: .time)
        )
        .html
    }

    private var latencyByPercentile: String {
        let total = tables.total
        let lines =
            report.isOpenLoop
            ? [("with start lag", "a", total.latency), ("without lag", "b", total.serviceTime)]
            : [("whole request", "a", total.latency)]
        return ReportCharts.latencyChart(
            "Latency by percentile", lines.map(ReportCharts.percentileLine), over: ReportCharts.percentileAxis,
            thresholds: thresholds
        ).html
    }

    private func isWrong(_ address: String) -> Bool {
        report.addresses[address].map { assessment.isFailing($0) || assessment.slowness(of: $0) != nil } ?? false
    }

    /// It starts open if something is wrong there.
    private func section(for address: String, _ tally: Tally) -> String {
        let drawn = report.timelines[address].map {
            throughput($0, share: report.share(ofAddress: address)) + percentiles(of: $0, over: .time)
        }
        return "<details\(isWrong(address) ? " open" : "")>" + address.shortened.html.within("summary")
            + Page.table("Outcomes", tables.outcomes(of: tally)) + (drawn ?? "") + "</details>"
    }
}

extension LoadReport {
    var startText: String { Date(timeIntervalSince1970: Double(startedAt / 1_000_000)).formatted(.iso8601) }
}
