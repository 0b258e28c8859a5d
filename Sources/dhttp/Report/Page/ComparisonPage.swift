/// `report --compare` as one page: its table, and the two results in the same charts.
struct ComparisonPage {
    private struct Side {
        let name: String
        let colour: String
        let assessment: Assessment
        let charts: ReportCharts

        init(_ name: String, colour: String, _ assessment: Assessment) {
            self.name = name
            self.colour = colour
            self.assessment = assessment
            charts = ReportCharts(assessment.report)
        }

        var report: LoadReport { assessment.report }
    }

    private let comparison: Comparison
    private let sides: [Side]
    private let thresholds: [Threshold]

    init(_ comparison: Comparison, before: Assessment, after: Assessment) {
        self.comparison = comparison
        sides = [Side("before", colour: "b", before), Side("after", colour: "a", after)]
        thresholds = after.thresholds.filter { $0.request == nil && $0.latency != nil }
    }

    var html: String {
        var parts = comparison.regressions.map { Page.paragraph("Worse: \($0).", as: "finding") }
        parts += comparison.differences.map { Page.paragraph($0, as: "warning") }
        parts += sides.flatMap { side in
            side.report.warnings.map { Page.paragraph("In the run \(side.name): \($0.shortened)", as: "warning") }
        }
        if sides.allSatisfy(\.report.rateRises) { parts.append(latency(over: .rate)) }
        let percentiles = sides.map { ReportCharts.percentileLine($0.name, $0.colour, $0.assessment.total.latency) }
        let successes = sides.map {
            $0.charts.rateLine($0.name, $0.colour, count: \.successes, of: $0.report.timeline, share: 1)
        }
        parts += [
            Page.table("Before and after", comparison.table) { $0 == Comparison.worse },
            ReportCharts.latencyChart(
                "Latency by percentile", percentiles, over: ReportCharts.percentileAxis, thresholds: thresholds
            ).html,
            latency(over: .time),
            ReportCharts.rateChart("Successes by intended start", successes, over: axis(of: .time)).html,
        ]
        return Page.document(
            title: ReportTables(sides[1].assessment).title,
            subtitle: "dhttp load, " + sides.map { "\($0.name): \($0.report.startText)" }.joined(separator: ", "), parts
        )
    }

    /// The percentile of the first threshold, or else p99.
    private func latency(over domain: ReportCharts.Domain) -> String {
        let percent = thresholds.first?.latency?.percent ?? 99
        let lines = sides.map {
            $0.charts.latencyLine($0.name, $0.colour, percent: percent, of: $0.report.timeline, over: domain)
        }
        return ReportCharts.latencyChart(
            sides[1].charts.title(of: percent.percentileText, over: domain), lines, over: axis(of: domain),
            thresholds: Array(thresholds.prefix(1)),
            places: domain == .rate ? sides.compactMap { $0.assessment.capacity?.mark("capacity \($0.name):") } : []
        ).html
    }

    private func axis(of domain: ReportCharts.Domain) -> Chart.Axis {
        let (before, after) = (sides[0].charts.axis(of: domain), sides[1].charts.axis(of: domain))
        return before.width > after.width ? before : after
    }
}
