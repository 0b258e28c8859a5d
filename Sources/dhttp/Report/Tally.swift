import DirectHTTP

/// The outcomes of the requests that were meant for one address, or for all. Each is in exactly one of `statuses`,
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
    /// Of responses and timeouts, from the intended start.
    var latency = Histogram()
    /// Of the same requests, from the actual start.
    var serviceTime = Histogram()

    var responses: Int { statuses.values.reduce(0, +) }
    var errorCount: Int { errors.values.reduce(0) { $0 + $1.count } }
    var localErrors: Int { Self.localKinds.reduce(0) { $0 + (errors[$1]?.count ?? 0) } }
    var badStatuses: Int { statuses.reduce(0) { $0 + ($1.key >= 400 ? $1.value : 0) } }
    var outcomes: Int { responses + errorCount + unsent + interrupted }
    var failures: Int { badStatuses + errorCount + unsent }
    var errorRate: Double { Double(failures) / Double(max(1, outcomes - interrupted)) }

    /// Whether sums over it are safe, and its parts agree.
    var isSound: Bool {
        let counts =
            Array(statuses.values) + errors.values.map(\.count) + Array(connections.values)
            + [unsent, interrupted, resumedConnections]
        return statuses.keys.allSatisfy((0...999).contains) && errors.count <= 256 && connections.count <= 16
            && counts.allSatisfy(LoadReport.isCount) && LoadReport.isCount(outcomes)
            && [bytesSent, bytesReceived].allSatisfy((0...Self.maxBytes).contains)
            && latency.count == responses + (errors[DirectError.Code.timedOut.description]?.count ?? 0)
            && serviceTime.count == latency.count
    }

    private static let maxBytes = 1 << 61

    mutating func add(_ other: Tally) {
        statuses.merge(other.statuses, uniquingKeysWith: +)
        // The lesser example is kept, so that the order of merging does not show.
        errors.merge(other.errors) { Errors(count: $0.count + $1.count, example: min($0.example, $1.example)) }
        connections.merge(other.connections, uniquingKeysWith: +)
        unsent += other.unsent
        interrupted += other.interrupted
        resumedConnections += other.resumedConnections
        bytesSent = min(bytesSent + other.bytesSent, Self.maxBytes)
        bytesReceived = min(bytesReceived + other.bytesReceived, Self.maxBytes)
        latency.add(other.latency)
        serviceTime.add(other.serviceTime)
    }
}
