import Synchronization

/// How many bytes of one response may be on their way or unread. The window starts small, and grows while it is what
/// holds a fast reader back.
package struct ReceiveWindow {
    package static let initialSize = 256 << 10
    /// The unread bytes that all responses in the process may hold beyond their first windows.
    private static let budget = 48 << 20
    private static let leasedByAll = Atomic(0)

    /// How much of the process's budget is in use.
    package static var leasedBytes: Int { leasedByAll.load(ordering: .relaxed) }

    package var size: Int
    private var leased = 0
    private var taken = 0
    private var periodStart: Instant?

    package init(limit: Int) { size = min(Self.initialSize, limit) }

    /// Grows as far as the budget allows, and returns whether it has grown. `release` must follow in the end.
    package mutating func grow(to target: Int) -> Bool {
        let wanted = target - size
        guard wanted > 0 else { return false }
        let excess = (Self.leasedByAll.add(wanted, ordering: .relaxed).newValue - Self.budget).clamped(to: 0...wanted)
        Self.leasedByAll.subtract(excess, ordering: .relaxed)
        (size, leased) = (target - excess, leased + wanted - excess)
        return excess < wanted
    }

    package mutating func release() {
        if leased > 0 { Self.leasedByAll.subtract(leased, ordering: .relaxed) }
        leased = 0
    }

    /// Credit goes back half a window at a time, so a window that is the limit yields that much in each round trip.
    /// The first window does not count, since even a reader that then stalls may take it in one piece.
    package mutating func wantsMore(afterTaking count: Int, roundTrip: Interval, now: Instant) -> Bool {
        taken += count
        guard taken >= (periodStart == nil ? size : size / 2) else { return false }
        taken = 0
        defer { periodStart = now }
        return periodStart.map { now - $0 < max(roundTrip.scaled(by: 2), .milliseconds(2)) } ?? false
    }
}
