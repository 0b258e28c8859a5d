/// Matches the requests for one origin with its connections, and decides when to connect and what to close.
///
/// Each method reports something that happened. After any of them, carry out `nextAction` until it returns nil.
/// Requests are served oldest first among those that a connection's peer suits.
package struct PoolState {
    package typealias ConnectionID = Int
    /// Grows with each arrival, so the lower one has waited longer.
    package typealias WaiterID = Int
    package typealias ConnectID = Int

    package enum Action: Equatable {
        case assign(WaiterID, to: ConnectionID)
        case connect(ConnectID, Demand)
        case abandonConnect(ConnectID)
        /// Close this idle connection to make room. It has already left the pool.
        case evict(ConnectionID)
    }

    private let maxConnections: Int
    /// Whether that limit counts only the connections to a request's own peers, and not all of the origin's.
    private let limitsByPeers: Bool
    private let maxWaiters: Int
    /// How many requests the next connection will probably carry. Until that is known, one connect at a time is made,
    /// since a single HTTP/2 connection may serve everyone.
    private var expectedCapacity: Int?
    private var connections = ConnectionTable()
    private var lines: [WaitingLine] = []
    private var lastID = 0
    private var connectCount = 0
    private var abandonedConnects: [ConnectID] = []
    /// The line whose connect has just succeeded, which has the first claim on the connection.
    private var claim: (demand: Demand, connection: ConnectionID)?
    package private(set) var waiterCount = 0

    package init(maxConnections: Int, limitsByPeers: Bool = false, maxWaiters: Int, expectedCapacity: Int?) {
        self.limitsByPeers = limitsByPeers
        self.maxConnections = maxConnections
        self.maxWaiters = max(0, maxWaiters)
        self.expectedCapacity = expectedCapacity
    }

    package var isEmpty: Bool { connections.count == 0 && lines.isEmpty }
    package var connectionCount: Int { connections.count }
    package var anyIdle: ConnectionID? { connections.anyIdle(toAnyOf: nil) }

    // MARK: Requests

    /// The hot path: takes a slot on a connection if nobody has to be overtaken for it.
    package mutating func takeConnection(for demand: Demand) -> ConnectionID? {
        guard waiterCount == 0, !demand.needsNewConnection, let id = connections.withRoom(toAnyOf: demand.peers)
        else { return nil }
        connections.update(id) { $0.load += 1 }
        return id
    }

    /// Nil if too many are waiting already. Those for whom a slot is free or a connection is being opened do not count.
    package mutating func enqueue(_ demand: Demand) -> WaiterID? {
        let queued = waiterCount - connectCount
        let index = lines.firstIndex { $0.demand == demand } ?? lines.count
        let canConnect = queued <= 0 && !isAtLimit(index < lines.count ? lines[index] : WaitingLine(demand: demand))
        guard
            queued < maxWaiters || canConnect || queued - connections.freeSlots(toAnyOf: demand.peers) < maxWaiters
        else { return nil }
        if index == lines.count { lines.append(WaitingLine(demand: demand)) }
        lastID += 1
        lines[index].append(lastID)
        waiterCount += 1
        return lastID
    }

    package mutating func cancel(_ waiter: WaiterID) {
        guard let index = lines.indices.first(where: { lines[$0].remove(waiter) }) else { return }
        waiterCount -= 1
        guard lines[index].count == 0 else { return }
        abandonedConnects += lines[index].connects
        connectCount -= lines.remove(at: index).connects.count
    }

    package func connects(for demand: Demand) -> [ConnectID] { lines.first { $0.demand == demand }?.connects ?? [] }

    package func servedCount(for demand: Demand) -> Int { lines.first { $0.demand == demand }?.servedCount ?? 0 }

    /// The oldest of those whom only the limit keeps waiting. It holds once `nextAction` has returned nil.
    package var oldestBlocked: WaiterID? {
        oldestLine { wantsConnect($0) && isAtLimit($0) }.flatMap { lines[$0].oldest }
    }

    package func hasConnection(for demand: Demand) -> Bool { connections.count(toAnyOf: demand.peers) > 0 }

    // MARK: Connections

    package mutating func connectSucceeded(_ connect: ConnectID, peer: Endpoint, capacity: Int) -> ConnectionID {
        let id = connections.insert(peer: peer, capacity: capacity)
        expectedCapacity = max(1, capacity)
        if let index = endConnect(connect) {
            claim = (lines[index].demand, id)
            removeLineIfUnused(index)
        }
        return id
    }

    /// Returns the waiters that fail with the connect: one if the origin is reachable over other connections, and
    /// otherwise all but those for whom a connect is still running.
    package mutating func connectFailed(_ connect: ConnectID) -> [WaiterID] {
        guard let index = endConnect(connect) else { return [] }
        let isReachable = hasConnection(for: lines[index].demand)
        let uncovered = max(0, lines[index].count - lines[index].connects.count)
        let failed = (0..<(isReachable ? min(1, uncovered) : uncovered)).compactMap { _ in lines[index].popOldest() }
        waiterCount -= failed.count
        removeLineIfUnused(index)
        return failed
    }

    /// Drops a connect that has not begun, if its waiters have been served otherwise.
    package mutating func dropIfUnneeded(_ connect: ConnectID) -> Bool {
        guard let line = lines.first(where: { $0.connects.contains(connect) }), line.connects.count > line.count,
            let index = endConnect(connect)
        else { return false }
        removeLineIfUnused(index)
        return true
    }

    package mutating func released(_ connection: ConnectionID) { connections.update(connection) { $0.load -= 1 } }

    package mutating func capacityChanged(_ connection: ConnectionID, to capacity: Int) {
        connections.update(connection) { $0.capacity = capacity }
        if capacity > 0 { expectedCapacity = capacity }
    }

    package mutating func closed(_ connection: ConnectionID) {
        connections.remove(connection)
        if claim?.connection == connection { claim = nil }
    }

    // MARK: Decisions

    package mutating func nextAction() -> Action? {
        if let connect = abandonedConnects.popLast() { return .abandonConnect(connect) }
        guard waiterCount > 0 else {
            claim = nil
            return nil
        }
        return honourClaim() ?? makeRoomForStarvedLine() ?? serveOldest() ?? startConnect()
    }

    private mutating func honourClaim() -> Action? {
        guard let (demand, id) = claim else { return nil }
        guard connections[id]?.hasRoom == true, let index = lines.firstIndex(where: { $0.demand == demand }),
            let action = assign(from: index, to: id)
        else {
            claim = nil
            return nil
        }
        return action
    }

    /// At the limit, a line that no connection suits would wait for as long as the others stay busy. So an idle
    /// connection is closed to make room when that line has waited longest, or when nobody else wants the connection.
    private mutating func makeRoomForStarvedLine() -> Action? {
        guard let waiting = oldestLine(where: { wantsConnect($0) && !canBeServed($0) && isAtLimit($0) }),
            let idle = connections.anyIdle(toAnyOf: limitsByPeers ? lines[waiting].demand.peers : nil)
        else { return nil }
        if let rival = oldestLine(where: canBeServed) {
            let line = lines[waiting]
            let hasOwn = !line.demand.needsNewConnection && hasConnection(for: line.demand)
            guard !hasOwn, line.connects.isEmpty, line.oldest ?? .max < lines[rival].oldest ?? .max else { return nil }
        }
        connections.remove(idle)
        return .evict(idle)
    }

    private mutating func serveOldest() -> Action? {
        guard let index = oldestLine(where: canBeServed),
            let id = connections.withRoom(toAnyOf: lines[index].demand.peers)
        else { return nil }
        return assign(from: index, to: id)
    }

    private mutating func startConnect() -> Action? {
        guard let index = oldestLine(where: { wantsConnect($0) && !isAtLimit($0) }) else { return nil }
        lastID += 1
        connectCount += 1
        lines[index].connects.append(lastID)
        return .connect(lastID, lines[index].demand)
    }

    private mutating func assign(from index: Int, to id: ConnectionID) -> Action? {
        guard let waiter = lines[index].popOldest() else { return nil }
        waiterCount -= 1
        lines[index].servedCount += 1
        connections.update(id) { $0.load += 1 }
        removeLineIfUnused(index)
        return .assign(waiter, to: id)
    }

    private func isAtLimit(_ line: WaitingLine) -> Bool {
        guard limitsByPeers else { return connections.count + connectCount >= maxConnections }
        return connections.count(toAnyOf: line.demand.peers) + line.connects.count >= maxConnections
    }

    private func canBeServed(_ line: WaitingLine) -> Bool {
        !line.demand.needsNewConnection && connections.withRoom(toAnyOf: line.demand.peers) != nil
    }

    private func wantsConnect(_ line: WaitingLine) -> Bool {
        guard line.demand.freshness != .exclusive else { return line.connects.count < line.count }
        guard let expectedCapacity else { return line.connects.isEmpty }
        return line.connects.count < (line.count - 1) / expectedCapacity + 1
    }

    private func oldestLine(where isEligible: (WaitingLine) -> Bool) -> Int? {
        var found: (index: Int, waiter: WaiterID)?
        for index in lines.indices {
            guard let waiter = lines[index].oldest, waiter < found?.waiter ?? .max else { continue }
            if isEligible(lines[index]) { found = (index, waiter) }
        }
        return found?.index
    }

    private mutating func endConnect(_ connect: ConnectID) -> Int? {
        guard let index = lines.firstIndex(where: { $0.connects.contains(connect) }) else { return nil }
        lines[index].connects.removeAll { $0 == connect }
        connectCount -= 1
        return index
    }

    private mutating func removeLineIfUnused(_ index: Int) {
        if lines[index].count == 0, lines[index].connects.isEmpty { lines.remove(at: index) }
    }
}
