import DirectHTTPCore

/// All that two requests must have in common to share a connection or a TLS session, but for the peer.
///
/// Requests share one instance, so that comparing and hashing are nearly free.
package final class Origin: Sendable, Hashable {
    package let host: Host
    package let isSecure: Bool
    package let proxy: ProxyHop?
    package let key: RouteKey
    let port: UInt16
    package let trust: TrustProfile
    package let options: ConnectionOptions
    /// Whether no connection may be opened before the HTTPS record has been looked up.
    package let needsECHRecord: Bool
    let mayUseQUIC: Bool

    package init(
        host: Host, port: UInt16, isSecure: Bool, trust: TrustProfile, options: ConnectionOptions,
        proxy: ProxyHop? = nil
    ) {
        self.host = host
        self.port = port
        self.isSecure = isSecure
        self.trust = trust
        self.options = options
        self.proxy = proxy
        needsECHRecord = isSecure && trust.policy.echInForce.needsRecord
        mayUseQUIC =
            isSecure && proxy == nil && options.protocols.allowsHTTP3 && !options.carriesWebSockets
            && options.maximumTLSVersion == .tls13
        key = RouteKey { hasher in
            hasher.combine(host)
            hasher.combine(port)
            hasher.combine(isSecure)
            hasher.combine(ObjectIdentifier(trust))
            hasher.combine(options)
            hasher.combine(proxy)
        }
    }

    /// How the server is trusted and who we are to it, in a form that another process arrives at too.
    package var trustFingerprint: String {
        isSecure ? "\(trust.fingerprint) \(serverName ?? "") \(peersFingerprint)" : ""
    }

    /// The same as version 1 of the disk cache knew it.
    package var version1TrustFingerprint: String {
        isSecure ? "\(TrustProfile.acceptance(by: trust.policy)) \(peersFingerprint)" : ""
    }

    private var peersFingerprint: String { "\(verifiedName.text) \(options.identity?.fingerprint ?? "")" }

    /// Whether only the holder of the name's certificate can answer.
    package var verifiesPeer: Bool { isSecure && !trust.policy.skipsNameCheck }

    /// Such as `https://api.example.com:443`.
    package var text: String { "\(isSecure ? "https" : "http")://\(host.text):\(port)" }

    var verifiedName: Host { options.verifiedName ?? host }

    /// RFC 6066, section 3: never an address, and without a trailing dot.
    var serverName: String? {
        let name = options.serverName ?? host
        return options.sendsServerName && name.address == nil ? name.bareName : nil
    }

    package static func == (left: Origin, right: Origin) -> Bool {
        left === right
            || (left.trust === right.trust && left.host == right.host && left.port == right.port
                && left.isSecure == right.isSecure && left.options == right.options && left.proxy == right.proxy)
    }

    package func hash(into hasher: inout Hasher) { hasher.combine(key) }
}

/// One way to reach a server: the peer, and the origin's proxy hop, source and TLS settings.
struct Route: Hashable {
    let origin: Origin
    let peer: Endpoint
    var ech = ECHOffer.none
    var isQUIC = false

    var overQUIC: Route { Route(origin: origin, peer: peer, ech: ech, isQUIC: true) }
}
