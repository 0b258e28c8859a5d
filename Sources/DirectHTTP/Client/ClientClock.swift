/// The time that answers age by and that retries wait on. Tests replace it.
package struct ClientClock: Sendable {
    package var now: @Sendable () -> Instant = { .now }
    package var sleep: @Sendable (Interval) async throws -> Void = { try await Task.sleep(for: $0.duration) }

    /// Returns the deadline, which is on the loops' clock, less whatever time has passed on this one alone.
    func wait(_ delay: Interval, before deadline: Instant) async throws(DirectError) -> Instant {
        let end = now() + (deadline - .now)
        do { try await sleep(delay) } catch { throw .cancelled }
        return deadline == .never ? deadline : min(deadline, .now + (end - now()))
    }
}
