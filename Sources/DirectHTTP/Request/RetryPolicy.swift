import Synchronization

/// Tries a request again after a transient failure or a status that says to, as long as the deadline allows.
///
///     configuration.options.retries = RetryPolicy(maxRetries: 3)
///
/// Copies of a policy share one budget. A failure in the body, after the head has come, is not retried.
public struct RetryPolicy: Sendable {
    final class Shared: Sendable {
        let rule: RetryRule
        let budget: Mutex<RetryBudget>

        init(_ rule: RetryRule, _ budget: RetryBudget) {
            self.rule = rule
            self.budget = Mutex(budget)
        }
    }

    let shared: Shared

    /// Makes a policy.
    ///
    /// - Parameters:
    ///   - maxRetries: How often one request is tried again.
    ///   - firstDelay: The wait before the first retry. It doubles each time, and up to half is taken off at random.
    ///   - maxDelay: The longest wait. A response whose `Retry-After` asks for more is returned instead.
    ///   - statuses: The statuses that are retried.
    ///   - retriesAnyMethod: Whether a POST or PATCH that the server may have processed is sent again.
    ///   - budgetShare: How much of a retry each request earns.
    ///   - budgetReserve: How many retries can be saved up, and are there at the start.
    public init(
        maxRetries: Int = 3, firstDelay: Duration = .milliseconds(200), maxDelay: Duration = .seconds(30),
        statuses: Set<Int> = [408, 429, 500, 502, 503, 504], retriesAnyMethod: Bool = false, budgetShare: Double = 0.2,
        budgetReserve: Int = 20
    ) {
        let rule = RetryRule(
            maxRetries: maxRetries, firstDelay: Interval(firstDelay), maxDelay: Interval(maxDelay), statuses: statuses,
            retriesAnyMethod: retriesAnyMethod)
        shared = Shared(rule, RetryBudget(share: budgetShare, reserve: budgetReserve))
    }
}
