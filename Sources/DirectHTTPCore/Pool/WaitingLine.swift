/// The requests that wait with the same demand, oldest first, and the connects started for them.
struct WaitingLine {
    let demand: Demand
    var connects: [PoolState.ConnectID] = []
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
