import DirectHTTPCore

/// Takes one route to a connection whose peer, if it speaks TLS, has been judged and trusted. It starts when it is made.
protocol Connector: AnyObject {
    typealias Completion = (Result<NewConnection, DirectError>) -> Void

    var phase: DirectError.Phase { get }
    var isJudging: Bool { get }
    /// After a failure, what the server has said to offer in place of the route's ECH config.
    var nextECHOffer: ECHOffer? { get }
    /// After a failure, whether the proxy's rules were the cause.
    var isAddressRefusedByProxy: Bool { get }

    /// The error for giving up now.
    func unfinished(_ code: DirectError.Code) -> DirectError
    /// The completion is not called afterwards.
    func abandon()
}

extension Connector {
    var progress: HappyEyeballs.Progress { isJudging ? .judging : phase == .tls ? .handshaking : .connecting }
}

/// A connection that is ready to join a pool.
struct NewConnection {
    let carrier: any Carrier
    let version: ProtocolVersion
    let tls: ConnectionInfo.TLS?
    var timeline: ConnectTimeline
    var tunnelStatus: Int?
}

/// What a version of HTTP runs on.
protocol Carrier: AnyObject {
    var localEndpoint: Endpoint? { get }

    func capacity(for version: ProtocolVersion, settings: ConnectionConfiguration) -> Int
    func start(_ version: ProtocolVersion, as pooled: PooledConnection, settings: ConnectionConfiguration)
        -> any Connection
}

extension Channel: Carrier {
    func capacity(for version: ProtocolVersion, settings: ConnectionConfiguration) -> Int {
        version == .http2 ? HTTP2Connection.initialCapacity(settings) : 1
    }

    func start(_ version: ProtocolVersion, as pooled: PooledConnection, settings: ConnectionConfiguration)
        -> any Connection
    {
        version == .http2
            ? HTTP2Connection(channel: self, pooled: pooled, settings: settings)
            : HTTP1Connection(channel: self, pooled: pooled)
    }
}

/// When the steps of opening a connection ended.
struct ConnectTimeline {
    var started: Instant
    var connected: Instant
    var ready: Instant
}
