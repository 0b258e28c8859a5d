import DirectHTTPCore

/// The exchanges of an HTTP/2 or HTTP/3 connection, and their account with the pool.
///
/// Stream numbers only grow, so an array stays sorted by itself and needs no hashing.
final class StreamTable<Detail> {
    /// The exchange is nil once it has ended, while its stream waits to be closed.
    private var entries: [(id: Int32, exchange: Exchange?, detail: Detail)] = []
    /// Exchanges that have no stream yet.
    var waiting: [Exchange] = []
    /// Streams that this read has brought something for.
    private(set) var unpublished: [Int32] = []
    /// Streams that this write has taken some of the body from.
    private var uploading: [Int32] = []
    private(set) var hasAnswered = false
    private var isSuspended = false
    private let pooled: PooledConnection
    var capacity: Int { didSet { pooled.setCapacity(capacity) } }

    init(pooled: PooledConnection, capacity: Int) { (self.pooled, self.capacity) = (pooled, capacity) }

    var count: Int { entries.count }
    var isEmpty: Bool { entries.isEmpty && waiting.isEmpty }
    var exchanges: [Exchange] { entries.compactMap(\.exchange) + waiting }

    subscript(id: Int32) -> Exchange? { index(of: id).flatMap { entries[$0].exchange } }

    subscript(detailOf id: Int32) -> Detail? {
        get { index(of: id).map { entries[$0].detail } }
        set { if let newValue, let index = index(of: id) { entries[index].detail = newValue } }
    }

    /// Zero if there are no exchanges, and as soon as one measures zero.
    func least(_ measure: (Exchange) -> Int) -> Int {
        var least: Int?
        // The newest is the likeliest to have nothing yet.
        for index in entries.indices.reversed() {
            guard let exchange = entries[index].exchange else { continue }
            least = min(least ?? .max, max(0, measure(exchange)))
            if least == 0 { break }
        }
        return least ?? 0
    }

    private func index(of id: Int32) -> Int? {
        // Responses mostly come in order.
        if !entries.isEmpty, entries[0].id == id { return 0 }
        var (low, high) = (0, entries.count)
        while low < high {
            let middle = (low + high) / 2
            if entries[middle].id < id { low = middle + 1 } else { high = middle }
        }
        return low < entries.count && entries[low].id == id ? low : nil
    }

    // MARK: Coming and going

    func open(_ id: Int32, for exchange: Exchange, _ detail: Detail) {
        exchange.streamID = id
        entries.append((id, exchange, detail))
    }

    /// The exchange leaves. Its stream keeps its slot until it is closed.
    @discardableResult func detach(_ id: Int32) -> Exchange? {
        guard let index = index(of: id), let exchange = entries[index].exchange.take() else { return nil }
        pooled.exchangeLeft()
        return exchange
    }

    /// Returns the exchange, if it had not left yet.
    func close(_ id: Int32) -> Exchange? {
        guard let index = index(of: id) else { return nil }
        defer { pooled.slotFreed() }
        guard let exchange = entries.remove(at: index).exchange else { return nil }
        pooled.exchangeLeft()
        return exchange
    }

    /// False if the exchange has a stream.
    func withdraw(_ exchange: Exchange) -> Bool {
        guard let index = waiting.firstIndex(where: { $0 === exchange }) else { return false }
        waiting.remove(at: index)
        pooled.release()
        return true
    }

    /// For a connection that has left its pool.
    func removeAll() -> [Exchange] {
        defer { (entries, waiting) = ([], []) }
        return exchanges
    }

    /// After a timeout, the connection gets no request until the server has been heard from.
    func suspend() {
        isSuspended = true
        pooled.setCapacity(0)
    }

    func serverWasHeard() {
        if isSuspended { pooled.setCapacity(capacity) }
        isSuspended = false
    }

    // MARK: Traffic

    func nextUpload(upTo count: Int, on id: Int32) -> Upload.Piece? {
        guard let exchange = self[id] else { return nil }
        if uploading.last != id { uploading.append(id) }
        do { return try exchange.nextUpload(upTo: count) } catch { exchange.abort(error) }
        return nil
    }

    func reportUploads() {
        while let id = uploading.popLast() { self[id]?.reportUpload() }
    }

    func receive(_ block: HeaderBlock, version: ProtocolVersion, for exchange: Exchange) throws(DirectError) {
        exchange.madeProgress()
        guard let status = block.status else { return try exchange.receive(trailers: block.headers) }
        guard status >= 200 else { return try exchange.receiveInterim(status: status) }
        try exchange.receive(block.head(status: status, version: version, answering: exchange.head))
        hasAnswered = true
        // WebSockets hold their streams for long, so a connection that is full of them makes way for another.
        if status == 421 || (exchange.state.isUpgraded && count >= capacity) { pooled.retire() }
        markUnpublished(exchange.streamID)
    }

    func markUnpublished(_ id: Int32) {
        if unpublished.last != id { unpublished.append(id) }
    }

    func publish() {
        for index in unpublished.indices { self[unpublished[index]]?.publish() }
        unpublished.removeAll(keepingCapacity: true)
    }
}
