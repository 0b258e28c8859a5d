import DirectHTTPCore

/// What an exchange and a pool need from either protocol. All of it happens on the connection's loop.
protocol Connection: AnyObject {
    /// How many bytes of a body may wait for their reader before the peer is held back.
    var receiveWindow: Int { get }

    func start(_ exchange: Exchange)
    /// More of the request's body can be had.
    func resumeUpload(of exchange: Exchange)
    /// The reader has taken `count` bytes of the body, so as many more may come.
    func grant(_ count: Int, to exchange: Exchange)
    /// The exchange was given up on our side. It gets no more events.
    func abandon(_ exchange: Exchange, timedOut: Bool)
    /// Whether any of the request may have reached the server.
    func hasSent(_ exchange: Exchange) -> Bool
    /// Closes a connection that carries nothing.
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
