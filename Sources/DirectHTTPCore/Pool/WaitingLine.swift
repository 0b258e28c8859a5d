/// What a request asks of a connection to its origin.
package struct Demand: Sendable, Equatable {
    package enum Freshness: Sendable {
        case any
        /// A connection that has carried nothing before.
        case new
        /// A new connection that carries nothing else, then or later.
        case exclusive
    }

    /// The peers that it may travel to.
    package var addresses: [IPAddress]
    /// Where the proxy is, if the peers are reached through a tunnel. Any that answers will do.
    package var proxyAddresses: [IPAddress] = []
    package var connectTimeout: Interval
    package var freshness: Freshness

    package init(addresses: [IPAddress], connectTimeout: Interval, freshness: Freshness = .any) {
        self.addresses = addresses
        self.connectTimeout = connectTimeout
        self.freshness = freshness
    }

    var needsNewConnection: Bool { freshness != .any }

    /// The order of the addresses does not matter: resolvers rotate their answers.
    package static func == (left: Demand, right: Demand) -> Bool {
        left.connectTimeout == right.connectTimeout && left.freshness == right.freshness
            && (left.addresses == right.addresses || Set(left.addresses) == Set(right.addresses))
    }
}

/// The requests that wait with the same demand, oldest first, and the dials started for them.
struct WaitingLine {
    let demand: Demand
    var dials: [PoolState.DialID] = []
    /// Leaving is constant time: those who left stay here until they reach the front or outnumber the rest.
    private var arrivals: ArraySlice<PoolState.WaiterID> = []
    private var present: Set<PoolState.WaiterID> = []

    init(demand: Demand) { self.demand = demand }

    var count: Int { present.count }
    var oldest: PoolState.WaiterID? { arrivals.first }

    mutating func append(_ waiter: PoolState.WaiterID) {
        arrivals.append(waiter)
        present.insert(waiter)
    }

    mutating func popOldest() -> PoolState.WaiterID? {
        guard let oldest, remove(oldest) else { return nil }
        return oldest
    }

    mutating func remove(_ waiter: PoolState.WaiterID) -> Bool {
        guard present.remove(waiter) != nil else { return false }
        while let first = arrivals.first, !present.contains(first) { arrivals.removeFirst() }
        if arrivals.endIndex > 2 * present.count + 64 { arrivals = Array(arrivals.filter(present.contains))[...] }
        return true
    }
}
