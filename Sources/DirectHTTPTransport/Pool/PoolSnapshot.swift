import DirectHTTPCore

/// The connections to one origin, and the requests that wait for them, at one moment.
public struct PoolSnapshot: Sendable {
    /// An open connection.
    public struct Connection: Sendable {
        /// Where it goes and what it speaks.
        public let info: ConnectionInfo
        /// The requests that it is carrying.
        public let activeRequests: Int
        /// Whether it only finishes those, and then closes.
        public let isDraining: Bool
    }

    /// The scheme, host and port, such as `https://api.example.com:443`.
    public let origin: String
    /// The requests that have no connection yet.
    public let waitingRequests: Int
    /// The connections that are being opened.
    public let openingConnections: Int
    /// The open connections.
    public let connections: [Connection]

    func merging(_ other: PoolSnapshot) -> PoolSnapshot {
        PoolSnapshot(
            origin: origin, waitingRequests: waitingRequests + other.waitingRequests,
            openingConnections: openingConnections + other.openingConnections,
            connections: connections + other.connections)
    }
}
