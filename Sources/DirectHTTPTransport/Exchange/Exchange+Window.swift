import DirectHTTPCore

/// How much of the body may be on its way or unread.
extension Exchange {
    func readerTook(_ count: Int, isCollecting: Bool = false) {
        guard count > 0, let connection else { return }
        unreadBytes -= count
        madeProgress()
        connection.grant(count, to: self)
        guard window.size < connection.maxWindow, !state.isUpgraded else { return }
        guard isCollecting || mailbox.isCollecting else {
            let wantsMore = window.wantsMore(afterTaking: count, roundTrip: connection.roundTrip, now: worker.loop.now)
            return wantsMore ? growWindow(to: 4 * window.size) : ()
        }
        // A body that is being collected has no unread bytes, so its window needs no lease.
        guard state.bodyLength > 0 ? state.bodyLength > window.size : metrics.bodyBytesReceived > window.size / 4
        else { return }
        window.size = connection.maxWindow
        connection.widenWindow(of: self)
    }

    func growWindow(to size: Int) {
        if let connection, window.grow(to: min(size, connection.maxWindow)) { connection.widenWindow(of: self) }
    }
}
