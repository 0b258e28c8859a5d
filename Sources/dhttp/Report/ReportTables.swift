/// What the terminal and the page both say of a report. The first row of a table is its heading.
struct ReportTables {
    typealias Table = [[String]]

    let report: LoadReport
    let total: Tally

    init(_ report: LoadReport) { (self.report, total) = (report, report.total) }

    var title: String {
        guard let first = report.runs.first else { return "" }
        let hasOthers = report.runs.contains { $0.urlCount > 1 || $0.target != first.target }
        return first.target.shortened + (hasOthers ? " and other URLs" : "")
    }

    /// In a closed loop the intended start is the actual one.
    var isOpenLoop: Bool { report.runs.contains { $0.rate != nil } }

    var overview: [(name: String, value: String)] {
        func flow(_ bytes: Int) -> String { Int(min(1e18, Double(bytes) / report.seconds)).bytesText + "/s" }
        let asked = report.runs.compactMap(\.rate).reduce(0, +)
        let cpuTime = report.runs.reduce(0) { $0 + $1.cpuTime }
        let sent = report.scheduled - total.unsent
        let ending = report.runs.contains(where: \.wasInterrupted) ? ", interrupted" : ""
        let opened = total.connections.sorted { $0.key < $1.key }.map { "\($1.grouped) \($0.shortened)" }
        return [
            ("Requests", "\(report.scheduled.grouped) in \((report.endedAt - report.startedAt).timeText)\(ending)"),
            (
                "Throughput",
                "\((Double(total.responses) / report.seconds).rateText) responses/s"
                    + (isOpenLoop ? " of \(asked.rateText) asked for" : "")
            ),
            ("Failed", "\(total.failures.grouped) (\(total.errorRate.percentText))"),
            ("Generator CPU", sent == 0 ? "-" : (cpuTime / sent).timeText + " a request"),
            ("Traffic", "\(flow(total.bytesReceived)) in, \(flow(total.bytesSent)) out"),
            (
                "New connections",
                opened.isEmpty
                    ? "none" : opened.joined(separator: ", ") + " (\(total.resumedConnections.grouped) resumed)"
            ),
        ]
    }

    var times: Table {
        let latencies =
            isOpenLoop || report.runs.contains { $0.streams > 1 && report.phases.lag.percentile(99) > 1000 }
            ? [("from intended", total.latency), ("from actual", total.serviceTime)]
            : [("whole request", total.latency)]
        let phases = report.phases.named.dropFirst(latencies.count == 1 ? 1 : 0).map { ("- " + $0.name, $0.times) }
        return [["LATENCY"] + total.latency.figures.dropFirst().map(\.0)]
            + (latencies + phases).filter { $1.count > 0 }.map { [$0] + $1.figures.dropFirst().map(\.1.timeText) }
    }

    var outcomes: Table {
        var rows = total.statuses.sorted { $0.key < $1.key }.map { ("status \($0)", $1, "") }
        rows += total.errors.sorted { $0.key < $1.key }.map { kind, errors in
            ((Tally.localKinds.contains(kind) ? "local: " : "error: ") + kind, errors.count, errors.example)
        }
        rows += [
            ("unsent", total.unsent, "found no free connection in time"),
            ("interrupted", total.interrupted, "were under way at the signal"),
        ]
        return [["OUTCOME", "COUNT", "SHARE", ""]]
            + rows.filter { $0.1 > 0 }.map { name, count, note in
                [name.shortened, count.grouped, (Double(count) / Double(report.scheduled)).percentText, note.shortened]
            }
    }

    /// Times are from the actual start, so that they are the address's own doing.
    var addresses: Table {
        let measured = report.addresses.values.map(\.serviceTime).filter { $0.count > 0 }
        let usual = [50.0, 90, 99].map { percent in
            (percent, measured.map { $0.percentile(percent) }.sorted().dropFirst(max(0, measured.count - 1) / 2).first)
        }
        let rows = report.addresses.sorted { $0.key < $1.key }.map { address, tally in
            let times = tally.serviceTime
            let failures = tally.badStatuses + tally.errorCount - tally.localErrors
            // A tail of fewer than ten samples is chance.
            let isSlow = usual.prefix(times.count < 100 ? 1 : times.count < 1000 ? 2 : 3).contains { percent, time in
                times.percentile(percent) > 2 * (time ?? 0) + 1000
            }
            let notes = [
                isSlow ? "slow" : nil, failures * 100 > tally.outcomes ? "failing" : nil,
                tally.unsent > 0 ? "\(tally.unsent.grouped) unsent" : nil,
            ]
            return [
                address.shortened, tally.outcomes.grouped, (Double(tally.responses) / report.seconds).rateText,
                failures.grouped,
            ]
                + [50, 90, 99, 100].map { times.count == 0 ? "-" : times.percentile($0).timeText }
                + [notes.compactMap(\.self).joined(separator: ", ")]
        }
        return [["ADDRESS", "REQUESTS", "PER SECOND", "FAILED", "p50", "p90", "p99", "max", ""]] + rows
    }

    var generators: Table {
        [["GENERATOR", "LOAD", "CPU"]]
            + report.runs.map { run in
                [
                    run.machine.shortened,
                    "-c \(run.connections) -m \(run.streams) --threads \(run.threads)"
                        + (run.rate.map { " at \($0.rateText)/s" } ?? ""),
                    "\((run.cpuShare * 100).fixed(0))% of \(run.cores.counting("core"))",

                ]
            }
    }
}

extension ReportTables {
    /// For the terminal.
    var text: String {
        let tables = [times, distribution, outcomes, addresses, generators].filter { $0.count > 1 }
        return title.printable + "\n\n"
            + ([overview.map { [$0.name, $0.value] }] + tables).map(Columns.text).joined(separator: "\n")
    }

    /// Bars over about ten ranges, each a fixed multiple of the last.
    private var distribution: Table {
        let buckets = total.latency.buckets
        guard let last = buckets.last, let first = buckets.first else { return [] }
        let ladder = sequence(first: 1) { $0 > Histogram.largestValue ? nil : $0 * 10 }
        let steps = last.value / max(1, first.value) < 30 ? [10, 15, 20, 30, 50, 70] : [10, 20, 50]
        var bounds = ladder.flatMap { power in steps.map { power * $0 } }.filter { $0 > first.value }
        bounds = Array(bounds.prefix(bounds.count { $0 <= last.value } + 1))
        let counts = zip([0] + bounds, bounds).map { low, high in
            buckets.reduce(0) { $0 + ((low..<high).contains($1.value) ? $1.count : 0) }
        }
        let tallest = counts.max() ?? 1
        return [["BELOW", "COUNT", ""]]
            + zip(bounds, counts).map { bound, count in
                [bound.timeText, count.grouped, String(repeating: "#", count: (count * 40 + tallest - 1) / tallest)]
            }
    }
}
