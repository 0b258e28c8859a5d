/// Tells a dead peer from a quiet one, for HTTP/2, QUIC and WebSockets: silence is met with a ping, and the peer is
/// given up if it neither answers in time nor reads what was sent ahead of the ping.
package struct Liveness {
    package enum Action { case wait, ping, giveUp }

    package let pingAfter: Interval
    package let timeout: Interval
    package private(set) var lastHeard: Instant
    private let backsOff: Bool
    private var answerDue: Instant?
    private var pingsInARow = 0
    private var lastPing = Instant.zero

    /// With `backsOff`, the pauses grow elevenfold while nothing but answers come: gRPC servers close a quiet
    /// connection at the third PING that follows another within five minutes.
    package init(pingAfter: Interval, timeout: Interval, backsOff: Bool = false, now: Instant) {
        (self.pingAfter, self.timeout, self.backsOff, lastHeard) = (pingAfter, timeout, backsOff, now)
    }

    package var awaitsAnswer: Bool { answerDue != nil }

    package var nextCheck: Instant {
        // Zero asks for a ping with each request, not for an endless run of them.
        let pause = backsOff && pingAfter == .zero ? timeout : pingAfter
        return answerDue ?? lastHeard + max(pause.scaled(by: [1, 4, 11][min(pingsInARow, 2)]), .milliseconds(1))
    }

    /// Returns whether `nextCheck` may have become earlier.
    @discardableResult package mutating func heard(now: Instant) -> Bool {
        lastHeard = now
        guard pingsInARow > 0, now > lastPing + timeout else { return answerDue.take() != nil }
        (pingsInARow, answerDue) = (0, nil)
        return true
    }

    package mutating func awaitAnswer(within time: Interval, now: Instant) {
        answerDue = now + max(time, .milliseconds(1))
    }

    /// A peer that is reading gets `grace` more, since the ping has yet to pass through its buffers.
    package mutating func check(isPeerReading: Bool, grace: Interval, now: Instant) -> Action {
        guard now >= nextCheck else { return .wait }
        guard awaitsAnswer else {
            if backsOff { (pingsInARow, lastPing) = (pingsInARow + 1, now) }
            return .ping
        }
        guard isPeerReading else { return .giveUp }
        awaitAnswer(within: grace, now: now)
        return .wait
    }
}
