import DirectHTTPCore

/// Is told on the loop how each exchange that had a connection ended.
package protocol PeerRecorder: AnyObject, Sendable {
    func exchangeEnded(at peer: Endpoint, of origin: Origin, status: Int?, error: DirectError?)
}

/// The limits and timeouts of one exchange.
package struct ExchangeOptions: Sendable {
    package var limits = ResponseLimits()
    package var deadline = Instant.never
    package var connectTimeout = Interval.forever
    package var queueTimeout: Interval?
    package var silenceTimeout = Interval.forever
    package var continueTimeout = Interval.forever
    package var requiresCloseNotify = true
    package var decodesContent = false
    package var keepsChunkFraming = false
    package var peerRecorder: (any PeerRecorder)?
    /// Is fulfilled when the exchange has a connection.
    package var chosenPeer: Promise<Endpoint>?
    /// The caller will want the whole body.
    package var isCollected = false
    /// The exchange ends as soon as there is a connection, having sent nothing.
    package var isPreconnect = false

    package init() {}
}
