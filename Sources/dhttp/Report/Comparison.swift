/// `report --compare`: the figures of two results, in all and for each address and request that both have.
struct Comparison: Encodable {
    struct Row: Encodable {
        let subject: String
        let figure: String
        let before: Double
        let after: Double
        let isRegression: Bool
        fileprivate var texts: [String] = []

        private enum CodingKeys: CodingKey {
            case subject, figure, before, after, isRegression
        }
    }

    /// Below these, a change is within what two runs of the same thing differ by.
    private static let leastTimeChange = 1000.0
    private static let leastErrorRateChange = 0.001

    private(set) var rows: [Row] = []

    /// Without a `tolerance`, nothing is a regression.
    init(before: LoadReport, after: LoadReport, tolerance: Double?) {
        let factor = 1 + (tolerance ?? .infinity)
        let rates = [before, after].map { $0.totalRate(of: \.successes) }
        rows.append(
            Row(
                subject: "all", figure: "successes/s", before: rates[0], after: rates[1],
                isRegression: rates[1] < rates[0] * (2 - factor), texts: rates.map(\.rateText)))
        var pairs = [("all", before.total, after.total)]
        for (old, new) in [(before.addresses, after.addresses), (before.requests, after.requests)] where new.count > 1 {
            pairs += new.sorted { $0.key < $1.key }.compactMap { name, tally in old[name].map { (name, $0, tally) } }
        }
        for (subject, old, new) in pairs {
            func add(_ figure: String, _ before: Double, _ after: Double, least: Double, text: (Double) -> String) {
                let isWorse = tolerance != nil && after > before * factor && after - before > least
                rows.append(
                    Row(
                        subject: subject, figure: figure, before: before, after: after, isRegression: isWorse,
                        texts: [text(before), text(after)]))
            }
            add("error rate", old.errorRate, new.errorRate, least: Self.leastErrorRateChange, text: \.percentText)
            let areToldApart = [old, new].allSatisfy { $0.timesSuccessesApart }
            let times = [old, new].map { areToldApart ? $0.successLatency : $0.latency }
            for percent in [50.0, 99] where times.allSatisfy({ $0.count > 0 }) {
                add(
                    "p\(Int(percent))", Double(times[0].percentile(percent)), Double(times[1].percentile(percent)),
                    least: Self.leastTimeChange
                ) {
                    Int($0).timeText
                }
            }
        }
    }

    var text: String {
        let table = rows.map { row in
            let change = row.before > 0 ? row.after / row.before - 1 : nil
            return [row.subject.shortened, row.figure] + row.texts
                + [
                    change.map { ($0 < 0 ? "-" : "+") + (abs($0) * 100).fixed(0) + "%" } ?? "-",
                    row.isRegression ? "WORSE" : "",
                ]
        }
        return Columns.text([["OF", "FIGURE", "BEFORE", "AFTER", "CHANGE", ""]] + table)
    }

    func check() throws(Failure) {
        let worse = rows.filter(\.isRegression).map {
            "\($0.figure) of \($0.subject) from \($0.texts[0]) to \($0.texts[1])"
        }
        guard worse.isEmpty else {
            throw Failure(
                exitCode: Threshold.exitCode,
                "Worse than --max-regression allows: \(worse.joined(separator: "; ").shortened).")
        }
    }
}
