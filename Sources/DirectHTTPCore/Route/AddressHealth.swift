/// Which of a name's addresses a new connection tries first. Those that failed lately always come last.
public struct AddressOrder: Sendable, Hashable {
    fileprivate enum Kind { case inOrder, fastest, spread }

    fileprivate let kind: Kind

    /// As they were given or answered.
    public static let inOrder = AddressOrder(kind: .inOrder)
    /// The one that has connected fastest. Each gets a turn first, so that it is measured.
    public static let fastest = AddressOrder(kind: .fastest)
    /// The one that was tried longest ago, which spreads connections evenly.
    public static let spread = AddressOrder(kind: .spread)
}

/// A short memory of how each address has served a route, so that the next race starts with the better ones.
package struct AddressHealth: Sendable {
    private struct Key: Hashable {
        let route: RouteKey
        let endpoint: Endpoint
    }

    private struct Record {
        var connectTime = Interval.zero
        var lastTurn = 0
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
        case .spread: known.sort { $0.record.lastTurn < $1.record.lastTurn }
        }
        let arranged =
            RoutePlanner.interleave(known.filter { $0.record.restsUntil <= now }.map(\.peer))
            + RoutePlanner.interleave(known.filter { $0.record.restsUntil > now }.map(\.peer))
        turns += 1
        update(route, arranged[0]) { [turns] in $0.lastTurn = turns }
        return arranged
    }

    private mutating func update(_ route: RouteKey, _ endpoint: Endpoint, _ change: (inout Record) -> Void) {
        let key = Key(route: route, endpoint: endpoint)
        var record = records[key] ?? Record()
        change(&record)
        records[key] = record
    }
}
