/// Decides whether a call is tried again under a `RetryPolicy`, after how long, and which peers it should then avoid.
struct Retries: Sendable {
    private var policy: RetryPolicy.Shared?
    private var origin = ""
    /// The last retry went to another address, and is charged only if it fails.
    private var isOnCredit = false
    /// Whether all the call's requests so far could be sent again.
    private var isCallRepeatable = true
    private(set) var count = 0
    private(set) var end: RetryEnd?
    /// The peers that have failed this call.
    private(set) var tried: [Endpoint] = []
    /// How many the last attempt could choose from.
    var peerCount = 0

    /// Nil if requests are not hedged.
    private(set) var hedgeDelay: Interval?

    var hasPolicy: Bool { policy != nil }

    /// A hop earns its origin a share of a retry.
    mutating func beginHop(_ request: DirectRequest, to origin: String, under policy: RetryPolicy?) {
        self.policy = policy?.shared
        (end, hedgeDelay) = (nil, policy?.shared.hedgeDelay)
        if !request.hasReplayableBody || !mayRepeat(request) { isCallRepeatable = false }
        guard let policy else { return }
        self.origin = origin
        policy.shared.requestMade(to: origin)
    }

    /// Whether the response may have to be retried. It spares a success the rest.
    func covers(_ status: ResponseStatus) -> Bool {
        coversByDefault(status) || (status.code >= 400 && policy?.shouldRetry != nil)
    }

    func coversByDefault(_ status: ResponseStatus) -> Bool { policy?.rule.covers(status) ?? false }

    func wantsRetry(of request: DirectRequest, after head: IncomingHead) -> Bool {
        covers(head.status) && wantsRetry(of: request, ResponseHead(head, url: request.url), nil)
    }

    mutating func delay(after error: DirectError, of request: DirectRequest, timeLeft: Interval) -> Interval? {
        let isRepeatable = mayRepeat(request) || !error.serverMayHaveSeenRequest
        return delay(after: error, of: request, isRepeatable: isRepeatable, timeLeft: timeLeft)
    }

    /// The call starts over from its first request.
    mutating func delay(afterBrokenBody error: DirectError, of request: DirectRequest, timeLeft: Interval) -> Interval?
    {
        delay(after: error, of: request, isRepeatable: isCallRepeatable, timeLeft: timeLeft)
    }

    /// For a response of which `wantsRetry` is true.
    mutating func delay(after head: IncomingHead, from peer: Endpoint?, to request: DirectRequest, timeLeft: Interval)
        -> Interval?
    {
        let delay = policy?.rule.delay(after: head, retries: count, jitter: .random(in: 0...1), now: unixTime())
        return afford(delay, for: request, from: peer, isRepeatable: mayRepeat(request), timeLeft: timeLeft)
    }

    /// Charges for a hedge. False if the budget is spent.
    func affordHedge() -> Bool { spend(chargesNow: true) }

    private func mayRepeat(_ request: DirectRequest) -> Bool {
        request.method.isIdempotent || policy?.rule.mayRepeat(request.isIdempotent) == true
    }

    private func wantsRetry(of request: DirectRequest, _ response: ResponseHead?, _ error: DirectError?) -> Bool {
        guard let policy, error?.code != .cancelled, error?.code != .clientShutDown else { return false }
        // An address that was only slow may do, even if another's certificate gave the error its code.
        let isTransient = error.map { $0.isTransient || $0.attempts.contains { $0.error.code == .timedOut } }
        let isUsual = isTransient ?? response.map { policy.rule.covers($0.status) } ?? false
        return policy.shouldRetry?(
            RetryPolicy.Failure(
                request: request, response: response, error: error, retryCount: count, isRetriedByDefault: isUsual))
            ?? isUsual
    }

    private mutating func delay(
        after error: DirectError, of request: DirectRequest, isRepeatable: Bool, timeLeft: Interval
    ) -> Interval? {
        guard wantsRetry(of: request, nil, error) else { return nil }
        let delay = policy?.rule.backoff(retries: count, jitter: .random(in: 0...1))
        let peer = error.metrics?.connection?.remote
        return afford(delay, for: request, from: peer, isRepeatable: isRepeatable, timeLeft: timeLeft)
    }

    private mutating func afford(
        _ delay: Interval?, for request: DirectRequest, from peer: Endpoint?, isRepeatable: Bool, timeLeft: Interval
    )
        -> Interval?
    {
        guard let policy else { return nil }
        if exchange(&isOnCredit, with: false) { policy.withBudget(of: origin) { $0.charge() } }
        if let peer, !tried.contains(peer) { tried.append(peer) }
        guard isRepeatable, request.body?.canBeSent ?? true else { return stop(.notRepeatable) }
        guard let delay else { return stop(count < policy.rule.maxRetries ? .retryAfterTooLong : .maxRetries) }
        guard delay < timeLeft else { return stop(.noTimeLeft) }
        // One sick address fails a burst of requests at once, and moving them adds no load to it.
        let movesOn = peer != nil && tried.count < peerCount
        guard spend(chargesNow: !movesOn) else { return stop(.budgetSpent) }
        isOnCredit = movesOn
        count += 1
        return delay
    }

    private func spend(chargesNow: Bool) -> Bool {
        guard let policy else { return false }
        return policy.withBudget(of: origin) { budget in
            guard budget.allowsRetry else { return false }
            if chargesNow { budget.charge() }
            return true
        }
    }

    private mutating func stop(_ reason: RetryEnd) -> Interval? {
        end = reason
        return nil
    }
}
