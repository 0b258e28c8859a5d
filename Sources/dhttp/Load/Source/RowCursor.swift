import Synchronization

/// Which row of the table comes next. Each request has a position of its own at each address, since with a single one
/// a request that is every tenth would only ever get every tenth row.
final class RowCursor: Sendable {
    private let rowCount: Int
    private let spread: Int
    /// By request: how far into an address's part of the table it starts.
    private let offsets: [Int]
    private let uses = Mutex<[Int: Int]>([:])

    /// Each starts at its own share of the table, so that rows come again as late as they can.
    init(rowCount: Int, weights: [Int], spread: Int) {
        self.rowCount = rowCount
        self.spread = spread
        let total = weights.reduce(0, +)
        var earlier = 0
        offsets = weights.map { weight in
            defer { earlier += weight }
            return rowCount / spread * earlier / total
        }
    }

    func next(entry: Int, addressIndex: Int) -> Int {
        let use = uses.withLock { uses in
            defer { uses[entry * spread + addressIndex, default: 0] += 1 }
            return uses[entry * spread + addressIndex] ?? 0
        }
        let part = addressIndex * (rowCount / spread) + min(addressIndex, rowCount % spread)
        return (part + offsets[entry] + use) % rowCount
    }
}
