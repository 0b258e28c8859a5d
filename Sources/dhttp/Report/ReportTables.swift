/// What the terminal and the page both say of a report. The first row of a table is its heading.
struct ReportTables {
    typealias Table = [[String]]

    let assessment: Assessment
    var report: LoadReport { assessment.report }
    var total: Tally { assessment.total }

    init(_ assessment: Assessment) { self.assessment = assessment }

    var title: String {
        guard let first = report.runs.first else { return "" }
        let hasOthers = report.runs.contains { $0.urlCount > 1 || $0.target != first.target }
        return first.target.shortened
            + (hasOthers ? (first.rounds == nil ? " and other URLs" : " and further steps") : "")
    }

    var overview: [(name: String, value: String)] {
        func flow(_ bytes: KeyPath<Tally, Int>) -> String {
            Int(min(1e18, report.totalRate(of: bytes))).bytesText + "/s"
        }
        let asked = report.isOpenLoop ? " of \(report.meanAskedRate.rateText)/s asked for" : ""
        let successes = total.successLatency
        let latency = ["p50": 50.0, "p99": 99].sorted(by: <).map { "\($0) \(successes.percentile($1).timeText)" }
        let cpuTime = report.runs.reduce(0) { $0 + $1.cpuTime }
        let sent = report.scheduled - total.unsent
        let ending =
            report.runs.contains(where: \.wasInterrupted)
            ? ", interrupted" : assessment.stops.isEmpty ? "" : ", stopped"
        let opened = total.connections.sorted { $0.key < $1.key }.map { "\($1.grouped) \($0.shortened)" }
        let rounds = report.rounds.map { rounds in
            let cut = rounds.scheduled - rounds.completed - rounds.failed
            return [
                (name: "Completed rounds", value: (report.roundRate ?? 0).rateText + "/s" + asked),
                (
                    "Rounds",
                    "\(rounds.completed.grouped) completed, \(rounds.failed.grouped) failed"
                        + (cut > 0 ? ", \(cut.grouped) cut short" : "")
                ),
            ]
        }
        let figures: [(name: String, value: String)] = [
            ("Successes", "\(report.totalRate(of: \.successes).rateText)/s" + (rounds == nil ? asked : "")),
            (
                "Success latency",
                successes.count == 0 || successes.count < total.successes ? "-" : latency.joined(separator: ", ")
            ),
            ("Requests", "\(report.scheduled.grouped) in \((report.endedAt - report.startedAt).timeText)\(ending)"),
            ("Failed", "\(total.failures.grouped) (\(total.errorRate.percentText))"),
            ("Generator CPU", sent == 0 ? "-" : (cpuTime / sent).timeText + " a request"),
            ("Traffic", "\(flow(\.bytesReceived)) in, \(flow(\.bytesSent)) out"),
            (
                "New connections",
                opened.isEmpty
                    ? "none" : opened.joined(separator: ", ") + " (\(total.resumedConnections.grouped) resumed)"
            ),
        ]
        return (rounds ?? []) + figures
    }

    /// Empty for one address, of which the headline says all.
    var capacity: Table {
        guard let capacity = assessment.capacity, capacity.addresses.count > 1 else { return [] }
        let rows = capacity.addresses.sorted { $0.key < $1.key } + [("all", capacity.all)]
        return [["ADDRESS", "CAPACITY", "LIMITED BY"]] + rows.map { [$0.shortened, $1.text, $1.limitedBy ?? "-"] }
    }

    var thresholds: Table {
        [["THRESHOLD", "VERDICT", "MEASURED", ""]]
            + assessment.verdicts.map {
                [
                    $0.threshold, $0.isMet ? "met" : "BROKEN", $0.measured,
                    $0.addresses.joined(separator: ", ").shortened,
                ]
            }
    }

    var breakingPoints: Table {
        [["ADDRESS", "FIRST BROKE", "AFTER", "ITS RATE", "TOTAL RATE"]]
            + assessment.breakingPoints.map {
                [
                    $0.address.shortened, $0.threshold, $0.time.timeText, $0.addressRate.rateText + "/s",
                    $0.totalRate.rateText + "/s",
                ]
            }
    }

    var addresses: Table {
        [["ADDRESS"] + Self.figureNames + [""]]
            + assessment.addresses.map { address, tally in
                let note = assessment.isFailing(tally) ? "failing" : assessment.slowness(of: tally) == nil ? "" : "slow"
                return [address.shortened]
                    + figures(of: tally, failures: tally.failures - tally.localErrors) + [
                        note
                    ]
            }
    }

