/// Which versions of HTTP a request may use.
public struct ProtocolPreference: Sendable, Hashable {
    enum HTTP3Use: Sendable { case never, whereOffered, tried }

    package let allowsHTTP1: Bool
    package let allowsHTTP2: Bool
    let http3: HTTP3Use

    /// HTTP/2 where TLS negotiates it, otherwise HTTP/1.1. With the trait `HTTP3`, HTTP/3 is used where an HTTPS record
    /// or `Alt-Svc` offers it.
    public static let automatic = ProtocolPreference(allowsHTTP1: true, allowsHTTP2: true, http3: .whereOffered)
    /// HTTP/2 where TLS negotiates it, otherwise HTTP/1.1. Never HTTP/3.
    public static let tcpOnly = ProtocolPreference(allowsHTTP1: true, allowsHTTP2: true, http3: .never)
    /// HTTP/1.1 alone.
    public static let http1Only = ProtocolPreference(allowsHTTP1: true, allowsHTTP2: false, http3: .never)
    /// HTTP/2 alone. Over cleartext it is spoken with prior knowledge.
    public static let http2Only = ProtocolPreference(allowsHTTP1: false, allowsHTTP2: true, http3: .never)
    /// HTTP/3 is tried even where it was not offered, and races the others.
    public static let http3Preferred = ProtocolPreference(allowsHTTP1: true, allowsHTTP2: true, http3: .tried)
    /// HTTP/3 alone.
    public static let http3Only = ProtocolPreference(allowsHTTP1: false, allowsHTTP2: false, http3: .tried)

    /// Whether this build has the trait `HTTP3`. Without it, asking for HTTP/3 is an error.
    public static var isHTTP3Available: Bool {
        #if HTTP3
            true
        #else
            false
        #endif
    }

    package var allowsHTTP3: Bool { Self.isHTTP3Available && http3 != .never }
    package var allowsTCP: Bool { allowsHTTP1 || allowsHTTP2 }
    package var withoutHTTP3: ProtocolPreference {
        ProtocolPreference(allowsHTTP1: allowsHTTP1, allowsHTTP2: allowsHTTP2, http3: .never)
    }

    package func checked() throws(DirectError) -> ProtocolPreference {
        guard http3 == .tried, !Self.isHTTP3Available else { return self }
        throw DirectError(
            .invalidConfiguration, "HTTP/3 was asked for, and this build has none",
            advice: "Build with the trait HTTP3, as make build-full does.")
    }
}
