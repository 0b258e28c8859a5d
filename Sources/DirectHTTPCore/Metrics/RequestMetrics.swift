/// The times, byte counts and connection of a call.
///
/// ``totalTime``, ``retryCount``, ``hedgeCount`` and ``resendCount`` cover the whole call. The other members describe
/// its last request.
public struct RequestMetrics: Sendable {
    package typealias DecodingMetrics = (decodedBytes: Int, codings: String?, length: Int?, ignoredBytes: Int)

    package var exchange: ExchangeMetrics
    package var call: CallMetrics
    private let decoding: DecodingMetrics
    private let totalInterval: Interval

    /// The resolver whose addresses were used. Nil if they were given.
    public var resolver: String? { call.routes?.resolver }
    /// The resolvers that were passed over before ``resolver``, and why.
    public var resolverFailures: [DirectError.ResolverFailure] { call.routes?.resolverFailures ?? [] }
    /// The addresses that were passed over or kept for last, and why. There are 16 at most.
    public var skippedRoutes: [SkippedRoute] { call.routes?.skipped ?? [] }
    /// What part the cache had. Nil without a cache.
    public var cacheStatus: CacheStatus? { call.cacheStatus }
    /// The connection that carried the exchange, once there was one.
    public var connection: ConnectionInfo? { exchange.connection }
    /// Whether the connection had been given to another request before.
    public var isConnectionReused: Bool { exchange.isConnectionReused }
    /// How often the request was sent again because a connection had gone stale or refused it.
    public var resendCount: Int { call.resendCount }
    /// How often the retry policy tried the request again.
    public var retryCount: Int { call.retryCount }
    /// How many hedges were sent.
    public var hedgeCount: Int { call.hedgeCount }
    /// Why the retry policy stopped retrying. Nil if the outcome called for no retry.
    public var retryEnd: RetryEnd? { call.retryEnd }
    /// Bytes of HTTP sent: head, body and framing, without TLS.
    public var bytesSent: Int { exchange.bytesSent }
    /// Bytes of HTTP received: head, body and framing, without TLS.
    public var bytesReceived: Int { exchange.bytesReceived }
    /// Bytes of the request's body that were sent.
    public var bodyBytesSent: Int { exchange.bodyBytesSent }
    /// Bytes of the response's body as they came, before decoding.
    public var bodyBytesReceived: Int { exchange.bodyBytesReceived }
    /// Bytes of the response's body that have been read, after decoding.
    public var bodyBytesDecoded: Int { decoding.decodedBytes }
    /// The `Content-Encoding` that was undone, and removed from the response's headers.
    public var contentEncoding: String? { decoding.codings }
    /// The `Content-Length` that was removed from a decompressed response, if it had one.
    public var encodedContentLength: Int? { decoding.codings == nil ? nil : decoding.length }
    /// Bytes after the end of a complete, checked gzip or zlib stream, which were ignored.
    public var ignoredTrailingBytes: Int { decoding.ignoredBytes }
    /// Whether only the close marked the body's end, and TLS did not confirm it.
    public var endedWithoutCloseNotify: Bool { exchange.endedWithoutCloseNotify }

    package init(
        _ exchange: ExchangeMetrics = ExchangeMetrics(), call: CallMetrics = CallMetrics(),
        decoding: DecodingMetrics = (0, nil, nil, 0), totalTime: Interval = .zero
    ) {
        self.exchange = exchange
        self.call = call
        self.decoding = decoding
        totalInterval = totalTime
    }

    /// Time spent on lookups. Zero if the addresses were given, or the event loop had the answer at hand.
    public var resolveTime: Duration { call.resolveTime.duration }
    /// Time spent waiting for a connection, other than in opening one.
    public var queueTime: Duration { exchange.queueTime.duration }
    /// Time until TCP connected, addresses that lost the race included. Zero on a reused connection.
    public var connectTime: Duration { exchange.connectTime.duration }
    /// Time of the TLS handshake and verification. Zero on a reused connection.
    public var tlsTime: Duration { exchange.tlsTime.duration }
    /// Time from starting to send until the first byte of the response, if one came.
    public var firstByteTime: Duration? { exchange.firstByteTime?.duration }
    /// Time since the call began, redirects included.
    public var totalTime: Duration { totalInterval.duration }
}