    /// Empty if there is only one. Steps keep their order, and other requests come by their failures.
    var requests: Table {
        let steps = report.rounds?.steps ?? []
        func place(_ name: String) -> Int { steps.firstIndex(of: name) ?? steps.count }
        let rows = report.requests.sorted {
            (place($0.key), $1.value.failures, $0.key) < (place($1.key), $0.value.failures, $1.key)
        }.map {
            name, tally in
            [name.shortened] + figures(of: tally, failures: tally.failures)
        }
        return rows.count > 1 ? [[steps.isEmpty ? "REQUEST" : "STEP"] + Self.figureNames] + rows : []
    }

    var times: Table {
        // In a closed loop the intended start is the actual one.
        let hasLag =
            report.isOpenLoop || report.runs.contains { $0.streams > 1 && report.phases.lag.percentile(99) > 1000 }
        let isMixed = total.otherLatency.count > 0 && total.timesSuccessesApart
        let latencies =
            (isMixed ? [("successes", total.successLatency), ("failures", total.otherLatency)] : [])
            + (hasLag
                ? [("with start lag", total.latency), ("without lag", total.serviceTime)]
                : [("whole request", total.latency)])
        let phases = report.phases.named.dropFirst(hasLag ? 0 : 1).map { ("- " + $0.name, $0.times) }
        return [["LATENCY"] + total.latency.figures.dropFirst().map(\.0)]
            + (latencies + phases).filter { $1.count > 0 }.map { [$0] + $1.figures.dropFirst().map(\.1.timeText) }
    }

    func outcomes(of tally: Tally) -> Table {
        var rows = tally.statuses.sorted { $0.key < $1.key }.map { status, count in
            (
                "status \(status)", count,
                tally.wrongStatuses[status].map { $0 == count ? "failed" : "\($0.grouped) failed" } ?? ""
            )
        }
        rows.append(("- wrong body", tally.missingTexts, "failed"))
        rows += (tally.failedCaptures ?? [:]).sorted(by: <).map { ("- failed capture", $1, $0) }
        rows += tally.errors.sorted { $0.key < $1.key }.map { kind, errors in
            ((Tally.localKinds.contains(kind) ? "local: " : "error: ") + kind, errors.count, errors.example)
        }
        rows += [
            ("unsent", tally.unsent, "found no free \(report.callerNoun) in time"),
            ("interrupted", tally.interrupted, "were under way at the signal"),
        ]
        return [["OUTCOME", "COUNT", "SHARE", ""]]
            + rows.filter { $0.1 > 0 }.map { name, count, note in
                [name.shortened, count.grouped, (Double(count) / Double(tally.outcomes)).percentText, note.shortened]
            }
    }

    var generators: Table {
        [["GENERATOR", "LOAD", "CPU"]]
            + report.runs.map { run in
                [
                    run.machine.shortened, run.loadText,
                    "\((run.cpuShare * 100).fixed(0))% of \(run.cores.counting("core"))",
                ]
            }
    }

    private static let figureNames = ["REQUESTS", "OK/S", "FAILED", "p50", "p99", "max"]

    private func figures(of tally: Tally, failures: Int) -> [String] {
        [tally.outcomes.grouped, report.rate(of: \.successes, in: tally).rateText, failures.grouped]
            + [50, 99, 100].map { tally.serviceTime.count == 0 ? "-" : tally.latency(atPercentile: $0).timeText }
    }
}

extension ReportTables {
    /// For the terminal.
    var text: String {
        let tables = [
            capacity, thresholds, breakingPoints, addresses, requests, outcomes(of: total), times, distribution,
            generators,
        ]
        let findings = assessment.findings.map { $0.wrapped(after: "! ") }.joined()
        let parts =
            [title.wrapped(), assessment.headline?.wrapped() ?? "", findings, Columns.list(overview)]
            + tables.filter { $0.count > 1 }.map { Columns.text($0) }
        return parts.filter { !$0.isEmpty }.joined(separator: "\n")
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
        return [["LATENCY BELOW", "COUNT", ""]]
            + zip(bounds, counts).map { bound, count in
                [bound.timeText, count.grouped, String(repeating: "#", count: (count * 40 + tallest - 1) / tallest)]
            }
    }
}

extension LoadReport.Run {
    var loadText: String {
        let rates = stages.map { $0.from.rateText + ($0.from == $0.to ? "" : ".." + $0.to.rateText) }
        return "-c \(connections) -m \(streams) -t \(threads)"
            + (rates.isEmpty ? "" : " at \(rates.joined(separator: ", ").shortened)/s")
    }
}
