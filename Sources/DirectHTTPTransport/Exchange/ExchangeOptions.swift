import DirectHTTPCore

/// The limits and timeouts of one exchange.
package struct ExchangeOptions: Sendable {
    package var limits = ResponseLimits()
    /// For the head.
    package var deadline = Instant.never
    package var bodyDeadline = Instant.never
    package var connectTimeout = Interval.forever
    package var queueTimeout: Interval?
    package var silenceTimeout = Interval.forever
    package var continueTimeout = Interval.forever
    package var requiresCloseNotify = true
    package var decodesContent = false
    package var keepsChunkFraming = false
    /// The caller is woken when there is a connection, and not only for the head.
    package var reportsConnection = false
    /// Whether the request could be resent even if it was processed. Only QUIC asks.
    package var canBeSentTwice = false
    /// The caller will want the whole body.
    package var isCollected = false
    /// The exchange ends as soon as there is a connection, having sent nothing.
    package var isPreconnect = false

    package init() {}
}
