import DirectHTTPCore

/// Something that happened to a connection. A connection serves many calls, so its events belong to none.
///
///     configuration.connections.observer = { event in print(event.kind, event.origin, event.endpoint) }
public struct ConnectionEvent: Sendable {
    /// What happened. Later releases may add more.
    public struct Kind: Sendable, Hashable, CustomStringConvertible {
        /// The name of the kind, such as `opened`.
        public let description: String

        /// A connection is ready, and trusted if it has TLS. Has `connection`.
        public static let opened = Kind(description: "opened")
        /// An address gave no connection, or was overtaken by one that was tried later. Has `error`.
        public static let failed = Kind(description: "failed")
        /// A connection that had opened is closed. Has the same `connection`.
        public static let closed = Kind(description: "closed")
    }

    /// What happened.
    public let kind: Kind
    /// The scheme, host and port, such as `https://api.example.com:443`.
    public let origin: String
    /// Where the connection goes.
    public let endpoint: Endpoint
    /// The connection, for the kinds that have one.
    public let connection: ConnectionInfo?
    /// Why there is none.
    public let error: DirectError?
}
