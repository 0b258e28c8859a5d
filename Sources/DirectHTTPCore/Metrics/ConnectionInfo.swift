import Synchronization

/// Facts about a connection, shared by all the requests that it carries.
public final class ConnectionInfo: Sendable {
    /// What the TLS handshake settled on.
    public struct TLS: Sendable {
        /// The version of TLS, such as `TLSv1.3`.
        public let version: String
        /// The IANA name of the cipher suite.
        public let cipher: String
        /// The name sent as SNI, if any.
        public let serverName: String?
        /// The protocol that the server chose by ALPN, if any.
        public let applicationProtocol: String?
        /// Whether an earlier session was resumed.
        public let isResumed: Bool
        /// How many SCTs the server showed, valid or not. None on a resumed session.
        public package(set) var timestampCount = 0
        /// Whether the server stapled an OCSP response. Never on a resumed session.
        public package(set) var hasStaple = false
        /// The group of the key exchange, such as `X25519MLKEM768`.
        public package(set) var keyExchange: String?
        /// Whether the name was hidden.
        public package(set) var ech = ECHOutcome.notOffered
        /// Whether the server asked for a client certificate during the handshake.
        public package(set) var wantsClientCertificate = false
        /// The verified chain, from the server's certificate to the anchor. Where verification was skipped or
        /// overruled, it is what the server sent. It is parsed on each access.
        public var certificates: [PeerCertificate] { parseChain() }

        private let parseChain: @Sendable () -> [PeerCertificate]

        package init(
            version: String, cipher: String, serverName: String?, applicationProtocol: String?, isResumed: Bool,
            parseChain: @escaping @Sendable () -> [PeerCertificate]
        ) {
            self.parseChain = parseChain
            self.version = version
            self.cipher = cipher
            self.serverName = serverName
            self.applicationProtocol = applicationProtocol
            self.isResumed = isResumed
        }
    }

    /// The server's address and port. If a proxy resolved the server's name, this is the proxy's address.
    public let remote: Endpoint
    /// The proxy's address, if there is one.
    public let proxy: Endpoint?
    /// This machine's address and port.
    public let local: Endpoint?
    /// The protocol spoken.
    public let version: ProtocolVersion
    /// The result of the TLS handshake. Nil for cleartext.
    public let tls: TLS?
    /// The addresses that failed before this connection won the race.
    public let failedAttempts: [DirectError.Attempt]
    /// The proxy's answer to CONNECT.
    package let tunnelStatus: Int?
    private let isAnswered = Atomic(false)

    package init(
        remote: Endpoint, proxy: Endpoint?, local: Endpoint?, version: ProtocolVersion, tls: TLS?,
        failedAttempts: [DirectError.Attempt], tunnelStatus: Int? = nil
    ) {
        self.tunnelStatus = tunnelStatus
        self.remote = remote
        self.proxy = proxy
        self.local = local
        self.version = version
        self.tls = tls
        self.failedAttempts = failedAttempts
    }

    /// Whether `noteResponse` has been called.
    package var hasAnswered: Bool { isAnswered.load(ordering: .relaxed) }

    /// Returns whether it is the connection's first.
    package func noteResponse() -> Bool { !hasAnswered && !isAnswered.exchange(true, ordering: .relaxed) }
}

/// What became of Encrypted Client Hello on a connection.
public struct ECHOutcome: Sendable, Hashable, CustomStringConvertible {
    /// The outcome in words, such as `accepted`.
    public let description: String

    /// The name went in the clear.
    public static let notOffered = ECHOutcome(description: "not offered")
    /// The name went in the clear, beside an extension that only looks like ECH.
    public static let greased = ECHOutcome(description: "greased")
    /// The name was hidden.
    public static let accepted = ECHOutcome(description: "accepted")
    /// The name was hidden, with a config that the server gave in place of a stale one.
    public static let acceptedAfterRetry = ECHOutcome(description: "accepted after retry")
    /// The name went in the clear, after the holder of the public name had said that it has no ECH.
    public static let turnedOffByServer = ECHOutcome(description: "turned off by the server")
}
