import DirectHTTPCore
import Synchronization

/// A client's `RouteHealth`, for its calls and its loops. While all is well, a request reads it without the lock.
package final class SharedRouteHealth: Sendable {
    private let clock: ClientClock
    private let health = Mutex(RouteHealth())
    private let publishedVersion = Atomic(0)
    private let countsFailuresUntil = Atomic<Int64>(0)

    package init(clock: ClientClock) { self.clock = clock }

    package var version: Int { publishedVersion.load(ordering: .relaxed) }

    /// Whether a success has to be reported.
    package var isCountingFailures: Bool {
        let end = countsFailuresUntil.load(ordering: .relaxed)
        return end > 0 && clock.now.nanoseconds < end
    }

    package func update<Result: Sendable>(_ change: (inout RouteHealth, _ now: Instant) -> Result) -> Result {
        let now = clock.now
        return health.withLock { health in
            defer {
                publishedVersion.store(health.version, ordering: .relaxed)
                countsFailuresUntil.store(health.countsFailuresUntil.nanoseconds, ordering: .relaxed)
            }
            return change(&health, now)
        }
    }
}
