/// When to connect which address (RFC 8305). The winner is whichever attempt first has a verified connection.
///
/// Call `next` until it returns nil: at the start, after each failure, and when `wakeTime` comes.
package struct RoutePlanner {
    package enum Action {
        case connect(IPAddress)
        /// Abandon the running attempts, reporting each through `failed`.
        case expire
        case lost(DirectError)
    }

    private var untried: ArraySlice<IPAddress>
    private let port: UInt16
    private let stagger: Interval
    private let deadline: Instant
    private var nextStart: Instant
    private var isOver = false
    private var running: [IPAddress] = []
    package private(set) var failures: [DirectError.Attempt] = []

    package init(addresses: [IPAddress], port: UInt16, stagger: Interval, timeout: Interval, now: Instant) {
        untried = addresses[...]
        self.port = port
        self.stagger = stagger
        deadline = now + timeout
        nextStart = now
    }

    /// Alternates the families, starting with that of the first address, and drops repeats.
    package static func interleave(_ addresses: [IPAddress]) -> [IPAddress] {
        var seen: Set<IPAddress> = []
        let unique = addresses.filter { seen.insert($0).inserted }
        let first = unique.filter { $0.family == unique[0].family }
        let second = unique.filter { $0.family != unique[0].family }
        return zip(first, second).flatMap { [$0, $1] } + first.dropFirst(second.count) + second.dropFirst(first.count)
    }

    package var wakeTime: Instant { untried.isEmpty ? deadline : min(nextStart, deadline) }

    package mutating func next(now: Instant) -> Action? {
        guard !isOver else { return nil }
        let hasBegun = !running.isEmpty || !failures.isEmpty
        if now >= deadline, hasBegun {
            untried = []
            if !running.isEmpty { return .expire }
        }
        if now >= nextStart, let address = untried.popFirst() {
            running.append(address)
            nextStart = now + stagger
            return .connect(address)
        }
        guard running.isEmpty, untried.isEmpty else { return nil }
        isOver = true
        return .lost(.combining(failures))
    }

    /// A failure lets the next address start at once.
    package mutating func failed(_ address: IPAddress, _ error: DirectError, now: Instant) {
        running.removeAll { $0 == address }
        failures.append(DirectError.Attempt(endpoint: Endpoint(address: address, port: port), error: error))
        nextStart = now
    }
}

extension DirectError {
    /// Takes its code from the attempt that came furthest: a bad certificate says more than a refused connection.
    package static func combining(_ attempts: [Attempt]) -> DirectError {
        func rank(_ error: DirectError) -> Int {
            guard error.phase == .tls, error.code != .timedOut else { return error.code == .connectFailed ? 0 : 1 }
            return error.code == .handshakeFailed ? 2 : 3
        }
        var error =
            attempts.map(\.error).max { rank($0) < rank($1) }
            ?? DirectError(.connectFailed, "there is no address to connect", phase: .connect)
        error.attempts = attempts
        return error
    }
}
