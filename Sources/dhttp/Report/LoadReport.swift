import DirectHTTP

/// The result of one run or of several. Times are microseconds, and points in time count from the Unix epoch.
struct LoadReport: Codable, Sendable, Equatable {
    /// One `dhttp load` process.
    struct Run: Codable, Sendable, Equatable {
        var id: String
        var machine: String
        /// The first request's method and URL, without the query, which may hold a secret.
        var target: String
        var urlCount: Int
        var connections: Int
        var streams: Int
        var threads: Int
        /// Empty for a closed loop.
        var stages: [Stage] = []
        var notes: [String] = []
        var startedAt = 0
        var endedAt = 0
        var scheduled = 0
        /// Requests that had a free connection and still started late.
        var lateStarts = 0
        var cpuTime = 0
        /// How many cores the loops could have used.
        var cores = 1
        var wasInterrupted = false
        var thresholds: [Threshold]?
        /// The threshold for which `--stop-on-breach` ended it, and where it broke.
        var stoppedBy: String?
        /// Nil without `--steps`.
        var rounds: Rounds?

        var cpuShare: Double { Double(cpuTime) / Double(max(1, endedAt - startedAt)) / Double(cores) }

        fileprivate var isSound: Bool {
            [urlCount, connections, streams, threads, scheduled, lateStarts, cpuTime, cores].allSatisfy(isCount)
                && cores > 0 && startedAt >= 0 && startedAt <= endedAt && endedAt <= latestTime
                && thresholds?.allSatisfy(\.isSound) != false && rounds?.isSound(forRequests: scheduled) != false
                && stages.count <= LoadPlan.maxStages
                && stages.allSatisfy {
                    [$0.from, $0.to].allSatisfy((0...1e9).contains) && (1...1 << 50).contains($0.duration)
                }
        }
    }

    /// How often virtual users went through the steps. Those that are neither completed nor failed were cut short.
    struct Rounds: Codable, Sendable, Equatable {
        /// Their names, in order.
        var steps: [String]
        var scheduled = 0
        var completed = 0
        var failed = 0
        /// The scheduled ones that have a step for each address.
        var addresses: [String: Int] = [:]

        fileprivate func isSound(forRequests requests: Int) -> Bool {
            (1...maxRequests).contains(steps.count) && addresses.count <= maxAddresses && scheduled <= requests
                && ([scheduled, completed, failed] + addresses.values).allSatisfy { $0 >= 0 && $0 <= scheduled }
        }
    }

    /// The outcomes of all requests, or of one named request, at each address.
    struct Breakdown: Codable, Sendable, Equatable {
        var addresses: [String: Tally] = [:]
        var timelines: [String: Timeline] = [:]

        fileprivate mutating func add(_ other: Breakdown) {
            for (address, tally) in other.addresses { addresses[address, default: Tally()].add(tally) }
            for (address, timeline) in other.timelines.sorted(by: { $0.key < $1.key }) {
                let hasRoom = timelines.count < 4 * maxTimelines - 1 || timelines[address] != nil
                timelines[hasRoom ? address : "", default: Timeline()].add(timeline)
            }
        }
    }

    // Within these limits no sum over a report, or over two, can overflow.
    static let largestCount = 1 << 48
    static let latestTime = 1 << 55
    static let maxAddresses = 4096
    static let maxRuns = 4096
    /// Of one run. Merged runs may have four times as many.
    static let maxTimelines = 32
    static let maxRequests = 200
    static let maxBreakdownRows = 128
    static let otherRequests = "all other requests"

    static func isCount(_ number: Int) -> Bool { (0...largestCount).contains(number) }

    var runs: [Run] = []
    /// By address and port.
    var addresses: [String: Tally] = [:]
    /// By name.
    var requests: [String: Tally] = [:]
    var phases = PhaseTimes()
    /// By address. The one without a name is for all that have none of their own.
    var timelines: [String: Timeline] = [:]
    /// By name, for the requests that a run had thresholds for.
    var breakdowns: [String: Breakdown]?

    var total: Tally { addresses.values.reduce(into: Tally()) { $0.add($1) } }
    var scheduled: Int { runs.reduce(0) { $0 + $1.scheduled } }
    var startedAt: Int { runs.map(\.startedAt).min() ?? 0 }
    var endedAt: Int { runs.map(\.endedAt).max() ?? 0 }
    var sendingEnd: Int { addresses.values.map(\.sendingEnd).max() ?? 0 }
    var seconds: Double { Double(max(1, endedAt - startedAt)) / 1e6 }
    var timeline: Timeline { timelines.values.reduce(into: Timeline()) { $0.add($1) } }
    var isOpenLoop: Bool { runs.contains { !$0.stages.isEmpty } }

