/// Whether and when a request that failed, or was told to come back, is tried again.
package struct RetryRule: Sendable {
    package var maxRetries: Int
    package var firstDelay: Interval
    package var maxDelay: Interval
    package var statuses: Set<Int>
    package var retriesAnyMethod: Bool

    package init(maxRetries: Int, firstDelay: Interval, maxDelay: Interval, statuses: Set<Int>, retriesAnyMethod: Bool)
    {
        self.maxRetries = maxRetries
        self.firstDelay = firstDelay
        self.maxDelay = maxDelay
        self.statuses = statuses
        self.retriesAnyMethod = retriesAnyMethod
    }

    /// `jitter` is a random number from 0 to 1. Nil gives up.
    package func delay(after error: DirectError, method: RequestMethod, retries: Int, jitter: Double) -> Interval? {
        guard error.isTransient, mayRepeat(method) || !error.serverMayHaveSeenRequest else {
            return nil
        }
        return backoff(retries: retries, jitter: jitter)
    }

    /// A server that asks for a longer wait than `maxDelay` is not asked again early; its response stands.
    package func delay(after response: IncomingHead, method: RequestMethod, retries: Int, jitter: Double, now: UnixTime)
        -> Interval?
    {
        guard statuses.contains(response.status.code), mayRepeat(method),
            let backoff = backoff(retries: retries, jitter: jitter)
        else { return nil }
        guard let text = response.headers["retry-after"] else { return backoff }
        // A date is measured against the server's own clock, where it shows one.
        let serverNow = response.headers["date"].flatMap(HTTPDate.parse) ?? now
        let seconds =
            text.utf8.allSatisfy(\.isDigit) && !text.isEmpty
            ? text.utf8.decimalValue ?? .max : HTTPDate.parse(text).map { $0 - serverNow }
        let asked = Interval.seconds(seconds ?? 0)
        return asked <= maxDelay ? max(asked, backoff) : nil
    }

    package func covers(_ status: ResponseStatus) -> Bool { statuses.contains(status.code) }

    private func mayRepeat(_ method: RequestMethod) -> Bool { retriesAnyMethod || method.isIdempotent }

    /// Doubles with each retry, and is spread over its upper half so that clients do not return together.
    private func backoff(retries: Int, jitter: Double) -> Interval? {
        guard retries < maxRetries else { return nil }
        return min(firstDelay.scaled(by: Double(1 << min(retries, 40))), maxDelay).scaled(by: 0.5 + jitter / 2)
    }
}

extension DirectError {
    /// Whether the network or the server may well do better in a moment.
    package var isTransient: Bool {
        [
            .timedOut, .nameNotResolved, .connectFailed, .sendFailed, .receiveFailed, .emptyReply, .truncatedResponse,
            .http2ConnectionFailed, .http2StreamFailed,
        ].contains(code)
    }
}

/// Keeps retries to a share of all requests, so that they cannot multiply the load on a server that is failing.
package struct RetryBudget: Sendable {
    private let share: Double
    private let reserve: Double
    private var balance: Double

    package init(share: Double, reserve: Int) {
        self.share = share > 0 ? share : 0
        self.reserve = Double(max(1, reserve))
        balance = self.reserve
    }

    package mutating func requestMade() { balance = min(reserve, balance + share) }

    package mutating func spend() -> Bool {
        guard balance >= 1 else { return false }
        balance -= 1
        return true
    }
}
