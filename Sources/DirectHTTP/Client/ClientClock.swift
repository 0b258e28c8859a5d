/// The time that answers age by and that retries wait on. Tests replace it.
package struct ClientClock: Sendable {
    package var now: @Sendable () -> Instant = { .now }
    package var sleep: @Sendable (Interval) async throws -> Void = { try await Task.sleep(for: $0.duration) }
}
