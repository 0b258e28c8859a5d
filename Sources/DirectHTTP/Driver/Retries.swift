/// Decides whether one hop is tried again under a `RetryPolicy`, and after how long.
struct Retries: Sendable {
    private let policy: RetryPolicy.Shared?
    private(set) var count = 0

    /// A hop earns its share of the budget as it begins.
    init(_ policy: RetryPolicy? = nil) {
        self.policy = policy?.shared
        self.policy?.budget.withLock { $0.requestMade() }
    }

    func covers(_ status: ResponseStatus) -> Bool { policy?.rule.covers(status) ?? false }

    mutating func delay(after error: DirectError, of request: DirectRequest, timeLeft: Interval) -> Interval? {
        let delay = policy?.rule.delay(after: error, method: request.method, retries: count, jitter: .random(in: 0...1))
        return afford(delay, for: request, timeLeft: timeLeft)
    }

    mutating func delay(after head: IncomingHead, to request: DirectRequest, timeLeft: Interval) -> Interval? {
        let delay = policy?.rule.delay(
            after: head, method: request.method, retries: count, jitter: .random(in: 0...1), now: unixTime())
        return afford(delay, for: request, timeLeft: timeLeft)
    }

    private mutating func afford(_ delay: Interval?, for request: DirectRequest, timeLeft: Interval) -> Interval? {
        guard let delay, delay < timeLeft, request.body?.canBeSent ?? true,
            policy?.budget.withLock({ $0.spend() }) == true
        else { return nil }
        count += 1
        return delay
    }
}
