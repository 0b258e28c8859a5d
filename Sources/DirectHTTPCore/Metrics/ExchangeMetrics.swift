/// What the loop measures of one exchange.
package struct ExchangeMetrics: Sendable {
    package var connection: ConnectionInfo?
    package var queueTime = Interval.zero
    package var connectTime = Interval.zero
    package var tlsTime = Interval.zero
    package var firstByteTime: Interval?
    package var isConnectionReused = false
    package var endedWithoutCloseNotify = false
    package var bytesSent = 0
    package var bytesReceived = 0
    package var bodyBytesSent = 0
    package var bodyBytesReceived = 0

    package init() {}
}
