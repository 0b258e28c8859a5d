/// The open connections of one origin: how loaded each is, and which have room, by peer.
struct ConnectionTable {
    typealias ID = PoolState.ConnectionID

    struct Entry {
        let peer: Endpoint
        /// How many requests it can carry at once. Zero while it takes no new ones.
        var capacity: Int
        var load = 0

        var hasRoom: Bool { load < capacity }
        var isIdle: Bool { load == 0 && hasRoom }
    }

    private struct Peer {
        let endpoint: Endpoint
        var connectionCount = 0
        /// The last one is used first, so that a surplus stays idle long enough to be closed.
        var withRoom: [ID] = []
    }

    private var entries: [Entry?] = []
    private var freeIDs: [ID] = []
    private var peers: [Peer] = []
    private var peerIndices: [Endpoint: Int] = [:]
    /// A queue made of two stacks. It has every idle connection, and some that have been taken or closed since. Only
    /// `anyIdle()` drops those, so that taking a connection need not.
    private var idleQueue: (front: [ID], back: [ID]) = ([], [])
    private var isInIdleQueue: [Bool] = []

    var count: Int { entries.count - freeIDs.count }

    subscript(id: ID) -> Entry? { entries[id] }

    mutating func insert(peer endpoint: Endpoint, capacity: Int) -> ID {
        let id = freeIDs.popLast() ?? entries.count
        if id == entries.count {
            entries.append(nil)
            isInIdleQueue.append(false)
        }
        entries[id] = Entry(peer: endpoint, capacity: 0)
        let index = peerIndices[endpoint] ?? peers.count
        if index == peers.count { peers.append(Peer(endpoint: endpoint)) }
        peerIndices[endpoint] = index
        peers[index].connectionCount += 1
        update(id) { $0.capacity = capacity }
        return id
    }

    mutating func remove(_ id: ID) {
        guard let peer = entries[id]?.peer, let index = peerIndices[peer] else { return }
        update(id) { $0.capacity = 0 }
        entries[id] = nil
        freeIDs.append(id)
        peers[index].connectionCount -= 1
        guard peers[index].connectionCount == 0 else { return }
        peers.swapAt(index, peers.count - 1)
        peerIndices[peers[index].endpoint] = index
        peerIndices[peers.removeLast().endpoint] = nil
    }

    @inline(__always) mutating func update(_ id: ID, _ change: (inout Entry) -> Void) {
        guard let hadRoom = entries[id]?.hasRoom else { return }
        change(&entries[id]!)
        let hasRoom = entries[id]!.hasRoom
        if entries[id]!.isIdle, !isInIdleQueue[id] {
            isInIdleQueue[id] = true
            idleQueue.back.append(id)
        }
        guard hasRoom != hadRoom, let index = peers.count == 1 ? 0 : peerIndices[entries[id]!.peer] else { return }
        if hasRoom {
            peers[index].withRoom.append(id)
        } else if peers[index].withRoom.last == id {
            peers[index].withRoom.removeLast()
        } else {
            peers[index].withRoom.removeAll { $0 == id }
        }
    }

    @inline(__always) func withRoom(toAnyOf endpoints: [Endpoint]) -> ID? {
        for index in range(of: endpoints) {
            if let id = peers[index].withRoom.last, endpoints.contains(peers[index].endpoint) { return id }
        }
        return nil
    }

    func count(toAnyOf endpoints: [Endpoint]) -> Int {
        peers(among: endpoints).reduce(0) { $0 + $1.connectionCount }
    }

    func freeSlots(toAnyOf endpoints: [Endpoint]) -> Int {
        peers(among: endpoints).flatMap(\.withRoom).compactMap { entries[$0] }.reduce(0) { $0 + $1.capacity - $1.load }
    }

    func anyIdle(toAnyOf endpoints: [Endpoint]) -> ID? {
        peers(among: endpoints).flatMap(\.withRoom).first { entries[$0]?.isIdle == true }
    }

    mutating func anyIdle() -> ID? {
        while true {
            if idleQueue.front.isEmpty { while let id = idleQueue.back.popLast() { idleQueue.front.append(id) } }
            guard let id = idleQueue.front.last, entries[id]?.isIdle != true else { return idleQueue.front.last }
            isInIdleQueue[idleQueue.front.removeLast()] = false
        }
    }

    private func peers(among endpoints: [Endpoint]) -> LazyFilterSequence<ArraySlice<Peer>> {
        peers[range(of: endpoints)].lazy.filter { endpoints.contains($0.endpoint) }
    }

    /// The part of `peers` that can hold these endpoints. Hashing pays only when they are fewer than the peers.
    @inline(__always) private func range(of endpoints: [Endpoint]) -> Range<Int> {
        guard endpoints.count < peers.count else { return peers.indices }
        var (start, end) = (peers.count, 0)
        for endpoint in endpoints {
            if let index = peerIndices[endpoint] { (start, end) = (min(start, index), max(end, index + 1)) }
        }
        return min(start, end)..<end
    }
}
