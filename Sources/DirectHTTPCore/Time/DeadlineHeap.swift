/// A small index that is reused after removal, so that an array can hold what belongs to it.
package typealias TimerHandle = Int

/// A binary heap of deadlines in which any entry can be removed in logarithmic time.
package struct DeadlineHeap {
    private var entries: [(deadline: Instant, handle: TimerHandle)] = []
    private var positions: [Int] = []
    private var freeHandles: [TimerHandle] = []

    package init() {}

    package var earliest: Instant { entries.first?.deadline ?? .never }
    package var earliestHandle: TimerHandle? { entries.first?.handle }

    package mutating func insert(_ deadline: Instant) -> TimerHandle {
        let handle = freeHandles.popLast() ?? positions.count
        if handle == positions.count { positions.append(0) }
        entries.append((deadline, handle))
        settle(from: entries.count - 1)
        return handle
    }

    package mutating func remove(_ handle: TimerHandle) {
        let position = positions[handle]
        let last = entries.removeLast()
        freeHandles.append(handle)
        guard position < entries.count else { return }
        entries[position] = last
        settle(from: position)
    }

    /// Moves the entry at `start` up or down to where it belongs.
    private mutating func settle(from start: Int) {
        entries.withUnsafeMutableBufferPointer { entries in
            positions.withUnsafeMutableBufferPointer { positions in
                let entry = entries[start]
                var hole = start
                func fillHole(from source: Int) {
                    entries[hole] = entries[source]
                    positions[entries[hole].handle] = hole
                    hole = source
                }
                while hole > 0, entry.deadline < entries[(hole - 1) / 2].deadline { fillHole(from: (hole - 1) / 2) }
                while 2 * hole + 1 < entries.count {
                    var child = 2 * hole + 1
                    if child + 1 < entries.count, entries[child + 1].deadline < entries[child].deadline { child += 1 }
                    guard entries[child].deadline < entry.deadline else { break }
                    fillHole(from: child)
                }
                entries[hole] = entry
                positions[entry.handle] = hole
            }
        }
    }
}
