/// The requests that wait for the same kind of connection, oldest first, and the connects started for them.
final class WaitingLine {
    enum Status: Int {
        /// A connection has room for the line's oldest request.
        case servable
        case needsConnect
        /// It needs a connect too, but its peers have as many connections as they may.
        case atPeerLimit
    }

    let request: ConnectionRequest
    var waiters = TicketQueue<Void>()
    var connects: [PoolState.ConnectID] = []
    var servedCount = 0
    fileprivate var heapEntry: (status: Status, handle: TimerHandle)?

    init(request: ConnectionRequest) { self.request = request }

    var count: Int { waiters.count }
    var isUnused: Bool { count == 0 && connects.isEmpty }
}

/// A pool's lines, indexed so that no event has to visit them all: every request may have an address of its own.
struct WaitingLines {
    private(set) var byRequest: [ConnectionRequest: WaitingLine] = [:]
    private(set) var byPeer: [Endpoint: [WaitingLine]] = [:]
    /// By the IDs of their waiters and connects, which come from one counter.
    var byID: [Int: WaitingLine] = [:]
    /// Spares the hashing in the usual case, in which one line has been alone from its start.
    private(set) var only: WaitingLine?
    /// One for each status. The ID of a line's oldest waiter serves as its time.
    private var heaps: [DeadlineHeap] = Array(repeating: DeadlineHeap(), count: 3)

    subscript(request: ConnectionRequest) -> WaitingLine? { only?.request == request ? only : byRequest[request] }

    func oldest(_ status: WaitingLine.Status) -> WaitingLine? {
        let time = heaps[status.rawValue].earliest
        return time == .never ? nil : byID[Int(time.nanoseconds)]
    }

    mutating func insert(_ line: WaitingLine) {
        byRequest[line.request] = line
        for peer in line.request.peers { byPeer[peer, default: []].append(line) }
        only = byRequest.count == 1 ? line : nil
    }

    mutating func remove(_ line: WaitingLine) {
        byRequest[line.request] = nil
        for peer in line.request.peers {
            byPeer[peer]?.removeAll { $0 === line }
            if byPeer[peer]?.isEmpty == true { byPeer[peer] = nil }
        }
        only = nil
    }

    mutating func setStatus(of line: WaitingLine, to status: WaitingLine.Status?) {
        if let old = line.heapEntry.take() { heaps[old.status.rawValue].remove(old.handle) }
        guard let status, let waiter = line.waiters.oldest else { return }
        line.heapEntry = (status, heaps[status.rawValue].insert(Instant(nanoseconds: Int64(waiter))))
    }
}
