/// The figures that scripts want. They follow from the rest of a report, so they are never read back.
struct ReportSummary: Encodable {
    private struct Figures: Encodable {
        let scheduled: Int
        let responses: Int
        let successes: Int
        let failures: Int
        let errorRate: Double
        let responsesPerSecond: Double
        let successesPerSecond: Double
        let latency: [String: Int]
        let successLatency: [String: Int]
        let serviceTime: [String: Int]

        init(_ tally: Tally, rate: (KeyPath<Tally, Int>) -> Double) {
            func figures(of times: Histogram) -> [String: Int] {
                times.count == 0 ? [:] : Dictionary(uniqueKeysWithValues: times.figures)
            }
            scheduled = tally.outcomes
            responses = tally.responses
            successes = tally.successes
            failures = tally.failures
            errorRate = tally.errorRate
            responsesPerSecond = rate(\.responses)
            successesPerSecond = rate(\.successes)
            latency = figures(of: tally.latency)
            successLatency = tally.timesSuccessesApart ? figures(of: tally.successLatency) : [:]
            serviceTime = figures(of: tally.serviceTime)
        }
    }

    let assessment: Assessment

    func encode(to encoder: any Encoder) throws {
        let report = assessment.report
        func figures(of tally: Tally) -> Figures { Figures(tally) { report.rate(of: $0, in: tally) } }
        try Figures(assessment.total, rate: report.totalRate).encode(to: encoder)
        try JSONObject([
            "seconds": report.seconds, "warnings": report.warnings, "findings": assessment.findings,
            "thresholds": assessment.verdicts, "breakingPoints": assessment.breakingPoints,
            "addresses": report.addresses.mapValues(figures), "requests": report.requests.mapValues(figures),
        ]).encode(to: encoder)
        if let capacity = assessment.capacity { try ["capacity": capacity].encode(to: encoder) }
        guard let rounds = report.rounds else { return }
        let counts = JSONObject([
            "scheduled": rounds.scheduled, "completed": rounds.completed, "failed": rounds.failed,
            "completedPerSecond": report.roundRate,
        ])
        try ["rounds": counts].encode(to: encoder)
    }
}
