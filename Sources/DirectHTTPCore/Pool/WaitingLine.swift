/// The requests that wait with the same demand, oldest first, and the connects started for them.
struct WaitingLine {
    let demand: Demand
    var connects: [PoolState.ConnectID] = []
    var servedCount = 0
    private var waiters = TicketQueue<Void>()

    init(demand: Demand) { self.demand = demand }

    var count: Int { waiters.count }
    var oldest: PoolState.WaiterID? { waiters.oldest }

    mutating func append(_ waiter: PoolState.WaiterID) { waiters.append((), as: waiter) }

    mutating func popOldest() -> PoolState.WaiterID? {
        guard let oldest, remove(oldest) else { return nil }
        return oldest
    }

    mutating func remove(_ waiter: PoolState.WaiterID) -> Bool { waiters.remove(waiter) != nil }
}
