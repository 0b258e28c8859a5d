import DirectHTTPCore

/// The open streams of a connection. Their numbers only grow, so an array stays sorted by itself and needs no hashing.
struct StreamTable {
    struct Entry {
        let id: Int32
        /// Nil once the exchange has ended, while the stream waits to be closed.
        var exchange: Exchange?
        var response = ResponseSequence()
    }

    private var entries: [Entry] = []

    var count: Int { entries.count }
    var exchanges: [Exchange] { entries.compactMap(\.exchange) }

    subscript(id: Int32) -> Exchange? { index(of: id).flatMap { entries[$0].exchange } }

    /// Zero if there are no exchanges, and as soon as one measures zero.
    func least(_ measure: (Exchange) -> Int) -> Int {
        var least: Int?
        // The newest is the likeliest to have nothing yet.
        for index in entries.indices.reversed() {
            guard let exchange = entries[index].exchange else { continue }
            least = min(least ?? .max, measure(exchange))
            if least == 0 { break }
        }
        return least ?? 0
    }

    mutating func insert(_ exchange: Exchange) { entries.append(Entry(id: exchange.streamID, exchange: exchange)) }

    mutating func detach(_ id: Int32) -> Exchange? { index(of: id).flatMap { entries[$0].exchange.take() } }

    mutating func remove(_ id: Int32) -> Entry? { index(of: id).map { entries.remove(at: $0) } }

    /// Nil if the stream has closed.
    @inline(__always) mutating func withResponse<Result>(
        on id: Int32, _ body: (inout ResponseSequence) throws(DirectError) -> Result
    ) throws(DirectError) -> Result? {
        guard let index = index(of: id) else { return nil }
        return try body(&entries[index].response)
    }

    private func index(of id: Int32) -> Int? {
        // Responses mostly come in order.
        if entries.first?.id == id { return 0 }
        var low = 0
        var high = entries.count
        while low < high {
            let middle = (low + high) / 2
            if entries[middle].id < id { low = middle + 1 } else { high = middle }
        }
        return low < entries.count && entries[low].id == id ? low : nil
    }
}
