import DirectHTTPCore

/// What an exchange and a pool need from any protocol. All of it happens on the connection's loop.
protocol Connection: AnyObject {
    /// The most that a response's `ReceiveWindow` may grow to.
    var maxWindow: Int { get }
    /// Zero if it is not known.
    var roundTrip: Interval { get }
    var sendProgress: SendProgress { get }

    func start(_ exchange: Exchange)
    /// More of the request's body can be had.
    func resumeUpload(of exchange: Exchange)
    /// Sends more of the body before the end of the turn. None of the connection's calls may be on the stack.
    func sendNow(for exchange: Exchange)
    /// The reader has taken `count` bytes of the body, so as many more may come.
    func grant(_ count: Int, to exchange: Exchange)
    /// The exchange's window has grown.
    func widenWindow(of exchange: Exchange)
    /// The exchange was given up on our side. It gets no more events.
    func abandon(_ exchange: Exchange, timedOut: Bool)
    /// Whether any of the request may have reached the server.
    func hasSent(_ exchange: Exchange) -> Bool
    /// Closes a connection that carries nothing: at once, or after its next flush.
    func closeWhenQuiet()
    func close(failingWith error: DirectError)
}

extension Channel.End {
    /// The error for an exchange that this cut off. A plain close is for the protocol to explain.
    var error: DirectError? {
        switch self {
        case .closed: nil
        case .broken(let error, whileSending: true): error.explained(.sendFailed, "send the request")
        case .broken(let error, whileSending: false): error.explained(.receiveFailed, "receive the response")
        case .tlsFailed(let error): error
        }
    }
}

extension Liveness {
    init(_ settings: ConnectionConfiguration, backsOff: Bool, now: Instant) {
        let (after, timeout) = (Interval(settings.http2PingAfter), Interval(settings.http2PingTimeout))
        self.init(pingAfter: after, timeout: timeout, backsOff: backsOff, now: now)
    }

    var unansweredPing: DirectError {
        DirectError(.receiveFailed, "the server did not answer a PING within \(timeout)", setting: .http2PingTimeout)
    }
}
