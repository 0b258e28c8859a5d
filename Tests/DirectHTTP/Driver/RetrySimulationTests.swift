import Testing

@testable import DirectHTTP

@Suite(.timeLimited) struct RetrySimulationTests {
    @Test func noRunOfFailuresRepeatsWhatMustNotBeRepeated() { RetrySimulation.run(seeds: 0..<60) }
}

/// Requests that share a `RetryPolicy` and go through `ResendRule` and then `Retries`, as the driver takes them, to a
/// server that knows what it really processed.
private struct RetrySimulation: Simulation {
    enum Event: CaseIterable {
        case answered, resent, resentOnNewConnection, resendsUsedUp, retried, retriesUsedUp, budgetUsedUp
        case postResent, postRetried, postNotRepeated, postRepeatedOnRequest, retryAfterHeld, retryAfterTooLong
    }

    private enum Fate: CaseIterable {
        case answered, unavailable, askedToWait, unreachable, untrusted, refused, refusedRoutinely, misdirected
        case staleBeforeProcessing, staleAfterProcessing, cutShort

        var isProcessed: Bool {
            [.answered, .unavailable, .askedToWait, .staleAfterProcessing, .cutShort].contains(self)
        }

        var loss: ResendRule.Loss? {
            switch self {
            case .refused, .refusedRoutinely: .unprocessed(connectionMadeProgress: self == .refusedRoutinely)
            case .misdirected: .misdirected
            case .staleBeforeProcessing, .staleAfterProcessing: .staleConnection
            default: nil
            }
        }

        var code: DirectError.Code? {
            switch self {
            case .unreachable: .connectFailed
            case .untrusted: .certificateExpired
            case .refused, .refusedRoutinely: .http2StreamFailed
            case .staleBeforeProcessing, .staleAfterProcessing: .emptyReply
            case .cutShort: .truncatedResponse
            case .answered, .unavailable, .askedToWait, .misdirected: nil
            }
        }
    }

    private struct Request {
        let method: RequestMethod
        let canReplayBody: Bool
        var due: Instant
        var resendRule = ResendRule()
        /// Those of this try, other than after routine refusals.
        var resends = 0
        var mayHaveBeenSeen = false
        var retries = Retries()
        var timesSent = 0
        var timesProcessed = 0

        var asSent: DirectRequest { get throws { try DirectRequest(method: method, url: "https://a.test/") } }
    }

    private static let reserve = 3

    private(set) var seen: Set<Event> = []
    private var random: SeededGenerator
    private let policy: RetryPolicy
    private let share: Double
    /// Each server has a few troubles of its own, so that long runs of one kind occur.
    private var fates = [Fate.answered]
    private var now = Instant.zero
    private var (requestCount, retryCount) = (0, 0)

    init(seed: Int) {
        random = SeededGenerator(seed: seed)
        share = random.pick([0, 0.25, 2])
        policy = RetryPolicy(
            maxRetries: random.number(in: 0...4), firstDelay: .milliseconds(200), maxDelay: .seconds(1),
            statuses: [503], retriesAnyMethod: random.oneIn(5), budgetShare: share, budgetReserve: Self.reserve)
        for _ in 0..<3 { fates += repeatElement(random.pick(Fate.allCases), count: 2) }
    }

    private var rule: RetryRule { policy.shared.rule }

    mutating func run() throws {
        var requests = (0..<30).map { _ in
            Request(
                method: random.pick([.get, .put, .post, .patch]), canReplayBody: !random.oneIn(6),
                due: now + .milliseconds(random.number(in: 0...3000)))
        }
        while let index = requests.indices.min(by: { requests[$0].due < requests[$1].due }) {
            now = requests[index].due
            if let wait = try send(&requests[index]) {
                requests[index].due = now + wait
            } else {
                requests.remove(at: index)
            }
        }
    }

