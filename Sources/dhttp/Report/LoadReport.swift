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

        var cpuShare: Double { Double(cpuTime) / Double(max(1, endedAt - startedAt)) / Double(cores) }

        fileprivate var isSound: Bool {
            [urlCount, connections, streams, threads, scheduled, lateStarts, cpuTime, cores].allSatisfy(isCount)
                && cores > 0 && startedAt >= 0 && startedAt <= endedAt && endedAt <= latestTime
                && stages.count <= LoadPlan.maxStages
                && stages.allSatisfy {
                    [$0.from, $0.to].allSatisfy((0...1e9).contains) && (1...1 << 50).contains($0.duration)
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

    var total: Tally { addresses.values.reduce(into: Tally()) { $0.add($1) } }
    var scheduled: Int { runs.reduce(0) { $0 + $1.scheduled } }
    var startedAt: Int { runs.map(\.startedAt).min() ?? 0 }
    var endedAt: Int { runs.map(\.endedAt).max() ?? 0 }
    var seconds: Double { Double(max(1, endedAt - startedAt)) / 1e6 }
    var timeline: Timeline { timelines.values.reduce(into: Timeline()) { $0.add($1) } }
    var isOpenLoop: Bool { runs.contains { !$0.stages.isEmpty } }

    /// Over the time in which the tally's requests were being sent, so that another's timeouts do not dilute it.
    func rate(of count: KeyPath<Tally, Int>, in tally: Tally) -> Double {
        Double(tally[keyPath: count]) * 1e6 / Double(max(1, tally.sendingEnd - startedAt))
    }

    /// On a schedule, an address that falls behind goes on sending for longer than the others.
    func totalRate(of count: KeyPath<Tally, Int>) -> Double {
        (isOpenLoop ? addresses.sorted { $0.key < $1.key }.map(\.value) : [total]).reduce(0) {
            $0 + rate(of: count, in: $1)
        }
    }

    /// The rate that the schedules asked for at a point in time. Nil if any run had none.
    func askedRate(at time: Int) -> Double? {
        runs.contains { $0.stages.isEmpty } ? nil : runs.reduce(0) { $0 + $1.stages.rate(at: time - $1.startedAt) }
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
        guard timelines.count <= 4 * Self.maxTimelines else { return "it has too many timelines" }
        return timelines.values.allSatisfy(\.isSound) ? nil : "a timeline is impossible"
    }

    mutating func add(_ other: LoadReport) {
        runs = (runs + other.runs).sorted { ($0.startedAt, $0.id) < ($1.startedAt, $1.id) }
        for (address, tally) in other.addresses { addresses[address, default: Tally()].add(tally) }
        phases.add(other.phases)
        for (name, tally) in other.requests.sorted(by: { $0.key < $1.key }) {
            let hasRoom = requests.count < 4 * Self.maxRequests - 1 || requests[name] != nil
            requests[hasRoom ? name : Self.otherRequests, default: Tally()].add(tally)
        }
        for (address, timeline) in other.timelines.sorted(by: { $0.key < $1.key }) {
            let hasRoom = timelines.count < 4 * Self.maxTimelines - 1 || timelines[address] != nil
            timelines[hasRoom ? address : "", default: Timeline()].add(timeline)
        }
    }
}
