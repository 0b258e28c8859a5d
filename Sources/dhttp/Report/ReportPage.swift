import DirectHTTPFoundation
import Glibc

/// A report as one HTML page that has no script and loads nothing.
struct ReportPage {
    private let tables: ReportTables
    private let report: LoadReport

    init(_ assessment: Assessment) {
        report = assessment.report
        tables = ReportTables(assessment)
    }

    var html: String {
        let began = Date(timeIntervalSince1970: Double(report.startedAt / 1_000_000)).formatted(.iso8601)
        let timeline = report.timeline
        var parts = tables.assessment.findings.map { "<p class='finding'>\($0.html)</p>" }
        parts += [
            tables.overview.map { "<div><dt>\($0.name)</dt><dd>\($0.value.html)</dd></div>" }.joined().within("dl")
        ]
        parts += report.warnings.map { "<p class='warning'>\($0.shortened.html)</p>" }
        parts += [
            table("Thresholds", tables.thresholds, marksNotes: true), table("Breaking points", tables.breakingPoints),
            table("Addresses", tables.addresses, marksNotes: true), table("Requests", tables.requests),
            throughput(timeline, share: 1).html, latencyOverTime(timeline).html, latencyByPercentile.html,
            table("Latency and phases", tables.times), table("Outcomes", tables.outcomes(of: tables.total)),
        ]
        if report.addresses.count > 1 { parts += tables.assessment.addresses.map(section) }
        parts.append(table("Generators", tables.generators))
        return """
            <!DOCTYPE html>
            <html lang='en'><head><meta charset='utf-8'>
            <meta name='viewport' content='width=device-width, initial-scale=1'>
            <meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'">
            <title>dhttp load: \(tables.title.html)</title>
            <style>\(Self.style)</style></head>
            <body><h1>\(tables.title.html)</h1><p class='legend'>dhttp load, \(began.html)</p>
            \(parts.joined(separator: "\n"))
            </body></html>

            """
    }

    private func table(_ title: String, _ rows: ReportTables.Table, marksNotes: Bool = false) -> String {
        guard rows.count > 1 else { return "" }
        let body = rows.dropFirst().map { row in
            let cells = zip(row, rows[0]).map { $1.isEmpty ? "<td class='note'>\($0.html)</td>" : $0.html.within("td") }
            return "<tr\(marksNotes && row.last != "" ? " class='marked'" : "")>\(cells.joined())</tr>\n"
        }
        let heading = rows[0].map { $0.lowercased().html.within("th") }.joined().within("tr")
        return (title.within("h2") + (heading + body.joined()).within("table")).within("section")
    }

    /// Each nine of the percentile gets the same width.
    private var latencyByPercentile: Chart {
        func line(_ name: String, _ colour: String, _ times: Histogram) -> Chart.Line {
            let nines = times.count == 0 ? [] : (0...200).map { Double($0) / 50 }
            return Chart.Line(
                name: name, colour: colour, points: nines.map { ($0, Double(times.percentile(100 - pow(10, 2 - $0)))) })
        }
        let total = tables.total
        return Chart(
            title: "Latency by percentile",
            lines: report.isOpenLoop
                ? [line("from intended start", "a", total.latency), line("from actual start", "b", total.serviceTime)]
                : [line("whole request", "a", total.latency)],
            width: 4, marks: [(0, "0"), (log10(2), "p50"), (1, "p90"), (2, "p99"), (3, "p99.9"), (4, "p99.99")]
        ) { Int($0).timeText }
    }

    /// It starts open if something is wrong there.
    private func section(for address: String, _ tally: Tally) -> String {
        let assessment = tables.assessment
        let isWrong = assessment.isFailing(tally) || assessment.slowness(of: tally) != nil
        let charts = report.timelines[address].map {
            throughput($0, share: assessment.share(of: tally)).html + latencyOverTime($0).html
        }
        return "<details\(isWrong ? " open" : "")>" + address.shortened.html.within("summary")
            + table("Outcomes", tables.outcomes(of: tally)) + (charts ?? "") + "</details>"
    }

