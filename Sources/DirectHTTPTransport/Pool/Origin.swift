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
    package enum ServerName: Sendable, Hashable {
        case fromURL, omitted
        case named(Host)
    }

    package var serverName = ServerName.fromURL
    package var verifiedName: Host?
    package var protocols = ProtocolPreference.automatic
    package var sourceAddress: IPAddress?
    package var interface: String?
    package var resumesSessions = true
    package var identity: ClientIdentity?

    package init() {}
}

/// How a connection uses its proxy. A class, so that an origin without one stays small.
package final class ProxyRoute: Sendable, Equatable {
    package enum Purpose: Sendable, Equatable {
        /// The addresses that race are the server's, each through a tunnel of its own.
        case tunnelToAddress
        /// The addresses that race are the proxy's.
        case tunnelToName(Host, port: UInt16)
        /// No tunnel: the proxy reads each request and passes it on.
        case forward
    }

    let proxy: Proxy
    let purpose: Purpose

    package init(_ proxy: Proxy, purpose: Purpose) {
        self.proxy = proxy
        self.purpose = purpose
    }

    func handshake(for endpoint: Endpoint) -> TunnelHandshake? {
        switch purpose {
        case .tunnelToAddress: TunnelHandshake(through: proxy, to: Host(endpoint.address), port: endpoint.port)
        case .tunnelToName(let host, let port): TunnelHandshake(through: proxy, to: host, port: port)
        case .forward: nil
        }
    }

    package static func == (left: ProxyRoute, right: ProxyRoute) -> Bool {
        left.proxy == right.proxy && left.purpose == right.purpose
    }
}

/// All that two requests must have in common to share a connection or a TLS session, but for the peer's address.
package struct Origin: Sendable, Hashable {
    /// Only its scheme, host and port count.
    private let url: DirectURL
    package var dialPort: UInt16
    package var proxy: ProxyRoute?
    let trust: TrustProfile
    package var options: ConnectionOptions

    package init(of url: DirectURL, trust: TrustProfile, options: ConnectionOptions) {
        self.url = url
        dialPort = url.port
        self.trust = trust
        self.options = options
    }

    /// How the server is trusted and who we are to it, in a form that another process arrives at too.
    package var trustFingerprint: String {
        isSecure ? "\(trust.fingerprint) \(verifiedName.text) \(options.identity?.fingerprint ?? "")" : ""
    }

    var isSecure: Bool { url.isSecure }
    var host: Host { url.parts.host }
    var verifiedName: Host { options.verifiedName ?? host }

    /// RFC 6066, section 3: never an address, and without a trailing dot.
    var serverName: String? {
        switch options.serverName {
        case .omitted: nil
        case .fromURL: host.address == nil ? host.bareName : nil
        case .named(let name): name.address == nil ? name.bareName : nil
        }
    }

    package static func == (left: Origin, right: Origin) -> Bool {
        left.trust === right.trust && left.dialPort == right.dialPort && left.url.hasSameOrigin(as: right.url)
            && left.options == right.options && left.proxy == right.proxy
    }

    package func hash(into hasher: inout Hasher) {
        hasher.combine(url.host)
        hasher.combine(dialPort)
        hasher.combine(ObjectIdentifier(trust))
        hasher.combine(options)
    }
}
