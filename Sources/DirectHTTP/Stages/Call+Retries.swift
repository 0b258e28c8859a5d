extension Call {
    mutating func retry(_ request: DirectRequest) async throws -> Reply {
        guard let policy = settings.retries else { return try await authenticate(request) }
        policy.shared.budget.withLock { $0.requestMade() }
        var retries = 0
        while true {
            let deadline = deadline
            func afford(_ delay: Interval?) -> Interval? {
                guard let delay, request.body?.canBeSent ?? true, .now + delay < deadline else { return nil }
                return policy.shared.budget.withLock { $0.spend() } ? delay : nil
            }
            let jitter = Double.random(in: 0...1)
            let wait: Interval
            do {
                let reply = try await authenticate(request)
                let delay = policy.rule.delay(
                    after: reply.head, method: request.method, retries: retries, jitter: jitter, now: unixTime())
                guard let delay = afford(delay) else { return reply }
                await reply.discard(by: deadline)
                (wait, record.serverMayHaveSeenRequest) = (delay, true)
            } catch let error as DirectError {
                guard
                    let delay = afford(
                        policy.rule.delay(after: error, method: request.method, retries: retries, jitter: jitter))
                else { throw error }
                (wait, record.serverMayHaveSeenRequest) = (
                    delay, record.serverMayHaveSeenRequest || error.serverMayHaveSeenRequest
                )
            }
            do { try await Task.sleep(for: wait.duration) } catch { throw DirectError.cancelled }
            retries += 1
            record.retryCount += 1
        }
    }
}
