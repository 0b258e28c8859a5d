import DirectHTTPCore

/// Requests, connects and connections around a `PoolState`. As on a loop, several events may come before it is asked
/// what to do, except after a connect has succeeded.
struct PoolSimulation: Simulation {
    enum Event: CaseIterable {
        case servedAtOnce, servedAfterWaiting, servedExclusively, refused, cancelled, failedWithConnect,
            lostWithConnection
        case evicted, connectAbandoned, abandonedConnectEnded, retired, capacityBelowLoad
    }

    private struct Connection {
        let peer: Endpoint
        var capacity: Int
        var requests: [Int] = []
        var isUsed = false
        var isRetired = false
    }

    private static let routes: [[Endpoint]] = [[.loopback(1)], [.loopback(2)], [.loopback(2), .loopback(1)]]

    private(set) var seen: Set<Event> = []
    private var random: SeededGenerator
    private let maxConnections: Int
    private let maxWaiters: Int
    private let maxCapacity: Int
    private var pool: PoolState
    private var allNeeds: [ConnectionRequest] = []
    private var unfinished: Set<Int> = []
    private var waiters: [PoolState.WaiterID: Int] = [:]
    private var connects: [PoolState.ConnectID: ConnectionRequest] = [:]
    private var endedConnects: Set<PoolState.ConnectID> = []
    private var connections: [PoolState.ConnectionID: Connection] = [:]

    init(seed: Int) {
        random = SeededGenerator(seed: seed)
        (maxConnections, maxWaiters, maxCapacity) = (
            random.number(in: 1...4), random.pick([0, 3, 12]), random.pick([1, 3])
        )
        pool = PoolState(
            maxConnections: maxConnections, maxWaiters: maxWaiters, expectedCapacity: random.pick([nil, 1]))
    }

    mutating func run() throws {
        for _ in 0..<200 {
            for _ in 0..<random.number(in: 1...4) { try disturb() }
            try act()
        }
        // From here on all goes well, so whoever is left must be served.
        for _ in 0..<1000 where !unfinished.isEmpty || !connects.isEmpty {
            try succeedConnect()
            try release()
            try act()
        }
        try check(unfinished.isEmpty, "every request ends")
        for id in connections.keys.sorted() { try close(id) }
        try check(pool.isEmpty && pool.nextAction() == nil, "nothing is left in the pool")
    }

    // MARK: Events

    private mutating func disturb() throws {
        switch random.number(in: 0...15) {
        case 0...3: for _ in 0..<random.pick([1, 1, 1, 8]) { try arrive() }
        case 4...6: try succeedConnect()
        case 7: try failConnect()
        case 8...12: try release()
        case 13: if let id = random.key(of: connections) { try close(id) }
        case 14: try changeCapacity()
        default:
            guard let waiter = random.key(of: waiters) else { return }
            pool.cancel(waiter)
            try finish(waiters.removeValue(forKey: waiter), .cancelled)
        }
    }

    private mutating func arrive() throws {
        let request = allNeeds.count
        let needs = ConnectionRequest(
            peers: random.pick(Self.routes),
            freshness: random.pick([.any, .any, .any, .any, .new, .exclusive]))
        allNeeds.append(needs)
        unfinished.insert(request)
        if let id = pool.takeConnection(for: needs) {
            try check(waiters.isEmpty, "a newcomer overtakes nobody")
            try carry(request, on: id, isJustOpened: false)
            seen.insert(.servedAtOnce)
        } else if let waiter = pool.enqueue(needs) {
            try check(waiters.updateValue(request, forKey: waiter) == nil, "each waiter has a number of its own")
            try check(waiters.count <= maxWaiters + maxConnections * maxCapacity, "the queue keeps its limit")
        } else {
            try check(waiters.count >= maxWaiters, "only a full queue refuses")
            try finish(request, .refused)
        }
    }

    private mutating func succeedConnect() throws {
        guard let (connect, needs) = endConnect() else { return }
        let connection = Connection(peer: random.pick(needs.peers), capacity: random.number(in: 1...maxCapacity))
        let id = pool.connectSucceeded(connect, peer: connection.peer, capacity: connection.capacity)
        try check(connections.updateValue(connection, forKey: id) == nil, "each connection has a number of its own")
        try act(justOpened: id)
    }

    private mutating func failConnect() throws {
        guard let (connect, needs) = endConnect() else { return }
        for waiter in pool.connectFailed(connect) {
            try check(waiters[waiter].map { allNeeds[$0] } == needs, "a connect fails only those it was for")
            try finish(waiters.removeValue(forKey: waiter), .failedWithConnect)
        }
    }

