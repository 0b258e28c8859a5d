/// Happy Eyeballs (RFC 8305): when to start which route after a pool miss. It races addresses, QUIC against TCP and a
/// proxy's addresses alike. The winner is whichever route first has a verified connection.
///
/// Call `next` until it returns nil: at the start, after each failure, and when `wakeTime` comes.
package struct HappyEyeballs {
    package enum Action: Equatable {
        case connect(Route)
        /// Stop this route, and report it through `failed`.
        case abandon(Route)
        /// Every route that was started is in `failures`.
        case lost
    }

    /// How far a route that was started has come.
    package enum Progress {
        case connecting, handshaking
        /// The wait is for our own roots or trust handler, and not for the server.
        case judging
    }

    /// The longest that any waiter allows.
    package var timeout: Interval
    package let started: Instant
    package private(set) var failures: [RouteFailure] = []
    package private(set) var running: [Route] = []
    private var untried: ArraySlice<Route>
    private let lastResorts: Set<Route>
    private let delay: Interval
    private let quicHeadStart: Interval
    private var nextStart: Instant
    private var isOver = false

    /// The race is lost as soon as it has only routes on the paths of `lastResorts` left.
    package init(
        routes: [Route], lastResorts: Set<Route> = [], delay: Interval, quicHeadStart: Interval, timeout: Interval,
        now: Instant
    ) {
        untried =
            (routes.filter { !lastResorts.contains($0.path) } + routes.filter { lastResorts.contains($0.path) })[...]
        self.lastResorts = lastResorts
        self.delay = delay
        self.quicHeadStart = max(quicHeadStart, .milliseconds(1))
        self.timeout = timeout
        started = now
        nextStart = now
    }

    /// Alternates the families, starting with that of the first peer, and drops repeats.
    package static func interleave(_ routes: [Route]) -> [Route] {
        let unique = routes.unique
        let first = unique.filter { $0.peer.address.family == unique[0].peer.address.family }
        let second = unique.filter { $0.peer.address.family != unique[0].peer.address.family }
        return zip(first, second).flatMap { [$0, $1] } + first.dropFirst(second.count) + second.dropFirst(first.count)
    }

    package var wakeTime: Instant { untried.isEmpty ? started + timeout : min(nextStart, started + timeout) }

    /// While there is no room for a further socket, the routes go one at a time.
    package mutating func next(now: Instant, progress: (Route) -> Progress, hasRoom: () -> Bool = { true }) -> Action? {
        guard !isOver else { return nil }
        let isWorthWaiting = [running[...], untried].joined().contains { !lastResorts.contains($0.path) }
        if now >= started + timeout || !isWorthWaiting, !running.isEmpty || !failures.isEmpty {
            untried = []
            if let late = running.first { return .abandon(late) }
        }
        // A server that has refused TCP by now would have answered over QUIC too.
        for route in running where route.isQUIC && progress(route) == .connecting {
            if failures.contains(where: { !$0.route.isQUIC && $0.route.path == route.path }) { return .abandon(route) }
        }
        if now >= nextStart, let route = untried.first {
            // Otherwise QUIC would lose for our own slowness, and the trust handler be asked twice.
            if let last = running.last, last.isQUIC, last.path == route.path, progress(last) == .judging {
                nextStart = now + quicHeadStart
                return nil
            }
            guard running.isEmpty || hasRoom() else {
                nextStart = now + .milliseconds(50)
                return nil
            }
            running.append(untried.removeFirst())
            nextStart = now + (route.isQUIC && untried.first?.path == route.path ? quicHeadStart : delay)
            return .connect(route)
        }
        guard running.isEmpty, untried.isEmpty else { return nil }
        isOver = true
        return .lost
    }

    /// A failure lets the next route start at once. QUIC that fails beside TCP leaves TCP its head start.
    package mutating func failed(_ failure: RouteFailure, now: Instant) {
        running.removeAll { $0 == failure.route }
        failures.append(failure)
        if !failure.route.isQUIC || running.last?.path != failure.route.path { nextStart = now }
    }
}

extension DirectError {
    /// Takes its code from the route that came furthest: a bad certificate says more than a refused connection, and
    /// silence over QUIC says least.
    package static func combining(_ attempts: [Attempt]) -> DirectError {
        func rank(_ attempt: Attempt) -> Int {
            let error = attempt.error
            if error.phase == .tls, error.code != .timedOut { return error.code == .handshakeFailed ? 3 : 4 }
            return attempt.isQUIC ? 0 : error.code == .connectFailed ? 1 : 2
        }
        var error =
            attempts.max { rank($0) < rank($1) }?.error
            ?? DirectError(.connectFailed, "there is no address to connect to", phase: .connect)
        error.attempts = attempts
        return error
    }
}
