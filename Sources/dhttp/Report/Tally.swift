import DirectHTTP

/// The outcomes of the requests that were meant for one address, of one kind, or all. Each is in exactly one of `statuses`,
/// `errors`, `unsent` and `interrupted`.
struct Tally: Codable, Sendable, Equatable {
    struct Errors: Codable, Sendable, Equatable {
        var count: Int
        let example: String
    }

    /// Errors that say nothing about the server.
    static let localKinds = [DirectError.Code.localResourcesExhausted, .bindFailed, .queueFull].map(\.description)

    /// Complete responses, by status.
    var statuses: [Int: Int] = [:]
    /// Those of them that failed a check.
    var wrongStatuses: [Int: Int] = [:]
    /// Those that lacked a text, or a value to capture.
    var wrongBodies = 0
    /// The latter, by what was wrong.
    var failedCaptures: [String: Int]?
    /// By the library's error code.
    var errors: [String: Errors] = [:]
    /// Were due, and had found no free connection when the run ended.
    var unsent = 0
    /// Were under way when a signal ended the run.
    var interrupted = 0
    var bytesSent = 0
    var bytesReceived = 0
    /// Connections whose first request was measured, by protocol.
    var connections: [String: Int] = [:]
    var resumedConnections = 0
    /// From the intended start.
    var successLatency = Histogram()
    /// The latency of the other responses and the timeouts, and of all that version 1 did not tell apart.
    var otherLatency = Histogram()
    /// Of both, from the actual start.
    var serviceTime = Histogram()
    /// From the intended start, of the errors other than timeouts. Earlier releases did not keep it.
    var errorLatency: Histogram?
    /// In a closed loop, how long requests were waiting without any of them ending. Earlier releases did not keep it.
    var responseGaps: Histogram?
    /// The end of the time that its rate is over.
    var sendingEnd = 0

    var latency: Histogram {
        var all = successLatency
        all.add(otherLatency)
        return all
    }

    var responses: Int { statuses.values.reduce(0, +) }
    var errorCount: Int { errors.values.reduce(0) { $0 + $1.count } }
    var localErrors: Int { Self.localKinds.reduce(0) { $0 + (errors[$1]?.count ?? 0) } }
    var wrongResponses: Int { wrongStatuses.values.reduce(wrongBodies, +) }
    var missingTexts: Int { failedCaptures?.values.reduce(wrongBodies, -) ?? wrongBodies }
    var successes: Int { responses - wrongResponses }
    var outcomes: Int { responses + errorCount + unsent + interrupted }
    var failures: Int { wrongResponses + errorCount + unsent }
    var errorRate: Double { Double(failures) / Double(max(1, outcomes - interrupted)) }

    /// Every latency is at least as long as the gap that it ends, so without gaps a stall is overrated, never missed.
    var gaps: Histogram { responseGaps ?? latency }

    /// The figure that tables show and thresholds judge. Quick refusals must not flatter slow successes.
    func latency(atPercentile percent: Double) -> Int {
        max(latency.percentile(percent), successLatency.percentile(percent))
    }

    /// False for one that has reports of version 1 in it.
    var timesSuccessesApart: Bool { successLatency.count == successes }

    /// Whether sums over it are safe, and its parts agree.
    var isSound: Bool {
        let counts =
            Array(statuses.values) + errors.values.map(\.count) + Array(connections.values)
            + [unsent, interrupted, resumedConnections, wrongBodies] + (failedCaptures ?? [:]).values
        return statuses.keys.allSatisfy((0...999).contains) && errors.count <= 256 && connections.count <= 16
            && failedCaptures?.count ?? 0 <= Self.maxCaptureProblems + 1
            && counts.allSatisfy(LoadReport.isCount) && missingTexts >= 0 && LoadReport.isCount(outcomes)
            && wrongStatuses.allSatisfy { $1 >= 0 && $1 <= statuses[$0] ?? 0 } && successLatency.count <= successes
            && (0...LoadReport.latestTime).contains(sendingEnd)
            && [bytesSent, bytesReceived].allSatisfy((0...Self.maxBytes).contains)
            && latency.count == responses + (errors[DirectError.Code.timedOut.description]?.count ?? 0)
            && serviceTime.count == latency.count && responseGaps?.count ?? 0 <= outcomes
            && errorLatency?.count ?? 0 <= errorCount
    }

    private static let maxBytes = 1 << 61
    private static let maxCaptureProblems = 64

    mutating func add(failedCaptures counts: [String: Int]) {
        var sums = failedCaptures.take() ?? [:]
        for (problem, count) in counts.sorted(by: <) {
            let hasRoom = sums.count < Self.maxCaptureProblems || sums[problem] != nil
            sums[hasRoom ? problem : "other values are unfit", default: 0] += count
        }
        failedCaptures = sums
    }

    mutating func add(_ other: Tally) {
        if responseGaps != nil || other.responseGaps != nil {
            responseGaps = gaps
            responseGaps?.add(other.gaps)
        }
        if let times = other.errorLatency {
            errorLatency = errorLatency ?? Histogram()
            errorLatency?.add(times)
        }
        if let counts = other.failedCaptures { add(failedCaptures: counts) }
        statuses.merge(other.statuses, uniquingKeysWith: +)
        // The lesser example is kept, so that the order of merging does not show.
        errors.merge(other.errors) { Errors(count: $0.count + $1.count, example: min($0.example, $1.example)) }
        connections.merge(other.connections, uniquingKeysWith: +)
        unsent += other.unsent
        interrupted += other.interrupted
        resumedConnections += other.resumedConnections
        bytesSent = min(bytesSent + other.bytesSent, Self.maxBytes)
        bytesReceived = min(bytesReceived + other.bytesReceived, Self.maxBytes)
        wrongStatuses.merge(other.wrongStatuses, uniquingKeysWith: +)
        wrongBodies += other.wrongBodies
        sendingEnd = max(sendingEnd, other.sendingEnd)
        successLatency.add(other.successLatency)
        otherLatency.add(other.otherLatency)
        serviceTime.add(other.serviceTime)
    }
}
