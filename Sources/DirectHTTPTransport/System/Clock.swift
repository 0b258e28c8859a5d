import CDirectSystem
import DirectHTTPCore

extension Instant {
    package static var now: Instant { Instant(nanoseconds: direct_monotonic_time()) }
}

package func unixTime() -> UnixTime { time(nil) }

package func preciseUnixTime() -> (seconds: UnixTime, nanoseconds: Int) {
    let (seconds, nanoseconds) = Int(direct_wall_time()).quotientAndRemainder(dividingBy: 1_000_000_000)
    return (seconds, nanoseconds)
}

/// A signal may end the wait early.
package func blockThread(for interval: Interval) {
    var time = timespec(interval)
    nanosleep(&time, nil)
}

extension timespec {
    init(_ interval: Interval) {
        let (seconds, rest) = Int(max(0, interval.nanoseconds)).quotientAndRemainder(dividingBy: 1_000_000_000)
        self.init(tv_sec: seconds, tv_nsec: rest)
    }
}

extension HTTPDate {
    /// For the command, which keeps the C locale and so the English names.
    package static func text(of time: UnixTime) -> String {
        var parts = tm()
        var text = [CChar](repeating: 0, count: 64)
        withUnsafePointer(to: time) { _ = gmtime_r($0, &parts) }
        strftime(&text, 64, "%a, %d %b %Y %H:%M:%S GMT", &parts)
        return String(systemText: text)
    }
}
