import DirectHTTPCore

/// The deadline, and telling a silent peer from a slow one.
extension Exchange {
    /// Progress never moves the timer. It fires four times in a silence timeout and looks at what has happened since.
    func timerFired() {
        let now = worker.loop.now
        if now < options.deadline, case .waiting(let pool, _) = state { return checkQueueTimeout(in: pool, now: now) }
        guard now < options.deadline, case .carried(let connection) = state else { return abort(.deadlinePassed) }
        if let bodyHeldUntil, now >= bodyHeldUntil { resumeUpload() }
        let isStarved = upload?.isStarved == true
        let hasProgress = peerTookMore(on: connection) || isStarved || unreadBytes >= window.size / 2
        if hasProgress { madeProgress() }
        guard hasProgress || now < lastProgress + options.silenceTimeout else {
            return abort(.limit(.timedOut, "the server was silent for \(options.silenceTimeout)", .silenceTimeout))
        }
        setTimer(peerCheck: body?.isStreamed == true && upload?.awaitsSource != false ? connection.checkPeer() : .never)
    }

    /// Whether the peer has acknowledged more of the request, or of what is queued ahead of it.
    private func peerTookMore(on connection: any Connection) -> Bool {
        let progress = connection.sendProgress
        var end = connection.hasSent(self) ? progress.written : .max
        defer { lastLook = .connection(progress, sent: metrics.bytesSent, end: end) }
        guard case .connection(let earlier, let sent, let earlierEnd) = lastLook else { return false }
        if sent == metrics.bytesSent { end = earlierEnd }
        return progress.advances(from: earlier, towards: end)
    }

    func setTimer(peerCheck: Instant) {
        let now = worker.loop.now
        let silence = min(lastProgress + options.silenceTimeout, now + options.silenceTimeout.quarter)
        let next = min(options.deadline, silence, bodyHeldUntil ?? .never, peerCheck)
        timer.set(at: max(next, now + .milliseconds(1)), for: self, on: worker.loop)
    }
}
