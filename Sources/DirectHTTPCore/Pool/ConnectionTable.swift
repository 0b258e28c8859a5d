/// The open connections of one origin: how loaded each is, and which have room, by peer.
struct ConnectionTable {
    typealias ID = PoolState.ConnectionID

    struct Entry {
        let peer: Endpoint
        /// How many requests it can carry at once. Zero while it takes no new ones.
        var capacity: Int
        var load = 0

        var hasRoom: Bool { load < capacity }

        @inline(__always) fileprivate mutating func changesRoom(by change: (inout Entry) -> Void) -> Bool {
            let hadRoom = hasRoom
            change(&self)
            return hasRoom != hadRoom
        }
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

    var count: Int { entries.count - freeIDs.count }

    subscript(id: ID) -> Entry? { entries[id] }

    mutating func insert(peer endpoint: Endpoint, capacity: Int) -> ID {
        let id = freeIDs.popLast() ?? entries.count
        if id == entries.count { entries.append(nil) }
        entries[id] = Entry(peer: endpoint, capacity: 0)
        if !peers.contains(where: { $0.endpoint == endpoint }) { peers.append(Peer(endpoint: endpoint)) }
        peers[peerIndex(endpoint)].connectionCount += 1
        update(id) { $0.capacity = capacity }
        return id
    }

    mutating func remove(_ id: ID) {
        guard let entry = entries[id] else { return }
        update(id) { $0.capacity = 0 }
        entries[id] = nil
        freeIDs.append(id)
        let index = peerIndex(entry.peer)
        peers[index].connectionCount -= 1
        if peers[index].connectionCount == 0 { peers.remove(at: index) }
    }

    @inline(__always) mutating func update(_ id: ID, _ change: (inout Entry) -> Void) {
        guard entries[id]?.changesRoom(by: change) == true, let entry = entries[id] else { return }
        let index = peers.count == 1 ? 0 : peerIndex(entry.peer)
        if entry.hasRoom {
            peers[index].withRoom.append(id)
        } else if let position = peers[index].withRoom.lastIndex(of: id) {
            peers[index].withRoom.remove(at: position)
        }
    }

    func withRoom(toAnyOf endpoints: [Endpoint]) -> ID? {
        for index in peers.indices {
            if let id = peers[index].withRoom.last, endpoints.contains(peers[index].endpoint) { return id }
        }
        return nil
    }

    func count(toAnyOf endpoints: [Endpoint]) -> Int {
        peers.reduce(0) { $0 + (endpoints.contains($1.endpoint) ? $1.connectionCount : 0) }
    }

    func freeSlots(toAnyOf endpoints: [Endpoint]) -> Int {
        peers.lazy.filter { endpoints.contains($0.endpoint) }.flatMap(\.withRoom).reduce(0) { slots, id in
            slots + (entries[id].map { $0.capacity - $0.load } ?? 0)
        }
    }

    func anyIdle(toAnyOf endpoints: [Endpoint]?) -> ID? {
        for peer in peers where endpoints?.contains(peer.endpoint) ?? true {
            if let id = peer.withRoom.first(where: { entries[$0]?.load == 0 }) { return id }
        }
        return nil
    }

    private func peerIndex(_ endpoint: Endpoint) -> Int { peers.firstIndex { $0.endpoint == endpoint } ?? 0 }
}
