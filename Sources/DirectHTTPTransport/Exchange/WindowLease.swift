import DirectHTTPCore
import Synchronization

/// One response's part of the unread bytes that all responses in the process may hold beyond their first windows.
final class WindowLease {
    private static let budget = 48 << 20
    private static let leased = Atomic(0)

    private var size = 0

    deinit { Self.leased.subtract(size, ordering: .relaxed) }

    /// Returns how much of `wanted` there was room for.
    func extend(by wanted: Int) -> Int {
        let excess = (Self.leased.add(wanted, ordering: .relaxed).newValue - Self.budget).clamped(to: 0...wanted)
        Self.leased.subtract(excess, ordering: .relaxed)
        size += wanted - excess
        return wanted - excess
    }
}
