/// When an HTTP/2 connection is pinged, and how long the answer may take.
package struct PingRule {
    package let after: Interval
    package let timeout: Interval
    private var keepAliveCount = 0
    private var lastKeepAlive = Instant.zero
    /// As of the last look, while a PING is out.
    private var progress = SendProgress(written: 0, acknowledged: 0)
    private var offset = 0

    package init(after: Interval, timeout: Interval) {
        self.after = after
        self.timeout = timeout
    }

    /// While nothing but answers to them come, the pauses grow elevenfold: gRPC servers close a quiet connection at
    /// the third PING that follows another within five minutes.
    package mutating func isKeepAliveDue(silentSince: Instant, now: Instant) -> Bool {
        if silentSince > lastKeepAlive + timeout { keepAliveCount = 0 }
        guard now >= silentSince + after.scaled(by: [1, 4, 11][min(keepAliveCount, 2)]) else { return false }
        keepAliveCount += 1
        lastKeepAlive = now
        return true
    }

    /// Returns when to look for the answer.
    package mutating func sent(behind progress: SendProgress, now: Instant) -> Instant {
        self.progress = progress
        offset = progress.written - progress.acknowledged > 16 << 10 ? progress.written : 0
        return now + timeout
    }

    /// Nil if the peer is dead. It is not while it takes an upload that is ahead of the PING, which then still has to
    /// pass through the peer's own buffers.
    package mutating func nextLook(given current: SendProgress, now: Instant) -> Instant? {
        defer { progress = current }
        return current.advances(from: progress, towards: offset) ? now + max(timeout, after, .milliseconds(1)) : nil
    }
}
