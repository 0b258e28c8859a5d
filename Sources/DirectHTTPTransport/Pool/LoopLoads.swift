import Synchronization

/// How many exchanges each loop has for an origin, so that work goes where there is room. Origins share a fixed
/// number of rows, which at worst makes a loop look busier than it is.
final class LoopLoads: Sendable {
    final class Load: Sendable {
        private let exchanges = Atomic(0)

        var count: Int { exchanges.load(ordering: .sequentiallyConsistent) }

        func add(_ count: Int) { exchanges.add(count, ordering: .sequentiallyConsistent) }
    }

    final class Row: Sendable {
        let loads: [Load]
        /// How many pools have requests that only their limit keeps waiting.
        let blockedPools = Atomic(0)
        private let first: Int

        fileprivate init(loopCount: Int, first: Int) {
            loads = (0..<loopCount).map { _ in Load() }
            self.first = first
        }

        /// Ties go to the same loop each time, which is the one that has a connection.
        var leastLoaded: Int {
            loads.indices.reduce(first) { loads[$1].count < loads[$0].count ? $1 : $0 }
        }
    }

    private let rows: [Row]

    init(loopCount: Int) { rows = (0..<256).map { Row(loopCount: loopCount, first: $0 % loopCount) } }

    func row(for origin: Origin) -> Row { rows[Int(origin.id.digest.magnitude % UInt(rows.count))] }
}
