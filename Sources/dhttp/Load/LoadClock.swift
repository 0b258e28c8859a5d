import DirectHTTP

/// Microseconds since the Unix epoch, on a clock that does not jump when the machine's is set.
enum LoadClock {
    private static let offset = {
        let (seconds, nanoseconds) = preciseUnixTime()
        return seconds * 1_000_000 + nanoseconds / 1000 - monotonic
    }()

    static var now: Int { offset + monotonic }

    /// Of the whole process, user and system.
    static var cpuTime: Int { CurrentProcess.cpuTime.microseconds }

    private static var monotonic: Int { Int(Instant.now.nanoseconds / 1000) }

    /// Blocks the thread. A signal may end it early.
    static func sleep(until time: Int) { blockThread(for: Interval(microseconds: time - now)) }
}

extension Interval {
    init(microseconds: Int) { self.init(nanoseconds: Int64(microseconds) * 1000) }

    /// To the nearest.
    var microseconds: Int { Int((nanoseconds + 500) / 1000) }
}

extension Duration {
    /// To the nearest.
    var microseconds: Int {
        guard self != .zero else { return 0 }
        let (seconds, attoseconds) = components
        return Int(seconds * 1_000_000 + (attoseconds + 500_000_000_000) / 1_000_000_000_000)
    }
}
