import DirectHTTPCore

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
