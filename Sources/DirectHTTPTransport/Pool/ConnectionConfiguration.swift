import DirectHTTPCore

/// How a client opens, shares and closes its connections.
public struct ConnectionConfiguration: Sendable {
    /// The most connections to one origin, of any protocol. Several loops share them out evenly. Nil allows 64 to
    /// the addresses that a request may use, so that requests to other addresses of the name have their own.
    public var maxPerOrigin: Int?
    /// The most requests that may wait for a connection to one origin.
    public var maxWaitingRequests = 65_536
    /// How long a connection is kept unused. A server's `Keep-Alive` header can shorten it.
    public var idleTimeout = Duration.seconds(55)
    /// When a connection stops taking requests, however busy. Each retires up to a fifth earlier, at random, so
    /// that they do not all reconnect at once.
    public var maxAge = Duration.seconds(600)
    /// The head start that one address gets before the next is tried too.
    public var raceDelay = Duration.milliseconds(250)
    /// Which address a new connection tries first, or how requests are balanced over the addresses.
    public var addressOrder = AddressOrder.inOrder
    /// TCP keep-alive, or nil for none.
    public var keepAlive: TCPKeepAlive? = TCPKeepAlive()
    /// The most streams on one HTTP/2 connection, if the server allows as many. More requests open more connections.
    public var maxHTTP2Streams = 256
    /// The most bytes of one HTTP/2 response that may be on their way or unread. The window starts at 256 KiB and
    /// grows for a reader that keeps up. At least 16 KiB is used.
    public var http2StreamWindow = 32 << 20
    /// How many bytes may be on their way on one HTTP/2 connection. At least 64 KiB is used.
    public var http2ConnectionWindow = 64 << 20
    /// A request on an HTTP/2 connection that has been silent this long is accompanied by a PING.
    public var http2PingAfter = Duration.seconds(30)
    /// How long a PING may go unanswered before the connection is given up.
    public var http2PingTimeout = Duration.seconds(5)
    /// The head start that QUIC gets before TCP is tried too. The settings for HTTP/2 hold for HTTP/3 as well.
    public var http3HeadStart = Duration.milliseconds(100)
    /// Receives each TLS secret as a line of the NSS key log format, for Wireshark. It is called on a loop.
    public var keyLog: (@Sendable (String) -> Void)?
    /// Is told of each connection that opens, fails to open or closes. It is called on a loop, and must not block.
    public var observer: (@Sendable (ConnectionEvent) -> Void)?

    /// How long a queue may stand still before the requests in it fail, unless they have a `queueTimeout`.
    package var queueStandstill = Interval.seconds(60)

    var streamWindow: Int { http2StreamWindow.clamped(to: 16 << 10...Int(Int32.max)) }
    var connectionWindow: Int { http2ConnectionWindow.clamped(to: 64 << 10...Int(Int32.max)) }
    package var connectionLimit: Int { maxPerOrigin ?? 64 }

    /// The defaults.
    public init() {}
}
