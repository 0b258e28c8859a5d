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
        case connect(ConnectID, ConnectionRequest)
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
    private var expectedCapacity: Int
    private var connections = ConnectionTable()
    private var lines = WaitingLines()
    /// The most waiters that a line has had since nobody waited.
    private var longestLine = 0
    private var lastID = 0
    private var connectCount = 0
    private var abandonedConnects: [ConnectID] = []
    private var linesWithSurplusConnects: [ObjectIdentifier: WaitingLine] = [:]
    /// A connection that has just opened goes first to the line that it was opened for.
    private var justOpened: (connection: ConnectionID, line: WaitingLine)?
    package private(set) var waiterCount = 0

    package init(maxConnections: Int, limitsByPeers: Bool = false, maxWaiters: Int, expectedCapacity: Int?) {
        self.limitsByPeers = limitsByPeers
        self.maxConnections = maxConnections
        self.maxWaiters = max(0, maxWaiters)
        self.expectedCapacity = expectedCapacity ?? .max
    }

    package var isEmpty: Bool { connections.count == 0 && lines.byRequest.isEmpty }
    package var connectionCount: Int { connections.count }
    package var anyIdle: ConnectionID? { mutating get { connections.anyIdle() } }

    // MARK: Requests

    /// The hot path: takes a slot on a connection if nobody has to be overtaken for it.
    package mutating func takeConnection(for request: ConnectionRequest) -> ConnectionID? {
        guard waiterCount == 0, !request.needsNewConnection, let id = connections.withRoom(toAnyOf: request.peers)
        else { return nil }
        connections.update(id) { $0.load += 1 }
        return id
    }

    /// Nil if too many are waiting already. Those for whom a slot is free or a connection is being opened do not count.
    package mutating func enqueue(_ request: ConnectionRequest) -> WaiterID? {
        let queued = waiterCount - connectCount
        let line = lines[request] ?? WaitingLine(request: request)
        let canConnect = queued <= 0 && !isAtOriginLimit && !isAtPeerLimit(line)
        guard
            queued < maxWaiters || canConnect || queued - connections.freeSlots(toAnyOf: request.peers) < maxWaiters
        else { return nil }
        if line.isUnused { lines.insert(line) }
        let waiter = newID(in: line)
        line.waiters.append((), as: waiter)
        longestLine = max(waiterCount == 0 ? 0 : longestLine, line.count)
        waiterCount += 1
        update(line)
        return waiter
    }

    package mutating func cancel(_ waiter: WaiterID) {
        guard let line = lines.byID[waiter] else { return }
        remove(waiter, from: line)
        if line.count == 0 {
            abandonedConnects += line.connects
            for connect in line.connects { _ = endConnect(connect) }
        }
        update(line)
    }

    package func connects(for request: ConnectionRequest) -> [ConnectID] { lines[request]?.connects ?? [] }

    package func servedCount(for request: ConnectionRequest) -> Int { lines[request]?.servedCount ?? 0 }

    /// The oldest waiter that only the limit keeps waiting. Valid once `nextAction` has returned nil.
    package var oldestBlocked: WaiterID? { blockedLine?.waiters.oldest }

    package func hasConnection(for request: ConnectionRequest) -> Bool { connections.count(toAnyOf: request.peers) > 0 }

    // MARK: Connections

    package mutating func connectSucceeded(_ connect: ConnectID, peer: Endpoint, capacity: Int) -> ConnectionID {
        let id = connections.insert(peer: peer, capacity: capacity)
        expect(max(1, capacity))
        if let line = endConnect(connect) {
            justOpened = (id, line)
            update(line)
        }
        updateLines(at: peer)
        return id
    }

    /// Returns the waiters that fail with the connect: one if the origin is reachable over other connections, and
    /// otherwise all but those for whom a connect is still running.
    package mutating func connectFailed(_ connect: ConnectID) -> [WaiterID] {
        guard let line = endConnect(connect) else { return [] }
        let uncovered = max(0, line.count - line.connects.count)
        let failures = hasConnection(for: line.request) ? min(1, uncovered) : uncovered
        defer { update(line) }
        return (0..<failures).compactMap { _ in removeOldest(from: line) }
    }

    /// The connects for which `dropIfUnneeded` may have become true since the last call.
    package mutating func takeSurplusConnects() -> [ConnectID] {
        exchange(&linesWithSurplusConnects, with: [:]).values.flatMap(\.connects)
    }

    /// Drops a connect that has not begun, if its waiters have been served otherwise.
    package mutating func dropIfUnneeded(_ connect: ConnectID) -> Bool {
        guard let line = lines.byID[connect], line.connects.count > line.count else { return false }
        _ = endConnect(connect)
        update(line)
        return true
    }

    package mutating func released(_ connection: ConnectionID) {
        connections.update(connection) { $0.load -= 1 }
        if waiterCount > 0 { updateLines(at: connections[connection]?.peer) }
    }

    package mutating func capacityChanged(_ connection: ConnectionID, to capacity: Int) {
        connections.update(connection) { $0.capacity = capacity }
        if capacity > 0 { expect(capacity) }
        updateLines(at: connections[connection]?.peer)
    }

    package mutating func closed(_ connection: ConnectionID) {
        let peer = connections[connection]?.peer
        connections.remove(connection)
        if justOpened?.connection == connection { justOpened = nil }
        updateLines(at: peer)
    }

    // MARK: Decisions

    package mutating func nextAction() -> Action? {
        if let connect = abandonedConnects.popLast() { return .abandonConnect(connect) }
        if let (id, line) = justOpened, connections[id]?.hasRoom == true, line.count > 0 { return assign(line, to: id) }
        justOpened = nil
        return waiterCount == 0 ? nil : evictForBlockedLine() ?? serveOldest() ?? startConnect()
    }

    /// At the limit, a line that no connection suits would wait for as long as the others stay busy. So an idle
    /// connection is closed to make room when that line has waited longest, or when nobody else wants the connection.
    private mutating func evictForBlockedLine() -> Action? {
        guard let line = blockedLine,
            let idle = limitsByPeers ? connections.anyIdle(toAnyOf: line.request.peers) : connections.anyIdle()
        else { return nil }
        if let rival = lines.oldest(.servable)?.waiters.oldest {
            let hasOwn = !line.request.needsNewConnection && hasConnection(for: line.request)
            guard !hasOwn, line.connects.isEmpty, line.waiters.oldest ?? .max < rival else { return nil }
        }
        closed(idle)
        return .evict(idle)
    }

    private mutating func serveOldest() -> Action? {
        guard let line = lines.oldest(.servable), let id = connections.withRoom(toAnyOf: line.request.peers)
        else { return nil }
        return assign(line, to: id)
    }

    private mutating func startConnect() -> Action? {
        guard !isAtOriginLimit, let line = lines.oldest(.needsConnect) else { return nil }
        let connect = newID(in: line)
        line.connects.append(connect)
        connectCount += 1
        update(line)
        return .connect(connect, line.request)
    }

    private mutating func assign(_ line: WaitingLine, to id: ConnectionID) -> Action? {
        guard let waiter = removeOldest(from: line) else { return nil }
        line.servedCount += 1
        connections.update(id) { $0.load += 1 }
        update(line)
        updateLines(at: connections[id]?.peer)
        return .assign(waiter, to: id)
    }

    private var blockedLine: WaitingLine? { lines.oldest(isAtOriginLimit ? .needsConnect : .atPeerLimit) }

    private var isAtOriginLimit: Bool { !limitsByPeers && connections.count + connectCount >= maxConnections }

    private func isAtPeerLimit(_ line: WaitingLine) -> Bool {
        limitsByPeers && connections.count(toAnyOf: line.request.peers) + line.connects.count >= maxConnections
    }

    /// Nil while the line only waits for the connects that it has.
    private func status(of line: WaitingLine) -> WaitingLine.Status? {
        if !line.request.needsNewConnection, connections.withRoom(toAnyOf: line.request.peers) != nil {
            return .servable
        }
        let capacity = line.request.freshness == .exclusive ? 1 : expectedCapacity
        guard line.connects.count <= (line.count - 1) / capacity else { return nil }
        return isAtPeerLimit(line) ? .atPeerLimit : .needsConnect
    }

    // MARK: Bookkeeping

    /// Must follow every change to what `status` reads.
    private mutating func update(_ line: WaitingLine) {
        lines.setStatus(of: line, to: line.count > 0 ? status(of: line) : nil)
        if line.connects.count > line.count { linesWithSurplusConnects[ObjectIdentifier(line)] = line }
        if line.isUnused { lines.remove(line) }
    }

    private mutating func updateLines(at peer: Endpoint?) {
        if let line = lines.only { return update(line) }
        guard let peer, let affected = lines.byPeer[peer] else { return }
        for line in affected { update(line) }
    }

    private mutating func expect(_ capacity: Int) {
        let old = exchange(&expectedCapacity, with: capacity)
        // A line that fits on one connection either way keeps its status.
        guard old != capacity, min(old, capacity) < longestLine else { return }
        for line in lines.byRequest.values { update(line) }
    }

    private mutating func newID(in line: WaitingLine) -> Int {
        lastID += 1
        lines.byID[lastID] = line
        return lastID
    }

    private mutating func remove(_ waiter: WaiterID, from line: WaitingLine) {
        line.waiters.remove(waiter)
        lines.byID[waiter] = nil
        waiterCount -= 1
    }

    private mutating func removeOldest(from line: WaitingLine) -> WaiterID? {
        guard let waiter = line.waiters.oldest else { return nil }
        remove(waiter, from: line)
        return waiter
    }

    private mutating func endConnect(_ connect: ConnectID) -> WaitingLine? {
        guard let line = lines.byID.removeValue(forKey: connect) else { return nil }
        line.connects.removeAll { $0 == connect }
        connectCount -= 1
        return line
    }
}
