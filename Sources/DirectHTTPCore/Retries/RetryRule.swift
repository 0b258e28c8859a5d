/// Whether and when a request that failed, or was told to come back, is tried again.
package struct RetryRule: Sendable {
    package var maxRetries: Int
    package var firstDelay: Interval
    package var maxDelay: Interval
    private let statuses: Set<Int>
    /// Spares a successful response the hashing.
    private let lowestStatus: Int
    package var retriesAnyMethod: Bool
    /// In place of the backoff.
    package var fixedDelay: Interval?

    package init(maxRetries: Int, firstDelay: Interval, maxDelay: Interval, statuses: Set<Int>, retriesAnyMethod: Bool)
    {
        self.maxRetries = maxRetries
        self.firstDelay = firstDelay
        self.maxDelay = maxDelay
        self.statuses = statuses
        lowestStatus = statuses.min() ?? .max
        self.retriesAnyMethod = retriesAnyMethod
    }

    /// What `Retry-After` asks for, or zero.
    package static func wait(askedBy response: IncomingHead, now: UnixTime) -> Interval {
        guard let text = response.headers["retry-after"] else { return .zero }
        // A date is measured against the server's own clock, where it shows one.
        let serverNow = response.headers["date"].flatMap(HTTPDate.parse) ?? now
        let seconds = text.utf8.clampedDecimalValue ?? HTTPDate.parse(text).map { $0 - serverNow }
        return .seconds(seconds ?? 0)
    }

    /// A server that asks for a longer wait than `maxDelay` is not asked again early; its response stands.
    package func delay(asked: Interval, retries: Int, jitter: Double) -> Interval? {
        asked <= maxDelay ? backoff(retries: retries, jitter: jitter).map { max(asked, $0) } : nil
    }

    package func covers(_ status: ResponseStatus) -> Bool {
        status.code >= lowestStatus && statuses.contains(status.code)
    }

    package func mayRepeat(_ isIdempotent: Bool) -> Bool { retriesAnyMethod || isIdempotent }

    /// Exponential backoff with up to 50% jitter, so that clients do not return together. `jitter` is a random
    /// number from 0 to 1. Nil gives up.
    package func backoff(retries: Int, jitter: Double) -> Interval? {
        guard retries < maxRetries else { return nil }
        if let fixedDelay { return fixedDelay }
        return min(firstDelay.scaled(by: Double(1 << min(retries, 40))), maxDelay).scaled(by: 0.5 + jitter / 2)
    }
}