    /// Returns how long it is until the request is sent again, or nil if it has ended.
    private mutating func send(_ request: inout Request) throws -> Interval? {
        if request.timesSent == 0 {
            request.retries.beginHop(try request.asSent, to: "https://a.test", under: policy)
            requestCount += 1
        }
        let fate = random.pick(fates)
        request.timesSent += 1
        try check(request.timesSent < 200, "every request ends")
        try check(request.timesSent == 1 || request.canReplayBody, "a body that cannot be replayed is sent once")
        if request.timesProcessed > 0, !request.method.isIdempotent {
            try check(
                rule.retriesAnyMethod && request.retries.count > 0, "what is not idempotent is not processed twice")
            seen.insert(.postRepeatedOnRequest)
        }
        if fate.isProcessed { request.timesProcessed += 1 }
        if fate.isProcessed || fate.loss == .staleConnection { request.mayHaveBeenSeen = true }
        if fate == .answered { seen.insert(.answered) }
        if let loss = fate.loss, try resends(&request, after: loss) { return .milliseconds(random.number(in: 0...20)) }
        return try retry(&request, after: fate)
    }

    private mutating func resends(_ request: inout Request, after loss: ResendRule.Loss) throws -> Bool {
        let decision = request.resendRule.decide(
            after: loss, isIdempotent: request.method.isIdempotent, canReplayBody: request.canReplayBody)
        guard case .resend(let freshness) = decision else {
            if request.resends == ResendRule.budget { seen.insert(.resendsUsedUp) }
            return false
        }
        if loss != .unprocessed(connectionMadeProgress: true) { request.resends += 1 }
        try check(request.resends <= ResendRule.budget, "resends keep their limit")
        try check(request.method.isIdempotent || loss != .staleConnection, "a POST that may have arrived is not resent")
        try check(
            (freshness == .new) == [.staleConnection, .misdirected].contains(loss), "a bad connection is avoided")
        seen.insert(freshness == .new ? .resentOnNewConnection : .resent)
        if !request.method.isIdempotent { seen.insert(.postResent) }
        return true
    }

    private mutating func retry(_ request: inout Request, after fate: Fate) throws -> Interval? {
        let asked = fate == .askedToWait ? random.number(in: 1...2) : 0
        guard request.canReplayBody else { return nil }
        let earlier = request.retries.count
        guard let delay = try delay(for: &request, after: fate, retryAfter: asked) else {
            switch request.retries.end {
            case .maxRetries?:
                try check(earlier == rule.maxRetries, "retries are used up only at their limit")
                seen.insert(.retriesUsedUp)
            case .retryAfterTooLong?:
                try check(asked == 2, "only a long Retry-After is refused")
                seen.insert(.retryAfterTooLong)
            case .notRepeatable?:
                try check(!request.method.isIdempotent, "what is idempotent is repeatable")
                seen.insert(.postNotRepeated)
            case .budgetSpent?:
                seen.insert(.budgetUsedUp)
            default:
                try check([.answered, .untrusted, .misdirected].contains(fate), "what is transient is retried")
            }
            return nil
        }
        try check(fate != .answered && fate != .untrusted, "an answer and a bad certificate are final")
        try check(earlier < rule.maxRetries, "retries keep their limit")
        let least = max(Interval.seconds(asked), .milliseconds(min(100 << earlier, 500)))
        try check(least <= delay && delay <= rule.maxDelay, "the wait doubles, within what both sides allow")
        if asked == 0 { retryCount += 1 }
        try check(Double(retryCount - Self.reserve) <= share * Double(requestCount), "unasked retries keep their share")
        seen.insert(asked > 0 ? .retryAfterHeld : request.method.isIdempotent ? .retried : .postRetried)
        (request.resendRule, request.resends, request.mayHaveBeenSeen) = (ResendRule(), 0, false)
        // Without the jitter, which is not seeded.
        return least
    }

    private func delay(for request: inout Request, after fate: Fate, retryAfter: Int) throws -> Interval? {
        let sent = try request.asSent
        if let code = fate.code {
            var error = DirectError(code, "simulated")
            error.serverMayHaveSeenRequest = request.mayHaveBeenSeen
            return request.retries.delay(after: error, of: sent, timeLeft: .forever)
        }
        let head = IncomingHead(
            version: .http11, status: ResponseStatus(code: fate == .answered ? 200 : fate == .misdirected ? 421 : 503),
            headers: retryAfter > 0 ? ["Retry-After": "\(retryAfter)"] : [:])
        guard request.retries.decision(about: sent, after: head) != nil else { return nil }
        return request.retries.delay(after: head, from: nil, to: sent, timeLeft: .forever)
    }
}
