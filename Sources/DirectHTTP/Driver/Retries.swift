/// Decides whether a call is tried again under a `RetryPolicy`, after how long, and which peers it should then avoid.
struct Retries: Sendable {
    private var policy: RetryPolicy.Shared?
    private var origin = ""
    /// The last retry went to another address, and is charged only if it fails.
    private var isOnCredit = false
    /// Whether all the call's requests so far could be sent again.
    private var isCallRepeatable = true
    private(set) var count = 0
    /// What `count` was when a download last got further. Only the retries since then are limited.
    private var countAtRenewal = 0
    private(set) var end: RetryEnd?
    /// The peers that have failed this call.
    private(set) var tried: [Endpoint] = []
    /// How many the last attempt could choose from.
    var peerCount = 0

    /// Nil if requests are not hedged.
    var hedgeDelay: Interval? { policy?.hedgeDelay }
    var hasPolicy: Bool { policy != nil }

    /// A hop earns its origin a share of a retry.
    mutating func beginHop(_ request: DirectRequest, to origin: String, under policy: RetryPolicy?) {
        self.policy = policy?.shared
        end = nil
        if !request.hasReplayableBody || !mayRepeat(request) { isCallRepeatable = false }
        guard let policy else { return }
        self.origin = origin
        policy.shared.requestMade(to: origin)
    }

    /// Whether the response may have to be retried. It spares a success the rest.
    func covers(_ status: ResponseStatus) -> Bool {
        coversByDefault(status) || (status.code >= 400 && policy?.decide != nil)
    }

    func coversByDefault(_ status: ResponseStatus) -> Bool { policy?.rule.covers(status) ?? false }

    /// Nil if the response stands.
    func decision(about request: DirectRequest, after head: IncomingHead) -> RetryPolicy.Decision? {
        guard covers(head.status) else { return nil }
        return decision(about: request, ResponseHead(head, url: request.url), nil)
    }

    mutating func delay(after error: DirectError, of request: DirectRequest, timeLeft: Interval) -> Interval? {
        guard let decision = decision(about: request, nil, error) else { return nil }
        let isRepeatable = mayRepeat(request) || !error.serverMayHaveSeenRequest || decision.kind == .refused
        return afford(
            decision, for: request, from: error.metrics?.connection?.remote, isRepeatable: isRepeatable,
            timeLeft: timeLeft)
    }

    /// The call starts over from its first request.
    mutating func delay(afterBrokenBody error: DirectError, by restart: Restart, timeLeft: Interval) -> Interval? {
        if restart.renewsRetries { (countAtRenewal, isOnCredit) = (count, false) }
        guard let decision = decision(about: restart.request, nil, error) else { return nil }
        return afford(
            decision, for: restart.request, from: error.metrics?.connection?.remote, isRepeatable: isCallRepeatable,
            isFree: restart.renewsRetries, timeLeft: timeLeft)
    }

    mutating func delay(
        after head: IncomingHead, from peer: Endpoint?, to request: DirectRequest,
        as decision: RetryPolicy.Decision = .retry(), timeLeft: Interval
    ) -> Interval? {
        afford(
            decision, asked: RetryRule.wait(askedBy: head, now: unixTime()), for: request, from: peer,
            isRepeatable: mayRepeat(request) || decision.kind == .refused, timeLeft: timeLeft)
    }

    /// Charges for a hedge. False if the budget is spent.
    func affordHedge() -> Bool { spend(chargesNow: true) }

    private func mayRepeat(_ request: DirectRequest) -> Bool {
        request.method.isIdempotent || policy?.rule.mayRepeat(request.isIdempotent) == true
    }

    private func decision(about request: DirectRequest, _ response: ResponseHead?, _ error: DirectError?)
        -> RetryPolicy.Decision?
    {
        guard let policy, error?.code != .cancelled, error?.code != .clientShutDown else { return nil }
        let isUsual = error?.isRetriedByDefault ?? response.map { policy.rule.covers($0.status) } ?? false
        let decision =
            policy.decide?(
                RetryPolicy.Failure(
                    request: request, response: response, error: error, retryCount: count, isRetriedByDefault: isUsual))
            ?? .byDefault
        return decision.kind == .stop || (decision.kind == .byDefault && !isUsual) ? nil : decision
    }

    /// `asked` is the wait in the response's `Retry-After`.
    private mutating func afford(
        _ decision: RetryPolicy.Decision, asked: Interval = .zero, for request: DirectRequest, from peer: Endpoint?,
        isRepeatable: Bool, isFree: Bool = false, timeLeft: Interval
    ) -> Interval? {
        guard let policy else { return nil }
        if exchange(&isOnCredit, with: false) { policy.withBudget(of: origin) { $0.charge() } }
        if let peer, !tried.contains(peer) { tried.append(peer) }
        guard isRepeatable, request.body?.canBeSent ?? true else { return stop(.notRepeatable) }
        let used = count - countAtRenewal
        guard used < policy.rule.maxRetries else { return stop(.maxRetries) }
        let asked = decision.kind == .refused ? decision.delay ?? asked : asked
        let chosen = decision.kind == .retry ? decision.delay : nil
        guard let delay = chosen ?? policy.rule.delay(asked: asked, retries: used, jitter: .random(in: 0...1)) else {
            return stop(.retryAfterTooLong)
        }
        guard delay < timeLeft else { return stop(.noTimeLeft) }
        // The budget protects a server that is failing. One that says when to come back is pacing its own load.
        if !isFree, asked == .zero || delay < asked {
            // One sick address fails a burst of requests at once, and moving them adds no load to it.
            let movesOn = peer != nil && tried.count < peerCount
            guard spend(chargesNow: !movesOn) else { return stop(.budgetSpent) }
            isOnCredit = movesOn
        }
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

/// How a call goes on after its response's body has broken.
package struct Restart {
    let request: DirectRequest
    /// Whether the try that broke got further than any before it, and what it got is kept.
    let renewsRetries: Bool

    package init(_ request: DirectRequest, renewsRetries: Bool = false) {
        self.request = request
        self.renewsRetries = renewsRetries
    }
}
