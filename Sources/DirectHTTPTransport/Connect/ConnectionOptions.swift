import DirectHTTPCore

/// Which versions of HTTP a request may use.
public struct ProtocolPreference: Sendable, Hashable {
    let allowsHTTP1: Bool
    let allowsHTTP2: Bool

    /// HTTP/2 where TLS negotiates it, otherwise HTTP/1.1.
    public static let automatic = ProtocolPreference(allowsHTTP1: true, allowsHTTP2: true)
    /// HTTP/1.1 alone.
    public static let http1Only = ProtocolPreference(allowsHTTP1: true, allowsHTTP2: false)
    /// HTTP/2 alone. Over cleartext it is spoken with prior knowledge.
    public static let http2Only = ProtocolPreference(allowsHTTP1: false, allowsHTTP2: true)
}

/// The options that shape a connection, so that only requests that agree on them share one.
package struct ConnectionOptions: Sendable, Hashable {
    /// Nil for the URL's host.
    package var serverName: Host?
    package var sendsServerName = true
    /// Nil for the URL's host.
    package var verifiedName: Host?
    package var protocols = ProtocolPreference.automatic
    package var sourceAddress: IPAddress?
    package var interface: String?
    package var resumesSessions = true
    package var maximumTLSVersion = TrustPolicy.TLSVersion.tls13
    /// They keep apart from requests, which could otherwise wait for ever behind them, or lose HTTP/2 for their sake.
    package var carriesWebSockets = false
    package var identity: ClientIdentity?

    package init() {}
}
