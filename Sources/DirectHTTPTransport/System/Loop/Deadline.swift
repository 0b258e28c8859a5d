import DirectHTTPCore

/// Runs `operation` in a task of its own and waits no longer than `deadline`, or until `shutdown` is fulfilled, even
/// if it ignores being cancelled.
package func withDeadline<Value: Sendable>(
    _ deadline: Instant, orThrow timeout: DirectError, shutdown: Promise<Void>? = nil,
    _ operation: @escaping @Sendable () async throws -> Value
) async throws -> Value {
    let promise = Promise<Value>()
    let observer = shutdown?.observe { _ in promise.fulfil(with: .failure(DirectError.shutDown)) }
    let worker = Task {
        do { promise.fulfil(with: .success(try await operation())) } catch { promise.fulfil(with: .failure(error)) }
    }
    let alarm =
        deadline == .never
        ? nil
        : Task {
            try await sleep(until: deadline)
            promise.fulfil(with: .failure(timeout))
        }
    defer {
        worker.cancel()
        alarm?.cancel()
        if let observer { shutdown?.forget(observer) }
    }
    return try await promise.value
}

private func sleep(until deadline: Instant) async throws {
    // In short steps, because a cancelled sleep keeps its memory until the time that it was set for.
    while Instant.now < deadline { try await Task.sleep(for: min(deadline - .now, .milliseconds(500)).duration) }
    if .now - deadline > EventLoop.stallGrace { try await Task.sleep(for: EventLoop.stallGrace.duration) }
}