    private mutating func endConnect() -> (PoolState.ConnectID, ConnectionRequest)? {
        guard let connect = random.key(of: connects) else { return nil }
        endedConnects.insert(connect)
        return connects.removeValue(forKey: connect).map { (connect, $0) }
    }

    private mutating func release() throws {
        guard let id = random.key(of: connections.filter { !$1.requests.isEmpty }) else { return }
        try finish(connections[id]!.requests.removeFirst(), nil)
        pool.released(id)
        if connections[id]!.isRetired, connections[id]!.requests.isEmpty { try close(id) }
    }

    private mutating func changeCapacity() throws {
        guard let id = random.key(of: connections.filter { !$1.isRetired }) else { return }
        let capacity = random.number(in: 0...maxCapacity)
        guard capacity > 0 else {
            seen.insert(.retired)
            return try retire(id)
        }
        if capacity < connections[id]!.requests.count { seen.insert(.capacityBelowLoad) }
        connections[id]!.capacity = capacity
        pool.capacityChanged(id, to: capacity)
    }

    private mutating func retire(_ id: PoolState.ConnectionID) throws {
        (connections[id]!.capacity, connections[id]!.isRetired) = (0, true)
        pool.capacityChanged(id, to: 0)
        if connections[id]!.requests.isEmpty { try close(id) }
    }

    private mutating func close(_ id: PoolState.ConnectionID) throws {
        for request in connections.removeValue(forKey: id)!.requests { try finish(request, .lostWithConnection) }
        pool.closed(id)
    }

    // MARK: The pool's decisions

    private mutating func act(justOpened: PoolState.ConnectionID? = nil) throws {
        while let action = pool.nextAction() {
            switch action {
            case .assign(let waiter, let id):
                try assign(waiter, to: id, isJustOpened: id == justOpened)
            case .connect(let id, let needs):
                try check(waiters.values.contains { allNeeds[$0] == needs }, "a connect is for someone")
                connects[id] = needs
            case .abandonConnect(let id):
                try check(
                    connects.removeValue(forKey: id) != nil || endedConnects.contains(id), "a connect is abandoned once"
                )
                seen.insert(endedConnects.contains(id) ? .abandonedConnectEnded : .connectAbandoned)
            case .evict(let id):
                try check(connections[id]?.requests == [], "only an idle connection is evicted")
                seen.insert(.evicted)
                try retire(id)
            }
            try check(connections.count + connects.count <= maxConnections, "the connections keep their limit")
        }
        try check(pool.waiterCount == waiters.count, "the pool knows who waits")
        for needs in waiters.values.map({ allNeeds[$0] }) where needs.freshness == .any {
            let isSlotFree = connections.values.contains {
                $0.requests.count < $0.capacity && needs.peers.contains($0.peer)
            }
            try check(!isSlotFree, "nobody waits beside a free slot")
        }
        try check(
            waiters.isEmpty || !connects.isEmpty || connections.values.contains { !$0.requests.isEmpty },
            "whoever waits has something to wait for")
    }

    private mutating func assign(_ waiter: PoolState.WaiterID, to id: PoolState.ConnectionID, isJustOpened: Bool) throws
    {
        guard let request = waiters.removeValue(forKey: waiter) else {
            return try check(false, "only waiters are served")
        }
        try check(
            !waiters.values.contains { $0 < request && allNeeds[$0] == allNeeds[request] }, "equals are served in order"
        )
        try carry(request, on: id, isJustOpened: isJustOpened)
        seen.insert(.servedAfterWaiting)
    }

    private mutating func carry(_ request: Int, on id: PoolState.ConnectionID, isJustOpened: Bool) throws {
        guard let connection = connections[id] else { return try check(false, "only open connections are used") }
        let needs = allNeeds[request]
        try check(needs.peers.contains(connection.peer), "a request goes only to a peer that it allows")
        try check(connection.requests.count < connection.capacity, "a connection keeps its capacity")
        try check(needs.freshness == .any || isJustOpened, "a request that needs a new connection gets one")
        connections[id]!.requests.append(request)
        connections[id]!.isUsed = true
        guard needs.freshness == .exclusive else { return }
        try check(!connection.isUsed, "an exclusive connection has carried nothing else")
        seen.insert(.servedExclusively)
        try retire(id)
    }

    private mutating func finish(_ request: Int?, _ event: Event?) throws {
        try check(request.flatMap { unfinished.remove($0) } != nil, "a request ends only once")
        if let event { seen.insert(event) }
    }
}