    /// Of all runs that had steps.
    var rounds: Rounds? {
        runs.compactMap(\.rounds).reduce(nil) { sum, next in
            guard let sum else { return next }
            return Rounds(
                steps: sum.steps, scheduled: sum.scheduled + next.scheduled, completed: sum.completed + next.completed,
                failed: sum.failed + next.failed, addresses: sum.addresses.merging(next.addresses, uniquingKeysWith: +))
        }
    }

    /// Those that the runs were given. Each run's least rate was for its own part of the load, so they add up.
    var thresholds: [Threshold] {
        var thresholds: [Threshold] = []
        for added in runs.flatMap({ $0.thresholds ?? [] }) {
            if case .rate(let more) = added.rule,
                let index = thresholds.firstIndex(where: { !$0.isByAddress && $0.request == added.request }),
                case .rate(let least) = thresholds[index].rule
            {
                thresholds[index].rule = .rate(least: least + more)
            } else if !thresholds.contains(added) {
                thresholds.append(added)
            }
        }
        return thresholds
    }

    /// Of one request, or with nil of all. It is nil if not every run kept it.
    func breakdown(of request: String?) -> Breakdown? {
        guard let request, requests.count > 1 || requests[request] == nil else {
            return Breakdown(addresses: addresses, timelines: timelines)
        }
        let kept = breakdowns?[request]
        return kept?.addresses.values.reduce(0) { $0 + $1.outcomes } == requests[request]?.outcomes ?? 0 ? kept : nil
    }

    /// What makes it unfit to show or to merge, if anything does.
    var flaw: String? {
        guard (1...Self.maxRuns).contains(runs.count) else { return "it must have 1 to \(Self.maxRuns) runs" }
        guard addresses.count <= Self.maxAddresses else { return "it has over \(Self.maxAddresses) addresses" }
        guard runs.allSatisfy(\.isSound), Self.isCount(scheduled) else { return "a run's figures are impossible" }
        guard Set(runs.map(\.id)).count == runs.count else { return "the same run is there twice" }
        guard addresses.values.allSatisfy(\.isSound) else { return "an address's figures are impossible" }
        guard addresses.values.reduce(0, { $0 + $1.outcomes }) == scheduled else {
            return "its outcomes do not add up to the scheduled requests"
        }
        guard phases.isSound(forRequests: scheduled) else { return "its phases are impossible" }
        guard requests.count <= 4 * Self.maxRequests, requests.values.allSatisfy(\.isSound),
            requests.values.reduce(0, { $0 + $1.outcomes }) == scheduled
        else { return "its named requests are too many, or do not add up" }
        guard Set(runs.flatMap { $0.thresholds ?? [] }).count <= Threshold.maxCount else {
            return "it has too many thresholds"
        }
        let parts = Array((breakdowns ?? [:]).values)
        let (tallies, lines) = (parts.flatMap(\.addresses.values), parts.flatMap(\.timelines.values))
        guard max(parts.count, tallies.count, lines.count) <= 4 * Self.maxBreakdownRows, tallies.allSatisfy(\.isSound),
            lines.allSatisfy(\.isSound), tallies.reduce(0, { $0 + $1.outcomes }) <= scheduled
        else { return "its breakdowns are too many, or impossible" }
        guard timelines.count <= 4 * Self.maxTimelines else { return "it has too many timelines" }
        return timelines.values.allSatisfy(\.isSound) ? nil : "a timeline is impossible"
    }

    mutating func add(_ other: LoadReport) {
        runs = (runs + other.runs).sorted { ($0.startedAt, $0.id) < ($1.startedAt, $1.id) }
        var whole = Breakdown(addresses: exchange(&addresses, with: [:]), timelines: exchange(&timelines, with: [:]))
        whole.add(Breakdown(addresses: other.addresses, timelines: other.timelines))
        (addresses, timelines) = (whole.addresses, whole.timelines)
        phases.add(other.phases)
        for (name, tally) in other.requests.sorted(by: { $0.key < $1.key }) {
            let hasRoom = requests.count < 4 * Self.maxRequests - 1 || requests[name] != nil
            requests[hasRoom ? name : Self.otherRequests, default: Tally()].add(tally)
        }
        for (name, breakdown) in other.breakdowns ?? [:] { add(breakdown, of: name) }
    }

    mutating func add(_ breakdown: Breakdown, of request: String) {
        breakdowns = breakdowns ?? [:]
        breakdowns?[request, default: Breakdown()].add(breakdown)
    }
}
