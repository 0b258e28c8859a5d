/// A length of time on the hot path, where `Duration`'s 128-bit arithmetic would show. Never negative.
@usableFromInline package struct Interval: Sendable, Hashable, Comparable {
    @usableFromInline package let nanoseconds: Int64

    @inlinable package static var zero: Interval { Interval(nanoseconds: 0) }
    @inlinable package static var forever: Interval { Interval(nanoseconds: .max) }

    @inlinable package init(nanoseconds: Int64) { self.nanoseconds = max(0, nanoseconds) }

    /// Negative durations become zero, and those beyond two centuries never end.
    package init(_ duration: Duration) {
        let attoseconds = UInt128(clamping: duration.attoseconds)
        let perNanosecond = 1_000_000_000 as UInt64
        let high = UInt64(attoseconds >> 64)
        let low = UInt64(truncatingIfNeeded: attoseconds)
        self.init(
            nanoseconds: high < perNanosecond
                ? Int64(clamping: perNanosecond.dividingFullWidth((high, low)).quotient) : .max)
    }

    @inlinable package static func seconds(_ count: Int) -> Interval { Interval(count, times: 1_000_000_000) }
    @inlinable package static func milliseconds(_ count: Int) -> Interval { Interval(count, times: 1_000_000) }

    @inlinable init(_ count: Int, times unit: Int64) {
        self.init(nanoseconds: count > Int64.max / unit ? .max : Int64(max(0, count)) * unit)
    }

    package var duration: Duration { .nanoseconds(nanoseconds) }

    package func scaled(by factor: Double) -> Interval {
        let product = Double(nanoseconds) * factor
        return product < 9e18 ? Interval(nanoseconds: Int64(product)) : .forever
    }

    @inlinable package static func < (left: Interval, right: Interval) -> Bool { left.nanoseconds < right.nanoseconds }
}

extension Interval: CustomStringConvertible {
    @usableFromInline package var description: String {
        let milliseconds = nanoseconds / 1_000_000
        return milliseconds > 0 && milliseconds % 1000 == 0 ? "\(milliseconds / 1000) s" : "\(milliseconds) ms"
    }
}

/// A reading of a monotonic clock. Rules are told the time; they never ask for it.
@usableFromInline package struct Instant: Sendable, Hashable, Comparable {
    @usableFromInline package let nanoseconds: Int64

    @inlinable package static var zero: Instant { Instant(nanoseconds: 0) }
    @inlinable package static var never: Instant { Instant(nanoseconds: .max) }

    @inlinable package init(nanoseconds: Int64) { self.nanoseconds = nanoseconds }

    @inlinable package static func + (instant: Instant, interval: Interval) -> Instant {
        let (sum, overflowed) = instant.nanoseconds.addingReportingOverflow(interval.nanoseconds)
        return overflowed ? .never : Instant(nanoseconds: sum)
    }

    @inlinable package static func - (later: Instant, earlier: Instant) -> Interval {
        Interval(nanoseconds: later.nanoseconds &- earlier.nanoseconds)
    }

    @inlinable package static func < (left: Instant, right: Instant) -> Bool { left.nanoseconds < right.nanoseconds }
}

extension Interval {
    package static func + (left: Interval, right: Interval) -> Interval { (Instant.zero + left + right) - .zero }

    /// Zero at least. What never ends stays so.
    @inlinable package static func - (left: Interval, right: Interval) -> Interval {
        left == .forever ? left : Interval(nanoseconds: left.nanoseconds - right.nanoseconds)
    }

    package var half: Interval { self == .forever ? self : Interval(nanoseconds: nanoseconds / 2) }
    package var quarter: Interval { half.half }
}
