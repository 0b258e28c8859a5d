/// Decides whether a call is tried again under a `RetryPolicy`, after how long, and which peers it should then avoid.
struct Retries: Sendable {
    private var policy: RetryPolicy.Shared?
    private var origin: RouteKey?
    /// The last retry went to another address, and is charged only if it fails.
    private var isOnCredit = false
    /// Whether all the call's requests so far could be sent again.
    private var isCallRepeatable = true
    private(set) var count = 0
    private(set) var end: RetryEnd?
    /// The peers that have failed this call.
    private(set) var tried: [Endpoint] = []
    /// Those that the last attempt could choose from.
    var peers: [Endpoint] = []

    var hasPolicy: Bool { policy != nil }

    /// A hop earns its origin a share of a retry.
    mutating func beginHop(_ request: DirectRequest, to origin: RouteKey, under policy: RetryPolicy?) {
        self.policy = policy?.shared
        self.origin = origin
        end = nil
        self.policy?.requestMade(to: origin)
        let isRepeatable = self.policy?.rule.mayRepeat(request.isIdempotent) ?? request.method.isIdempotent
        if !isRepeatable || request.body?.isReplayable == false { isCallRepeatable = false }
    }

    func covers(_ status: ResponseStatus) -> Bool { policy?.rule.covers(status) ?? false }

    mutating func delay(after error: DirectError, of request: DirectRequest, timeLeft: Interval) -> Interval? {
        guard let rule = policy?.rule else { return nil }
        let isRepeatable = rule.mayRepeat(request.isIdempotent) || !error.serverMayHaveSeenRequest
        return delay(after: error, isRepeatable: isRepeatable && request.body?.canBeSent ?? true, timeLeft: timeLeft)
    }

    /// The call starts over from its first request.
    mutating func delay(afterBrokenBody error: DirectError, timeLeft: Interval) -> Interval? {
        delay(after: error, isRepeatable: isCallRepeatable, timeLeft: timeLeft)
    }

    mutating func delay(after head: IncomingHead, from peer: Endpoint?, to request: DirectRequest, timeLeft: Interval)
        -> Interval?
    {
        guard let rule = policy?.rule, rule.covers(head.status) else { return nil }
        let delay = rule.delay(after: head, retries: count, jitter: .random(in: 0...1), now: unixTime())
        let isRepeatable = rule.mayRepeat(request.isIdempotent) && request.body?.canBeSent ?? true
        return afford(delay, from: peer, isRepeatable: isRepeatable, timeLeft: timeLeft)
    }

    private mutating func delay(after error: DirectError, isRepeatable: Bool, timeLeft: Interval) -> Interval? {
        guard let rule = policy?.rule, error.isTransient else { return nil }
        let delay = rule.backoff(retries: count, jitter: .random(in: 0...1))
        return afford(delay, from: error.metrics?.connection?.remote, isRepeatable: isRepeatable, timeLeft: timeLeft)
    }

    private mutating func afford(_ delay: Interval?, from peer: Endpoint?, isRepeatable: Bool, timeLeft: Interval)
        -> Interval?
    {
        guard let policy, let origin else { return nil }
        if exchange(&isOnCredit, with: false) { policy.withBudget(of: origin) { $0.charge() } }
        if let peer, !tried.contains(peer) { tried.append(peer) }
        guard isRepeatable else { return stop(.notRepeatable) }
        guard let delay else { return stop(count < policy.rule.maxRetries ? .retryAfterTooLong : .maxRetries) }
        guard delay < timeLeft else { return stop(.noTimeLeft) }
        // One sick address fails a burst of requests at once, and moving them adds no load to it.
        let movesOn = peer != nil && peers.contains { !tried.contains($0) }
        let isAfforded = policy.withBudget(of: origin) { budget in
            guard budget.allowsRetry else { return false }
            if !movesOn { budget.charge() }
            return true
        }
        guard isAfforded else { return stop(.budgetSpent) }
        isOnCredit = movesOn
        count += 1
        return delay
    }

    private mutating func stop(_ reason: RetryEnd) -> Interval? {
        end = reason
        return nil
    }
}
