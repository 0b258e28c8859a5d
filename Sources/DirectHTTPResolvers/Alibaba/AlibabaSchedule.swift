/// The servers that scheduling has named, and when to ask for them again. The time is passed in.
package struct AlibabaSchedule: Sendable {
    private static let lifetime = Interval.seconds(8 * 3600)
    private static let minBackoffSeconds = 30

    package private(set) var servers: [ServiceServer] = []
    package private(set) var isDisabled = false
    private var due = Instant.zero
    private var lastAttempt = Instant.zero
    private var failuresInARow = 0

    package init() {}

    /// True if it is time to ask, in which case the outcome must be reported.
    package mutating func begin(now: Instant) -> Bool {
        guard now >= due else { return false }
        due = .never
        lastAttempt = now
        return true
    }

    package mutating func succeeded(with servers: [ServiceServer], isDisabled: Bool, now: Instant) {
        self.servers = servers
        self.isDisabled = isDisabled
        failuresInARow = 0
        due = min(due, now + (isDisabled ? .seconds(300) : Self.lifetime))
    }

    /// The backoff doubles, up to half an hour.
    package mutating func failed(now: Instant) {
        due = min(due, now + .seconds(Self.minBackoffSeconds << min(failuresInARow, 6)))
        failuresInARow += 1
    }

    package mutating func everyServerFailed() {
        if failuresInARow == 0 { due = min(due, lastAttempt + .seconds(Self.minBackoffSeconds)) }
    }

    package mutating func networkChanged() { (due, failuresInARow) = (.zero, 0) }
}
