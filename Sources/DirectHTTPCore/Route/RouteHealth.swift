/// All that a client has learnt about its routes. Every fact expires, and both tables are bounded.
package struct RouteHealth: Sendable {
    /// A count of failures in a row, and a time that doubles with it from 10 seconds to a little over 5 minutes.
    package struct Backoff: Sendable {
        package private(set) var count = 0
        package private(set) var end = Instant.zero

        var duration: Interval { .seconds(10 << min(count - 1, 5)) }

        mutating func extend(from now: Instant) {
            count += 1
            end = now + duration
        }
    }

    /// What is known of one path to an origin.
    package struct Path: Sendable {
        package var connectBackoff = Backoff()
        var connectFailure: RouteFailure?
        var connectTime = Interval.zero
        package var failedRequests = 0
        /// It ends only with a success. `end` is when a request may try for one.
        var ejection = Backoff()
        var quicFailure: (reason: String, end: Instant)?
        /// The requests that `pick` has sent there and that have not ended.
        var load = 0
        var lastTurn = 0
        var expires = Instant.zero

        var isEjected: Bool { ejection.count > 0 }

        /// Whether a request that would wait this long to connect had better not. An address that stayed silent for a
        /// short timeout may answer within a longer one. The factor spares requests whose deadlines differ a little.
        func isAvoided(byWaitOf wait: Interval, now: Instant) -> Bool {
            guard now < connectBackoff.end else { return false }
            guard case .silent(let given) = connectFailure?.cause else { return true }
            return given >= wait.half
        }

        /// A request that a retry can rescue may probe as soon as the backoff is over. Another may if none has come for
        /// as long again.
        func isDueForProbe(canRecover: Bool, now: Instant) -> Bool {
            isEjected && now >= ejection.end + (canRecover ? .zero : ejection.duration)
        }

        func avoidsQUIC(now: Instant) -> Bool { now < quicFailure?.end ?? .zero }

        /// Nil if requests do not avoid it.
        package func problem(now: Instant) -> String? {
            if now < connectBackoff.end { return connectFailure?.error.reason }
            return isEjected ? "it is ejected, after \(failedRequests) failed requests in a row" : nil
        }

        package func quicProblem(now: Instant) -> String? { avoidsQUIC(now: now) ? quicFailure?.reason : nil }

        /// The next time at which a choice that depends on this path may come out differently.
        func nextChange(after now: Instant) -> Instant {
            let ends = [connectBackoff.end, quicFailure?.end ?? .zero].filter { $0 > now }
            return (ends + (isEjected ? [ejection.end] : [])).min() ?? .never
        }
    }

    /// What is known of an origin at all its addresses, each as the time until which it holds.
    struct Origin: Sendable {
        var offersQUIC = Instant.zero
        var needsHTTP1 = Instant.zero
        var turn = 0
    }

    private struct Key: Hashable {
        let origin: OriginID
        let path: Route
    }

    package static let failuresToEject = 5
    package static let capacity = 4096
    /// How long a fact is kept that nothing renews.
    package static let memory = Interval.seconds(900)
    private static let quicBackoff = Interval.seconds(300)

    private var paths = BoundedMap<Key, Path>(capacity: capacity)
    private var origins = BoundedMap<OriginID, Origin>(capacity: capacity)
    /// Changes with every fact that could change a plan's first step.
    package private(set) var version = 0
    /// Until then, a success may have a count of failures to reset. Afterwards it need not be reported.
    package private(set) var countsFailuresUntil = Instant.zero

    package init() {}

    package mutating func removeAll() {
        (paths, origins) = (BoundedMap(capacity: Self.capacity), BoundedMap(capacity: Self.capacity))
        version += 1
    }

    // MARK: Reading

    subscript(origin: OriginID) -> Origin { origins[origin] ?? Origin() }

    subscript(route: Route, of origin: OriginID, now: Instant) -> Path {
        guard let path = paths[Key(origin: origin, path: route.path)] else { return Path() }
        return now < path.expires ? path : Path(load: path.load, expires: .zero)
    }

    package func snapshot(now: Instant) -> [(origin: OriginID, route: Route, path: Path)] {
        paths.all.filter { now < $0.value.expires }.map { ($0.key.origin, $0.key.path, $0.value) }
    }

    package var count: Int { paths.count + origins.count }

    // MARK: Connecting

    package mutating func connected(_ route: Route, to origin: OriginID, in time: Interval, now: Instant) {
        if self[route, of: origin, now].connectBackoff.count > 0 { version += 1 }
        update(route, of: origin, now) { path in
            // Smoothed, so that one slow handshake does not decide.
            let earlier = path.connectTime == .zero ? time : path.connectTime
            path.connectTime = Interval(nanoseconds: (3 * earlier.nanoseconds + time.nanoseconds) / 4)
            (path.connectBackoff, path.connectFailure) = (Backoff(), nil)
        }
    }

    /// QUIC is blamed alone where TCP may take its place.
    package mutating func connectFailed(_ failure: RouteFailure, to origin: OriginID, allowsTCP: Bool, now: Instant) {
        guard failure.cause != .local else { return }
        guard !failure.route.isQUIC || !allowsTCP else {
            return quicFailed(on: failure.route, to: origin, because: failure.error.reason, now: now)
        }
        version += 1
        update(failure.route, of: origin, now) { path in
            // Failures during a backoff, as of connects that ran side by side, do not lengthen it.
            if now >= path.connectBackoff.end {
                path.connectBackoff.extend(from: now)
            } else if case .silent(let given) = failure.cause, path.isAvoided(byWaitOf: given.scaled(by: 2), now: now) {
                return
            }
            path.connectFailure = failure
        }
    }

    private mutating func quicFailed(on route: Route, to origin: OriginID, because reason: String, now: Instant) {
        version += 1
        update(route, of: origin, now) { $0.quicFailure = (reason, now + Self.quicBackoff) }
    }

    /// Nil withdraws an offer. Returns whether a new connection to `route` would now try QUIC, and would not before.
    package mutating func quicOffered(for lifetime: Interval?, on route: Route, by origin: OriginID, now: Instant)
        -> Bool
    {
        let wasOffered = now < self[origin].offersQUIC
        update(origin) { $0.offersQUIC = now + (lifetime ?? .zero) }
        return !wasOffered && now < self[origin].offersQUIC && allowsQUIC(on: route, to: origin, now: now)
    }

    package mutating func http1Required(by origin: OriginID, now: Instant) {
        update(origin) { $0.needsHTTP1 = now + Self.memory }
    }

    /// The routes that a new connection races, in order. Those that failed lately come last, and are never left out.
    package mutating func routes(
        for request: ConnectionRequest, to origin: OriginID, protocols: ProtocolPreference, order: AddressOrder,
        ech: ECHOffer, now: Instant
    ) -> [Route] {
        var known = Route.paths(to: request.peers, through: request.proxies).map {
            (route: $0, path: self[$0, of: origin, now])
        }
        if order.kind == .fastest { known.sort { $0.path.connectTime < $1.path.connectTime } }
        var working = known.filter { $0.path.connectBackoff.end <= now }.map(\.route)
        if order.kind != .inOrder, order.kind != .fastest, working.count > 1 {
            let first = nextTurn(of: origin, among: working.count)
            working = Array(working[first...] + working[..<first])
        }
        let failed = known.filter { $0.path.connectBackoff.end > now }.map(\.route)
        let facts = self[origin]
        let isOffered = protocols.http3 == .tried || request.hints?.offersQUIC == true || now < facts.offersQUIC
        let triesQUIC = protocols.allowsHTTP3 && isOffered && request.hints?.avoidsQUIC != true
        return (HappyEyeballs.interleave(working) + HappyEyeballs.interleave(failed)).flatMap { path in
            var (tcp, quic) = (path, path)
            (tcp.ech, tcp.isHTTP1Only) = (ech, now < facts.needsHTTP1)
            (quic.ech, quic.isQUIC) = (ech, true)
            guard protocols.allowsTCP else { return [quic] }
            return triesQUIC && allowsQUIC(on: path, to: origin, now: now) ? [quic, tcp] : [tcp]
        }
    }

    private func allowsQUIC(on route: Route, to origin: OriginID, now: Instant) -> Bool {
        now >= self[origin].needsHTTP1 && !self[route, of: origin, now].avoidsQUIC(now: now)
    }

    // MARK: Requests

    /// The peer whose turn it is, which for `.leastLoaded` has one request more until `requestEnded`.
    package mutating func pick(from peers: [Endpoint], of origin: OriginID, by order: AddressOrder, now: Instant)
        -> Endpoint
    {
        let first = nextTurn(of: origin, among: peers.count)
        guard order.kind == .leastLoaded else { return peers[first] }
        let candidates = (0..<min(peers.count, 16)).map { Route(to: peers[(first + $0) % peers.count]) }
        let ranks = candidates.map { self[$0, of: origin, now] }.map { ($0.load, $0.lastTurn) }
        let best = candidates[ranks.indices.min { ranks[$0] < ranks[$1] } ?? 0]
        let turn = self[origin].turn
        update(best, of: origin, now) { ($0.load, $0.lastTurn) = ($0.load + 1, turn) }
        return best.peer
    }

    package mutating func requestEnded(at peer: Endpoint, of origin: OriginID) {
        let key = Key(origin: origin, path: Route(to: peer))
        if let load = paths[key]?.load, load > 0 { paths[key]?.load = load - 1 }
    }

    /// Returns whether QUIC is given up at the peer, which comes before ejecting it. Failures are counted only where
    /// requests have a choice.
    package mutating func record(_ end: ExchangeEnd, of origin: OriginID, hasOtherPeers: Bool, now: Instant) -> Bool {
        let route = Route(to: end.peer)
        let known = self[route, of: origin, now]
        let reachesLimit = end.isFailure && known.failedRequests + 1 == Self.failuresToEject
        let tooManyFailures = end.isQUIC && reachesLimit ? "\(Self.failuresToEject) requests failed in a row" : nil
        if let reason = end.reasonToGiveUpQUIC ?? tooManyFailures {
            quicFailed(on: route, to: origin, because: reason, now: now)
            if !known.isEjected { update(route, of: origin, now) { $0.failedRequests = 0 } }
            return true
        }
        if end.isFailure, hasOtherPeers || end.isQUIC {
            countsFailuresUntil = now + Self.memory
            update(route, of: origin, now) { $0.failedRequests += 1 }
            if reachesLimit { eject(end.peer, of: origin, now: now) }
        } else if case .answered = end.kind, !end.isFailure, known.failedRequests > 0 {
            if known.isEjected { version += 1 }
            update(route, of: origin, now) { ($0.failedRequests, $0.ejection) = (0, Backoff()) }
        }
        return false
    }

    /// Also when a request is sent to an ejected peer as a probe, so that no other is until the next backoff is over.
    mutating func eject(_ peer: Endpoint, of origin: OriginID, now: Instant) {
        version += 1
        countsFailuresUntil = now + Self.memory
        update(Route(to: peer), of: origin, now) { $0.ejection.extend(from: now) }
    }

    // MARK: Writing

    private mutating func nextTurn(of origin: OriginID, among count: Int) -> Int {
        defer { update(origin) { $0.turn += 1 } }
        return self[origin].turn % count
    }

    private mutating func update(_ origin: OriginID, _ change: (inout Origin) -> Void) {
        change(&origins[origin, default: Origin()])
    }

    private mutating func update(_ route: Route, of origin: OriginID, _ now: Instant, _ change: (inout Path) -> Void) {
        var path = self[route, of: origin, now]
        path.expires = now + Self.memory
        change(&path)
        paths[Key(origin: origin, path: route.path)] = path
    }
}
