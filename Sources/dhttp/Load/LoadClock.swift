import Glibc

/// Microseconds since the Unix epoch, on a clock that does not jump when the machine's is set.
enum LoadClock {
    private static let offset = read(CLOCK_REALTIME) - read(CLOCK_MONOTONIC)

    static var now: Int { offset + read(CLOCK_MONOTONIC) }

    /// Of the whole process, user and system.
    static var cpuTime: Int { read(CLOCK_PROCESS_CPUTIME_ID) }

    /// Blocks the thread. A signal may end it early.
    static func sleep(until time: Int) {
        var end = timespec(tv_sec: (time - offset) / 1_000_000, tv_nsec: (time - offset) % 1_000_000 * 1000)
        _ = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nil)
    }

    private static func read(_ clock: clockid_t) -> Int {
        var time = timespec()
        let result = clock_gettime(clock, &time)
        precondition(result == 0, "Linux has each of these clocks")
        return time.tv_sec * 1_000_000 + time.tv_nsec / 1000
    }
}

extension Duration {
    /// To the nearest.
    var microseconds: Int {
        guard self != .zero else { return 0 }
        let (seconds, attoseconds) = components
        return Int(seconds * 1_000_000 + (attoseconds + 500_000_000_000) / 1_000_000_000_000)
    }
}
