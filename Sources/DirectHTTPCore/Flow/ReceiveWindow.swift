/// How many bytes of one response may be on their way or unread. The window starts small, and grows while it is what
/// holds a fast reader back.
package struct ReceiveWindow {
    package static let initialSize = 256 << 10

    package var size: Int
    private var taken = 0
    private var periodStart: Instant?

    package init(limit: Int) { size = min(Self.initialSize, limit) }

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
