/// Happy Eyeballs (RFC 8305): when to connect to which peer after a pool miss. The winner is whichever attempt first
/// has a verified connection.
///
/// Call `next` until it returns nil: at the start, after each failure, and when `wakeTime` comes.
package struct RoutePlanner {
    package enum Action {
        case connect(Endpoint)
        /// Abandon the running attempts, reporting each through `failed`.
        case expire
        case lost(DirectError)
    }

    /// That of the most patient waiter.
    package var timeout: Interval
    package let started: Instant
    package private(set) var failures: [DirectError.Attempt] = []
    private var untried: ArraySlice<Endpoint>
    private let stagger: Interval
    private var nextStart: Instant
    private var isOver = false
    private var running: [Endpoint] = []

    package init(peers: [Endpoint], stagger: Interval, timeout: Interval, now: Instant) {
        untried = peers[...]
        self.stagger = stagger
        self.timeout = timeout
        started = now
        nextStart = now
    }

    /// Alternates the families, starting with that of the first peer, and drops repeats.
    package static func interleave(_ peers: [Endpoint]) -> [Endpoint] {
        let unique = peers.unique
        let first = unique.filter { $0.address.family == unique[0].address.family }
        let second = unique.filter { $0.address.family != unique[0].address.family }
        return zip(first, second).flatMap { [$0, $1] } + first.dropFirst(second.count) + second.dropFirst(first.count)
    }

    package var wakeTime: Instant { untried.isEmpty ? started + timeout : min(nextStart, started + timeout) }

    package mutating func next(now: Instant) -> Action? {
        guard !isOver else { return nil }
        let hasBegun = !running.isEmpty || !failures.isEmpty
        if now >= started + timeout, hasBegun {
            untried = []
            if !running.isEmpty { return .expire }
        }
        if now >= nextStart, let peer = untried.popFirst() {
            running.append(peer)
            nextStart = now + stagger
            return .connect(peer)
        }
        guard running.isEmpty, untried.isEmpty else { return nil }
        isOver = true
        return .lost(.combining(failures))
    }

    /// A failure lets the next peer start at once.
    package mutating func failed(_ peer: Endpoint, _ error: DirectError, now: Instant) {
        running.removeAll { $0 == peer }
        failures.append(DirectError.Attempt(endpoint: peer, error: error))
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
            ?? DirectError(.connectFailed, "there is no address to connect to", phase: .connect)
        error.attempts = attempts
        return error
    }
}
