/// What was measured of a request. All but `totalTime` and the counts of tries describe its last exchange.
public struct RequestMetrics: Sendable {
    package var resolveInterval = Interval.zero
    package var queueInterval = Interval.zero
    package var connectInterval = Interval.zero
    package var tlsInterval = Interval.zero
    package var firstByteInterval: Interval?
    package var totalInterval = Interval.zero
    package var decodedByteCount: Int?

    /// The resolver whose addresses were used. Nil if they were given.
    public package(set) var resolver: String?
    /// The resolvers that were passed over before it, and why.
    public package(set) var resolverFailures: [DirectError.ResolverFailure] = []
    /// What part the cache had. Nil without a cache.
    public package(set) var cacheStatus: CacheStatus?
    /// The connection that carried the exchange, once there was one.
    public package(set) var connection: ConnectionInfo?
    /// Whether the connection had been given to another request before.
    public package(set) var isConnectionReused = false
    /// How often the request was sent again because a connection had gone stale or refused it.
    public package(set) var resendCount = 0
    /// How often the retry policy tried the request again.
    public package(set) var retryCount = 0
    /// Bytes of HTTP sent: head, body and framing, without TLS.
    public package(set) var bytesSent = 0
    /// Bytes of HTTP received: head, body and framing, without TLS.
    public package(set) var bytesReceived = 0
    /// Bytes of the request's body that were sent.
    public package(set) var bodyBytesSent = 0
    /// Bytes of the response's body as they came, before decoding.
    public package(set) var bodyBytesReceived = 0
    /// Bytes of the response's body after decoding.
    public var bodyBytesDecoded: Int { decodedByteCount ?? bodyBytesReceived }
    /// The `Content-Encoding` that was undone, and removed from the response's headers.
    public package(set) var contentEncoding: String?
    /// The `Content-Length` that was removed with it, if there was one.
    public package(set) var encodedContentLength: Int?
    /// Whether only the close marked the body's end, and TLS did not confirm it.
    public package(set) var endedWithoutCloseNotify = false

    package init() {}

    /// Time spent finding addresses.
    public var resolveTime: Duration { resolveInterval.duration }
    /// Time spent waiting for a connection, other than in opening one.
    public var queueTime: Duration { queueInterval.duration }
    /// Time until TCP connected, addresses that lost the race included. Zero on a reused connection.
    public var connectTime: Duration { connectInterval.duration }
    /// Time of the TLS handshake and verification. Zero on a reused connection.
    public var tlsTime: Duration { tlsInterval.duration }
    /// Time from starting to send until the first byte of the response, if one came.
    public var firstByteTime: Duration? { firstByteInterval?.duration }
    /// Time since the call began, redirects included.
    public var totalTime: Duration { totalInterval.duration }
}
