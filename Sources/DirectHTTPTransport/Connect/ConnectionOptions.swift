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
///
/// Every request copies and compares them, so the names, which are large and rare, are indirect.
package struct ConnectionOptions: Sendable, Hashable {
    package enum ServerName: Sendable, Hashable {
        case fromURL, omitted
        indirect case named(Host)
    }

    package enum VerifiedName: Sendable, Hashable {
        case fromURL
        indirect case named(Host)
    }

    package var serverName = ServerName.fromURL
    package var verifiedName = VerifiedName.fromURL
    package var protocols = ProtocolPreference.automatic
    package var sourceAddress: IPAddress?
    package var interface: String?
    package var resumesSessions = true
    package var identity: ClientIdentity?

    package init() {}
}
