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
        /// Requests a second. Nil for a closed loop.
        var rate: Double?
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
                && (0...1e9).contains(rate ?? 0)
        }
    }

    // Within these limits no sum over a report, or over two, can overflow.
    static let largestCount = 1 << 48
    static let latestTime = 1 << 55
    static let maxAddresses = 4096
    static let maxRuns = 4096

    static func isCount(_ number: Int) -> Bool { (0...largestCount).contains(number) }

    var runs: [Run] = []
    /// By address and port.
    var addresses: [String: Tally] = [:]
    var phases = PhaseTimes()
    var timeline = Timeline()

    var total: Tally { addresses.values.reduce(into: Tally()) { $0.add($1) } }
    var scheduled: Int { runs.reduce(0) { $0 + $1.scheduled } }
    var startedAt: Int { runs.map(\.startedAt).min() ?? 0 }
    var endedAt: Int { runs.map(\.endedAt).max() ?? 0 }
    var seconds: Double { Double(max(1, endedAt - startedAt)) / 1e6 }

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
        guard phases.named.allSatisfy({ $0.times.count <= scheduled }) else { return "its phases are impossible" }
        return timeline.isSound ? nil : "its timeline is impossible"
    }

    func checkForSuccess() throws(Failure) {
        let total = total
        guard total.responses == total.badStatuses else { return }
        let cause = total.responses == 0 ? "none got a response" : "every response had a status from 400"
        throw Failure(exitCode: 22, "No request succeeded: \(cause).")
    }

    mutating func add(_ other: LoadReport) {
        runs = (runs + other.runs).sorted { ($0.startedAt, $0.id) < ($1.startedAt, $1.id) }
        for (address, tally) in other.addresses { addresses[address, default: Tally()].add(tally) }
        phases.add(other.phases)
        timeline.add(other.timeline)
    }
}