    /// A slot holds a whole number of requests, so counting them would draw an even rate as a saw. On a schedule, the
    /// rate that was asked for is shared out instead.
    private func throughput(_ timeline: Timeline, share: Double) -> Chart {
        func rate(_ count: KeyPath<Timeline.Slot, Int>) -> (Timeline.Slot, Range<Int>) -> Double? {
            { slot, times in
                guard let asked = report.askedRate(at: times.lowerBound + times.count / 2), asked > 0 else {
                    return Double(slot[keyPath: count]) * 1e6 / Double(times.count)
                }
                return slot.count == 0 ? nil : asked * share * Double(slot[keyPath: count]) / Double(slot.count)
            }
        }
        return overTime(
            timeline, "Requests by intended start", label: { Int(min($0, 1e18)).grouped + "/s" },
            [("successes", "a", rate(\.successes)), ("failures", "bad", rate(\.failures))])
    }

    private func latencyOverTime(_ timeline: Timeline) -> Chart {
        func time(_ percent: Double) -> (Timeline.Slot, Range<Int>) -> Double? {
            { slot, _ in slot.latency.count == 0 ? nil : Double(slot.latency.percentile(percent)) }
        }
        return overTime(
            timeline, "Latency by intended start", label: { Int($0).timeText },
            [("p50", "a", time(50)), ("p99", "b", time(99)), ("max", "faint", time(100))])
    }

    private func overTime(
        _ timeline: Timeline, _ title: String, label: @escaping (Double) -> String,
        _ lines: [(name: String, colour: String, value: (Timeline.Slot, Range<Int>) -> Double?)]
    ) -> Chart {
        let began = report.startedAt
        let times = began..<max(began + 1, tables.total.sendingEnd)
        let seconds = Double(times.count) / 1e6
        // Wide enough for a few requests to each address, or the lines would show whose turn it was.
        let spanCount = tables.total.outcomes / max(1, report.addresses.count) / 4
        let spans = timeline.spans(within: times, least: times.count / max(1, spanCount))
        return Chart(
            title: title,
            lines: lines.map { name, colour, value in
                Chart.Line(
                    name: name, colour: colour,
                    points: spans.map { (Double($1.lowerBound + $1.count / 2 - began) / 1e6, value($0, $1)) })
            }, width: seconds,
            marks: Chart.ticks(upTo: seconds).filter { $0 <= seconds }.map {
                ($0, $0 == 0 ? "0" : Int(($0 * 1e6).rounded()).timeText)
            },
            label: label)
    }

    private static let style = """
        :root { color-scheme: light dark; --rule: #8884; --tint: #e6900024; }
        body { font: 15px/1.45 system-ui, sans-serif; max-width: 960px; margin: 2rem auto; padding: 0 1rem; }
        h1 { font-size: 1.4rem; margin: 0; overflow-wrap: anywhere; }
        h2 { font-size: 1.05rem; margin: 2rem 0 .3rem; }
        dl { display: flex; flex-wrap: wrap; gap: .8rem 2.5rem; margin: 1.5rem 0; }
        dt, th, .legend { opacity: .75; font-size: .85rem; font-weight: normal; }
        dd { margin: 0; font-weight: 600; }
        section { overflow-x: auto; }
        table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
        th, td { text-align: right; padding: .3rem .6rem; border-bottom: 1px solid var(--rule); white-space: nowrap; }
        th:first-child, td:first-child, .note { text-align: left; }
        .note { white-space: normal; }
        .marked, .warning { background: var(--tint); }
        .warning { padding: .5rem .8rem; border-left: 3px solid #e69000; }
        .finding { padding: .5rem .8rem; margin: .5rem 0; border-left: 3px solid #d43d51; background: #d43d5118; }
        .finding, summary { overflow-wrap: anywhere; }
        details { border-top: 1px solid var(--rule); margin-top: 1.5rem; padding-top: .5rem; }
        summary { font-weight: 600; font-size: 1.15rem; cursor: pointer; }
        .legend { margin: 0; }
        .legend span { margin-right: 1.2rem; }
        .legend i { display: inline-block; width: 1rem; margin: 0 .4rem .25rem 0; border-top: 3px solid; }
        svg { min-width: 640px; }
        svg text { font-size: 12px; fill: currentColor; opacity: .75; }
        .grid { stroke: var(--rule); }
        .line { fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
        .a { color: #2878d0; } .b { color: #e69000; } .bad { color: #d43d51; } .faint { color: #999; }
        """
}

extension String {
    fileprivate func within(_ tag: String) -> String { "<\(tag)>\(self)</\(tag)>" }
}
