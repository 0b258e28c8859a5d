import DirectHTTPCore

/// Takes one route to a connection whose peer, if it speaks TLS, has been judged and trusted. It starts when it is made.
protocol Connector: AnyObject {
    typealias Completion = (Result<NewConnection, DirectError>) -> Void

    var route: Route { get }
    var phase: DirectError.Phase { get }

    /// The error for giving up now.
    func unfinished(_ code: DirectError.Code) -> DirectError
    /// The completion is not called afterwards.
    func abandon()
}

/// A connection that is ready to join a pool.
struct NewConnection {
    let channel: Channel
    let version: ProtocolVersion
    let tls: ConnectionInfo.TLS?
    /// The peer, or the proxy in front of it.
    let firstHop: Endpoint
    var timeline: ConnectTimeline
    var tunnelStatus: Int?

    func capacity(_ settings: ConnectionConfiguration) -> Int {
        version == .http2 ? HTTP2Connection.initialCapacity(settings) : 1
    }

    func start(as pooled: PooledConnection, settings: ConnectionConfiguration) -> any Connection {
        version == .http2
            ? HTTP2Connection(channel: channel, pooled: pooled, settings: settings)
            : HTTP1Connection(channel: channel, pooled: pooled)
    }
}

/// When the steps of opening a connection ended.
struct ConnectTimeline {
    var started: Instant
    var connected: Instant
    var ready: Instant
}
