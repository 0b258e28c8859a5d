/// Keeps retries to a share of all requests, so that they cannot multiply the load on a server that is failing.
package struct RetryBudget: Sendable {
    private let share: Double
    private let reserve: Double
    private var balance: Double

    /// The reserve is at least one, or no share could ever add up to a retry.
    package init(share: Double, reserve: Int) {
        self.share = share > 0 ? share : 0
        self.reserve = Double(max(1, reserve))
        balance = self.reserve
    }

    package var isFull: Bool { balance >= reserve }
    package var allowsRetry: Bool { balance >= 1 }

    package mutating func requestMade() { balance = min(reserve, balance + share) }

    /// The balance can go below zero, since a retry on another address is charged only once it has failed.
    package mutating func charge() { balance -= 1 }
}
