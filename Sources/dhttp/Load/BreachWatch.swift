/// `--stop-on-breach`: tells when so many requests have been too slow, or have failed, that a threshold is broken
/// however well the rest of the run goes. All loops tell it their outcomes.
final class BreachWatch: Sendable {
    /// One threshold at one address, or a rate over all.
    private struct Budget: Sendable {
        let threshold: Threshold
        let address: String?
        /// The most requests that count here, for each turn of the run.
        var requestsPerTurn = 0.0
        /// The share of the turns whose first request counts here.
        var shareOfTurns = 0.0
        let ended = LoadRun.Counter()
        let endedFirst = LoadRun.Counter()
        let bad = LoadRun.Counter()
    }

    /// A closed loop's pace is taken from no less.
    private static let leastEvidence = (time: 1_000_000, bad: 10.0)

    private let plan: LoadPlan
    private let source: RequestSource
    private let start: Int
    private let schedule: Schedule?
    private let budgets: [Budget]
    /// For each endpoint, the indices of its budgets.
    private let indices: [[Int]]

    init(_ thresholds: [Threshold], plan: LoadPlan, source: RequestSource, start: Int) {
        self.plan = plan
        self.source = source
        self.start = start
        schedule = plan.schedule(from: start)
        var budgets: [Budget] = []
        var indices = source.endpoints.map { _ in [Int]() }
        for threshold in thresholds {
            let first = budgets.count
            budgets +=
                threshold.isByAddress
                ? source.endpoints.map { Budget(threshold: threshold, address: $0.description) }
                : [Budget(threshold: threshold, address: nil)]
            func index(at endpoint: Int) -> Int { first + (threshold.isByAddress ? endpoint : 0) }
            for endpoint in indices.indices { indices[endpoint].append(index(at: endpoint)) }
            for entry in source.entries.indices where threshold.covers(source.entries[entry].name) {
                let share = source.share(of: entry)
                for addressIndex in 0..<plan.spread {
                    let index = index(at: source.choice(of: entry, addressIndex: addressIndex).endpoint)
                    budgets[index].shareOfTurns += share / Double(plan.spread)
                    budgets[index].requestsPerTurn += (source.steps.isEmpty ? share : 1) / Double(plan.spread)
                }
            }
        }
        self.budgets = budgets
        self.indices = indices
    }

    func record(_ choice: RequestSource.Choice, latency: Int, isSuccess: Bool) {
        for index in indices[choice.endpoint] where budgets[index].threshold.covers(source.entries[choice.entry].name) {
            let budget = budgets[index]
            budget.ended.next()
            if source.share(of: choice.entry) > 0 { budget.endedFirst.next() }
            let isBad = if case .latency(_, let limit) = budget.threshold.rule { latency > limit } else { !isSuccess }
            if isBad { budget.bad.next() }
        }
    }

    /// The first threshold that is surely broken, and where.
    func breach(at now: Int) -> String? {
        budgets.first { isSpent($0, at: now) }.map { $0.threshold.demand + ($0.address.map { " at " + $0 } ?? "") }
    }

    private func isSpent(_ budget: Budget, at now: Int) -> Bool {
        // Turns do not divide evenly over addresses and requests.
        let slack = Double(2 * source.entries.count)
        var bad = Double(budget.bad.value)
        var planned = plan.requests.map { Double($0) * budget.requestsPerTurn + slack }
        switch budget.threshold.rule {
        case .rate(let least):
            guard let schedule, var planned else { return false }
            // The rate of all steps is that of rounds, and each failure ends one.
            if budget.threshold.request == nil { planned = Double(schedule.numbers.upperBound) }
            return planned - bad < least * Double(schedule.end - start) / 1e6 * (1 - 1e-9) - 1
        case .latency(_, let limit):
            // A server that hangs ends no request, but those that were due longer ago than the limit are late already.
            let due = Double(max(0, schedule?.firstNumber(after: now - limit) ?? 0))
            bad += max(0, due * budget.shareOfTurns - slack - Double(budget.endedFirst.value))
        case .errorRate: break
        }
        if schedule == nil, let duration = plan.duration, now - start >= Self.leastEvidence.time,
            bad >= Self.leastEvidence.bad
        {
            planned = min(planned ?? .infinity, Double(budget.ended.value) * Double(duration) / Double(now - start))
        }
        let allowed = budget.threshold.allowedShare
        return bad > (allowed == 0 ? 0 : allowed * (planned ?? .infinity))
    }
}
