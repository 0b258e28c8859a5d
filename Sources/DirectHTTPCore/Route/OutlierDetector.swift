/// Keeps requests away from peers that accept connections and then fail them, and brings those back once they work.
package struct OutlierDetector: Sendable {
    package struct Choice: Equatable, Sendable {
        package let peers: [Endpoint]
        /// The one peer is an ejected one, which this request tests for all.
        package var isProbe = false
    }

    private struct Key: Hashable {
        let route: RouteKey
        let peer: Endpoint
    }

    private struct Record {
        var failuresInARow = 0
        var rests = 0
        var restsUntil = Instant.zero

        var isEjected: Bool { rests > 0 }

        mutating func rest(from now: Instant) {
            rests += 1
            restsUntil = now + AddressHealth.rest(afterFailures: rests)
        }
    }

    package static let failuresToEject = 5
    private static let memory = Interval.seconds(900)

    private var records = BoundedMap<Key, Record>(capacity: 4096)
    private var lastFailure = Instant.zero

    package init() {}

    package var isEmpty: Bool { records.count == 0 }

    /// An ejected peer is avoided until a probe succeeds, however long that takes.
    package var all: [PeerFailures] {
        records.all.map { key, record in
            PeerFailures(
                route: key.route, peer: key.peer, count: record.failuresInARow,
                restsUntil: record.isEjected ? .never : .zero)
        }
    }

    package mutating func succeeded(_ route: RouteKey, at peer: Endpoint) {
        records[Key(route: route, peer: peer)] = nil
    }

    package mutating func failed(_ route: RouteKey, at peer: Endpoint, now: Instant) {
        var record = records[Key(route: route, peer: peer)] ?? Record()
        record.failuresInARow += 1
        if record.failuresInARow == Self.failuresToEject { record.rest(from: now) }
        records[Key(route: route, peer: peer)] = record
        lastFailure = now
    }

    /// Prefers peers that the call has not `tried`, then those that are not ejected, and never returns none.
    ///
    /// A request that `canRecover` by a retry probes as soon as a rest is over. Another does only if none has come
    /// for a second rest.
    package mutating func choose(
        from peers: [Endpoint], route: RouteKey, tried: [Endpoint], canRecover: Bool, now: Instant
    ) -> Choice {
        if now > lastFailure + Self.memory { records.removeAll() }
        let untried = peers.filter { !tried.contains($0) }
        let candidates = untried.isEmpty ? peers : untried
        var healthy: [Endpoint] = []
        for peer in candidates {
            guard var record = records[Key(route: route, peer: peer)], record.isEjected else {
                healthy.append(peer)
                continue
            }
            let wait = canRecover ? .zero : AddressHealth.rest(afterFailures: record.rests)
            guard tried.isEmpty, now >= record.restsUntil + wait else { continue }
            record.rest(from: now)
            records[Key(route: route, peer: peer)] = record
            return Choice(peers: [peer], isProbe: true)
        }
        return Choice(peers: healthy.isEmpty ? candidates : healthy)
    }
}
