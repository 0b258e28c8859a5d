import Synchronization

/// Tries a request again after a transient failure or a status that says to, as long as the deadline allows.
///
///     configuration.options.retries = RetryPolicy(maxRetries: 3)
///
/// A retry goes to another address if there is one. Copies of a policy share one budget for each origin.
public struct RetryPolicy: Sendable {
    /// An attempt that ended in an error, or in a status of 400 or more.
    public struct Failure: Sendable {
        /// The request that failed. After a redirect, this is the redirected request.
        public let request: DirectRequest
        /// The response's head, if one came.
        public let response: ResponseHead?
        /// The error, if no head came or the body broke.
        public let error: DirectError?
        /// How many retries the call has had.
        public let retryCount: Int
        /// Whether the error is transient, or the status is one of the policy's.
        public let isRetriedByDefault: Bool
    }

    /// What is to be done about a failure. `maxRetries` and the deadline always hold.
    public struct Decision: Sendable {
        enum Kind { case byDefault, stop, retry, refused }

        let kind: Kind
        var delay: Interval?

        /// Do what the policy would do without the closure.
        public static let byDefault = Decision(kind: .byDefault)
        /// Do not try again.
        public static let stop = Decision(kind: .stop)

        /// Try again if the method allows it, after `delay` or else after the usual wait.
        public static func retry(after delay: Duration? = nil) -> Decision {
            Decision(kind: .retry, delay: delay.map(Interval.init))
        }

        /// The server has not acted on the request, so try again whatever the method. `retryAfter` is the wait that the
        /// server has asked for in a way of its own, and counts as a `Retry-After` does.
        public static func refused(retryAfter: Duration? = nil) -> Decision {
            Decision(kind: .refused, delay: retryAfter.map(Interval.init))
        }
    }

    final class Shared: Sendable {
        let rule: RetryRule
        let hedgeDelay: Interval?
        let decide: (@Sendable (Failure) -> Decision)?
        private let fullBudget: RetryBudget
        /// Only those that are not full, so that requests take no lock while all is well.
        private let budgets = Mutex(BoundedMap<String, RetryBudget>(capacity: 4096))
        private let isAnySpent = Atomic(false)

        init(
            _ rule: RetryRule, _ budget: RetryBudget, hedgeDelay: Interval?, decide: (@Sendable (Failure) -> Decision)?
        ) {
            self.hedgeDelay = hedgeDelay
            self.decide = decide
            self.rule = rule
            fullBudget = budget
        }

        func requestMade(to origin: String) {
            if isAnySpent.load(ordering: .relaxed) { withBudget(of: origin) { $0.requestMade() } }
        }

        func withBudget<Result: Sendable>(of origin: String, _ change: (inout RetryBudget) -> Result) -> Result {
            budgets.withLock { budgets in
                var budget = budgets[origin] ?? fullBudget
                let result = change(&budget)
                budgets[origin] = budget.isFull ? nil : budget
                isAnySpent.store(budgets.count > 0, ordering: .relaxed)
                return result
            }
        }
    }

    let shared: Shared

    /// Makes a policy.
    ///
    /// - Parameters:
    ///   - maxRetries: How often one call is tried again.
    ///   - firstDelay: The wait before the first retry. It doubles each time, and up to half is taken off at random.
    ///   - maxDelay: The longest wait. A response whose `Retry-After` asks for more is returned instead.
    ///   - statuses: The statuses that are retried.
    ///   - retriesAnyMethod: Whether a POST or PATCH that the server may have processed is sent again, even
    ///     without an `Idempotency-Key`.
    ///   - budgetShare: How much of a retry each request earns.
    ///   - budgetReserve: How many retries can be saved up, and are there at the start.
    ///   - hedgeDelay: If an idempotent request has no answer after this long, a hedge goes to another address. The
    ///     first answer wins, and the hedge costs a retry from the budget.
    ///   - shouldRetry: Decides which failures are retried. The count, the deadline, the budget and the rule for
    ///     methods still hold.
    ///   - decide: Is asked first, and can also choose the delay, or say that the server has refused a POST.
    public init(
        maxRetries: Int = 3, firstDelay: Duration = .milliseconds(200), maxDelay: Duration = .seconds(30),
        statuses: Set<Int> = ResponseStatus.transientCodes, retriesAnyMethod: Bool = false, budgetShare: Double = 0.2,
        budgetReserve: Int = 20, hedgeDelay: Duration? = nil, shouldRetry: (@Sendable (Failure) -> Bool)? = nil,
        decide: (@Sendable (Failure) -> Decision)? = nil
    ) {
        let rule = RetryRule(
            maxRetries: maxRetries, firstDelay: Interval(firstDelay), maxDelay: Interval(maxDelay), statuses: statuses,
            retriesAnyMethod: retriesAnyMethod)
        self.init(
            rule, budget: RetryBudget(share: budgetShare, reserve: budgetReserve), hedgeDelay: hedgeDelay,
            shouldRetry: shouldRetry, decide: decide)
    }

    package init(
        _ rule: RetryRule, budget: RetryBudget, hedgeDelay: Duration?, shouldRetry: (@Sendable (Failure) -> Bool)?,
        decide: (@Sendable (Failure) -> Decision)? = nil
    ) {
        var both = decide
        if let shouldRetry {
            both = { failure in
                if let decision = decide?(failure), decision.kind != .byDefault { return decision }
                return shouldRetry(failure) ? .retry() : .stop
            }
        }
        shared = Shared(rule, budget, hedgeDelay: hedgeDelay.map(Interval.init), decide: both)
    }
}
