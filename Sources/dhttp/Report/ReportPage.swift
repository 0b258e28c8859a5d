import FoundationEssentials
import Glibc

/// A report as one HTML page that has no script and loads nothing.
struct ReportPage {
    private let tables: ReportTables
    private let report: LoadReport

    init(_ report: LoadReport) { (self.report, tables) = (report, ReportTables(report)) }

    var html: String {
        let began = Date(timeIntervalSince1970: Double(report.startedAt / 1_000_000)).formatted(.iso8601)
        let parts = [
            tables.overview.map { "<div><dt>\($0.name)</dt><dd>\($0.value.html)</dd></div>" }.joined().within("dl"),
            report.warnings.map { "<p class='warning'>\($0.shortened.html)</p>" }.joined(),
            table("Addresses", tables.addresses, marksNotes: true), latencyByPercentile.html, throughput.html,
            latencyOverTime.html, table("Latency and phases", tables.times), table("Outcomes", tables.outcomes),
            table("Generators", tables.generators),
        ]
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
            lines: tables.isOpenLoop
                ? [line("from intended start", "a", total.latency), line("from actual start", "b", total.serviceTime)]
                : [line("whole request", "a", total.latency)],
            width: 4, marks: [(0, "0"), (log10(2), "p50"), (1, "p90"), (2, "p99"), (3, "p99.9"), (4, "p99.99")]
        ) { Int($0).timeText }
    }

    private var throughput: Chart {
        overTime(
            "Throughput over time", label: { Int(min($0, 1e18)).grouped + "/s" },
            [("responses", "a", { Double($0.responses) / $1 }), ("failures", "bad", { Double($0.failures) / $1 })])
    }

    private var latencyOverTime: Chart {
        func time(_ percent: Double) -> (Timeline.Slot, Double) -> Double? {
            { slot, _ in slot.latency.count == 0 ? nil : Double(slot.latency.percentile(percent)) }
        }
        return overTime(
            "Latency over time", label: { Int($0).timeText },
            [("p50", "a", time(50)), ("p99", "b", time(99)), ("max", "faint", time(100))])
    }

    private func overTime(
        _ title: String, label: @escaping (Double) -> String,
        _ lines: [(name: String, colour: String, value: (Timeline.Slot, _ seconds: Double) -> Double?)]
    ) -> Chart {
        let timeline = report.timeline
        let began = report.startedAt
        let ended = report.endedAt
        var spans: [(slot: Timeline.Slot, from: Int, to: Int)] = []
        for (index, slot) in timeline.slots.enumerated() {
            let start = timeline.start + index * timeline.width
            let from = max(start, began)
            let to = min(start + timeline.width, ended)
            guard from < to else { continue }
            // The run covers only part of its first and last slots, and a sliver's rate is noise.
            if let last = spans.last, min(last.to - last.from, to - from) < timeline.width / 2 {
                spans[spans.count - 1].slot.add(slot)
                spans[spans.count - 1].to = to
            } else {
                spans.append((slot, from, to))
            }
        }
        return Chart(
            title: title,
            lines: lines.map { name, colour, value in
                Chart.Line(
                    name: name, colour: colour,
                    points: spans.map { (Double(($1 + $2) / 2 - began) / 1e6, value($0, Double($2 - $1) / 1e6)) })
            }, width: report.seconds,
            marks: Chart.ticks(upTo: report.seconds).filter { $0 <= report.seconds }.map {
                ($0, $0 == 0 ? "0" : Int(($0 * 1e6).rounded()).timeText)
            }, label: label)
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
