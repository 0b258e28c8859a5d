/// `report --compare`: the figures of two results, in all and for each address and request that both have.
struct Comparison: Encodable {
    struct Row: Encodable {
        let subject: String
        let figure: String
        let before: Double
        let after: Double
        /// False if there are too few samples to tell a change from chance.
        let isJudged: Bool
        let isRegression: Bool
        fileprivate var texts: [String] = []
        /// Set for a sum that is better, but over other addresses or requests than before.
        fileprivate var isUnlike = false

        private enum CodingKeys: CodingKey {
            case subject, figure, before, after, isJudged, isRegression
        }
    }

    private enum CodingKeys: CodingKey {
        case differences, rows
    }

    static let worse = "WORSE"

    /// Below these, a change is within what two runs of the same thing differ by.
    private static let leastTimeChange = 1000.0
    private static let leastErrorRateChange = 0.001
    /// The rate of a shorter run is mostly that of connecting.
    private static let leastSeconds = 1.0

    /// What only one of the two has, in sentences.
    private(set) var differences: [String] = []
    private(set) var rows: [Row] = []
    private let tolerance: Double?
    private var hasOtherParts = false

    /// Without a `tolerance`, nothing is a regression. Two ramps get their capacities by the same `thresholds`.
    init(before: LoadReport, after: LoadReport, tolerance: Double?, thresholds: [Threshold] = []) {
        self.tolerance = tolerance
        var pairs: [(String, Tally, Tally)] = []
        for (kind, part) in [("Addresses", \LoadReport.addresses), ("Requests", \.requests)] {
            let (old, new) = (
                before[keyPath: part].filter { $1.outcomes > 0 }, after[keyPath: part].filter { $1.outcomes > 0 }
            )
            for (side, own, other) in [("before", old, new), ("after", new, old)] {
                let names = own.keys.filter { other[$0] == nil }.sorted().joined(separator: ", ")
                if !names.isEmpty { differences.append("\(kind) only \(side): \(names.shortened).") }
            }
            guard max(old.count, new.count) > 1 else { continue }
            pairs += new.sorted { $0.key < $1.key }.compactMap { name, tally in old[name].map { (name, $0, tally) } }
        }
        hasOtherParts = !differences.isEmpty
        let loads = [before, after].map { $0.runs.map(\.loadText).sorted().joined(separator: " and ").shortened }
        if loads[0] != loads[1] { differences.append("The load was \(loads[0]) before, and \(loads[1]) after.") }

        if let old = Capacity(of: before, by: thresholds)?.all, let new = Capacity(of: after, by: thresholds)?.all {
            let (oldRate, newRate) = (old.rate ?? 0, new.rate ?? 0)
            // A ramp that broke nothing may only have ended sooner.
            let isLower = new.limitedBy != nil && tolerance.map { newRate < oldRate * (1 - $0) } == true
            rows.append(
                Row(
                    subject: "all", figure: "capacity", before: oldRate, after: newRate, isJudged: true,
                    isRegression: isLower, texts: [old.text, new.text]))
        }
        let rates = [before, after].map { $0.totalRate(of: \.successes) }
        let isJudged = max(before.seconds, after.seconds) >= Self.leastSeconds
        rows.append(
            Row(
                subject: "all", figure: "successes/s", before: rates[0], after: rates[1], isJudged: isJudged,
                isRegression: isJudged && tolerance.map { rates[1] < rates[0] * (1 - $0) } == true,
                texts: rates.map(\.rateText), isUnlike: hasOtherParts && rates[1] > rates[0]))
        addRows(for: "all", before.total, after.total, areAlike: !hasOtherParts)
        for (subject, old, new) in pairs { addRows(for: subject, old, new, areAlike: true) }
    }

    private mutating func addRows(for subject: String, _ old: Tally, _ new: Tally, areAlike: Bool) {
        func add(_ figure: String, _ values: [Double], least: Double, isJudged: Bool, text: (Double) -> String) {
            let (before, after) = (values[0], values[1])
            let isWorse = tolerance.map { after > before * (1 + $0) && after - before > least } == true
            rows.append(
                Row(
                    subject: subject, figure: figure, before: before, after: after, isJudged: isJudged,
                    isRegression: isJudged && isWorse, texts: values.map(text), isUnlike: !areAlike && after < before))
        }
        add(
            "error rate", [old.errorRate, new.errorRate], least: Self.leastErrorRateChange, isJudged: true,
            text: \.percentText)
        let areToldApart = [old, new].allSatisfy { $0.timesSuccessesApart }
        let times = [old, new].map { areToldApart ? $0.successLatency : $0.latency }
        for percent in [50.0, 99] where times.allSatisfy({ $0.count > 0 }) {
            add(
                "p\(Int(percent))", times.map { Double($0.percentile(percent)) }, least: Self.leastTimeChange,
                isJudged: times.allSatisfy { $0.hasEnoughSamples(forPercentile: percent) }
            ) { Int($0).timeText }
        }
    }

    var text: String {
        differences.map { $0.wrapped(after: "! ") }.joined() + (differences.isEmpty ? "" : "\n") + Columns.text(table)
    }

    var table: ReportTables.Table {
        [["SUBJECT", "FIGURE", "BEFORE", "AFTER", "CHANGE", ""]]
            + rows.map { row in
                let change = row.before > 0 && !row.isUnlike ? row.after / row.before - 1 : nil
                return [row.subject.shortened, row.figure] + row.texts
                    + [
                        change.map { ($0 < 0 ? "-" : "+") + (abs($0) * 100).fixed(0) + "%" } ?? "-",
                        row.isRegression
                            ? Self.worse : row.isUnlike ? "not comparable" : row.isJudged ? "" : "too few samples",
                    ]
            }
    }

    var regressions: [String] {
        rows.filter(\.isRegression).map {
            "\($0.figure) of \($0.subject.shortened) from \($0.texts[0]) to \($0.texts[1])"
        }
    }

    func check() throws(Failure) {
        guard regressions.isEmpty else {
            throw Failure(
                exitCode: Threshold.exitCode,
                "Worse than --max-regression allows: \(regressions.joined(separator: "; ").shortened).")
        }
        guard tolerance == nil || rows.contains(where: { $0.figure == "p50" && $0.isJudged }) else {
            throw Failure(
                exitCode: Threshold.exitCode,
                "--max-regression needs at least 20 successes in each run to judge latency.")
        }
    }
}
