import DirectHTTPCore

/// How much of the body may be on its way or unread.
extension Exchange {
    func readerTook(_ count: Int) {
        guard case .carried(let connection) = state else { return }
        unreadBytes -= count
        madeProgress()
        connection.grant(count, to: self)
        guard !mailbox.isCollecting else { return openWindowForCollecting(on: connection) }
        guard window.size < connection.maxWindow,
            window.wantsMore(afterTaking: count, roundTrip: connection.roundTrip, now: worker.loop.now)
        else { return }
        growWindow(to: 4 * window.size, on: connection)
    }

    /// As far as the budget for unread bytes allows.
    func growWindow(to size: Int, on connection: any Connection) {
        let wanted = min(size, connection.maxWindow) - window.size
        guard wanted > 0 else { return }
        lease = lease ?? WindowLease()
        window.size += lease?.extend(by: wanted) ?? 0
        connection.widenWindow(of: self)
    }

    /// A body that is being collected has no unread bytes, so its window needs no lease.
    func openWindowForCollecting(on connection: any Connection) {
        guard window.size < connection.maxWindow,
            bodyLength > 0 ? bodyLength > window.size : metrics.bodyBytesReceived > window.size / 4
        else { return }
        window.size = connection.maxWindow
        connection.widenWindow(of: self)
    }
}
