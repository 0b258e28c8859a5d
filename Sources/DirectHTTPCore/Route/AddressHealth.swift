/// How a name's addresses share the work. Those that failed lately always come last.
public struct AddressOrder: Sendable, Hashable {
    fileprivate enum Kind { case inOrder, fastest, spread, roundRobin, leastLoaded }

    fileprivate let kind: Kind

    /// A new connection tries them as they were given or answered.
    public static let inOrder = AddressOrder(kind: .inOrder)
    /// A new connection tries the one that has connected fastest. Each gets a turn first, so that it is measured.
    public static let fastest = AddressOrder(kind: .fastest)
    /// A new connection tries the one that was tried longest ago, which spreads connections evenly.
    public static let spread = AddressOrder(kind: .spread)
    /// Each request goes to the next address in turn.
    public static let roundRobin = AddressOrder(kind: .roundRobin)
    /// Each request goes to the address that has the fewest in flight.
    public static let leastLoaded = AddressOrder(kind: .leastLoaded)

    package var balancesRequests: Bool { kind == .roundRobin || kind == .leastLoaded }
}

/// A short memory of how each address has served a route, so that the next race or request goes to the better ones.
package struct AddressHealth: Sendable {
    private struct Key: Hashable {
        let route: RouteKey
        let endpoint: Endpoint
    }

    private struct Record {
        var connectTime = Interval.zero
        var lastTurn = 0
        /// The requests that `pick` has sent there and that have not ended.
        var load = 0
        var failures = 0
        var restsUntil = Instant.zero
    }

    private var records = BoundedMap<Key, Record>(capacity: 4096)
    private var turns = 0

    package init() {}

    /// The rest doubles with each failure in a row, from 10 seconds to a little over 5 minutes.
    package static func rest(afterFailures count: Int) -> Interval { .seconds(10 << min(count - 1, 5)) }

    package mutating func succeeded(_ route: RouteKey, at endpoint: Endpoint, in time: Interval) {
        update(route, endpoint) { record in
            // Smoothed, so that one slow handshake does not decide.
            let earlier = record.connectTime == .zero ? time : record.connectTime
            record.connectTime = Interval(nanoseconds: (3 * earlier.nanoseconds + time.nanoseconds) / 4)
            record.failures = 0
            record.restsUntil = .zero
        }
    }

    /// Failures during a rest, as of connects that ran side by side, do not lengthen it.
    package mutating func failed(_ route: RouteKey, at endpoint: Endpoint, now: Instant) {
        update(route, endpoint) { record in
            guard now >= record.restsUntil else { return }
            record.failures += 1
            record.restsUntil = now + Self.rest(afterFailures: record.failures)
        }
    }

    /// The order in which to connect. Resting addresses come last but are never left out.
    package mutating func arrange(_ peers: [Endpoint], by order: AddressOrder, route: RouteKey, now: Instant)
        -> [Endpoint]
    {
        guard peers.count > 1 else { return peers }
        var known = peers.map { (peer: $0, record: records[Key(route: route, endpoint: $0)] ?? Record()) }
        switch order.kind {
        case .inOrder: break
        case .fastest: known.sort { $0.record.connectTime < $1.record.connectTime }
        case .spread, .roundRobin, .leastLoaded: known.sort { $0.record.lastTurn < $1.record.lastTurn }
        }
        let arranged =
            RoutePlanner.interleave(known.filter { $0.record.restsUntil <= now }.map(\.peer))
            + RoutePlanner.interleave(known.filter { $0.record.restsUntil > now }.map(\.peer))
        turns += 1
        update(route, arranged[0]) { [turns] in $0.lastTurn = turns }
        return arranged
    }

    /// The peer for one request, which counts towards its load until `requestEnded`. Nil if all are resting.
    ///
    /// Turns are kept by peer and not by position, since resolvers rotate their answers.
    package mutating func pick(from peers: [Endpoint], by order: AddressOrder, route: RouteKey, now: Instant)
        -> Endpoint?
    {
        var best: (peer: Endpoint, rank: (Int, Int))?
        for peer in peers {
            let record = records[Key(route: route, endpoint: peer)] ?? Record()
            let rank = (order.kind == .leastLoaded ? record.load : 0, record.lastTurn)
            if record.restsUntil <= now, rank < best?.rank ?? (.max, .max) { best = (peer, rank) }
        }
        guard let peer = best?.peer else { return nil }
        turns += 1
        update(route, peer) { [turns] record in
            record.lastTurn = turns
            record.load += 1
        }
        return peer
    }

    package mutating func requestEnded(_ route: RouteKey, at endpoint: Endpoint) {
        update(route, endpoint) { $0.load = max(0, $0.load - 1) }
    }

    package var all: [PeerFailures] {
        records.all.map { key, record in
            PeerFailures(route: key.route, peer: key.endpoint, count: record.failures, restsUntil: record.restsUntil)
        }
    }

    private mutating func update(_ route: RouteKey, _ endpoint: Endpoint, _ change: (inout Record) -> Void) {
        let key = Key(route: route, endpoint: endpoint)
        var record = records[key] ?? Record()
        change(&record)
        records[key] = record
    }
}
