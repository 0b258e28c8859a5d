/// Why a transient failure, or a status that is retried, was not tried again.
public struct RetryEnd: Sendable, Hashable, CustomStringConvertible {
    private enum Reason {
        case maxRetries, budgetSpent, noTimeLeft, notRepeatable, retryAfterTooLong
    }

    private let reason: Reason

    /// The name of the reason, such as `budgetSpent`.
    public var description: String { "\(reason)" }

    /// The call has had all the retries of its policy.
    public static let maxRetries = RetryEnd(reason: .maxRetries)
    /// The origin's retry budget is used up.
    public static let budgetSpent = RetryEnd(reason: .budgetSpent)
    /// The backoff would end after `totalTimeout`.
    public static let noTimeLeft = RetryEnd(reason: .noTimeLeft)
    /// The request is not idempotent and may have been processed, or its body cannot be sent again.
    public static let notRepeatable = RetryEnd(reason: .notRepeatable)
    /// `Retry-After` asks for more than `maxDelay`.
    public static let retryAfterTooLong = RetryEnd(reason: .retryAfterTooLong)
}
