import DirectHTTPCore

/// Runs `operation` in a task of its own and waits no longer than `deadline`, even if it ignores being cancelled.
package func withDeadline<Value: Sendable>(
    _ deadline: Instant, orThrow timeout: DirectError, _ operation: @escaping @Sendable () async throws -> Value
) async throws -> Value {
    let promise = Promise<Value>()
    let worker = Task {
        do { promise.fulfil(with: .success(try await operation())) } catch { promise.fulfil(with: .failure(error)) }
    }
    let alarm = Task {
        guard deadline != .never else { return }
        try await Task.sleep(for: (deadline - .now).duration)
        promise.fulfil(with: .failure(timeout))
    }
    defer {
        worker.cancel()
        alarm.cancel()
    }
    return try await promise.value
}
