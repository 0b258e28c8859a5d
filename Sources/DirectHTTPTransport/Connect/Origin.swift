import DirectHTTPCore

/// All that two requests must have in common to share a connection or a TLS session, but for the peer.
///
/// Requests share one instance, so that comparing and hashing are nearly free.
package final class Origin: Sendable, Hashable {
    package let host: Host
    package let isSecure: Bool
    package let proxy: ProxyHop?
    package let id: OriginID
    package let port: UInt16
    package let trust: TrustProfile
    package let options: ConnectionOptions
    package let ech: ECHPolicy
    package let mayUseQUIC: Bool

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
        // ECH needs TLS 1.3. Where nobody has asked for it, it yields to a limit that somebody has.
        let ech = trust.policy.echInForce
        self.ech = isSecure && (ech.mode != .automatic || options.maximumTLSVersion == .tls13) ? ech : .off
        mayUseQUIC =
            isSecure && proxy == nil && options.protocols.allowsHTTP3 && !options.carriesWebSockets
            && options.maximumTLSVersion == .tls13
        id = OriginID("\(isSecure ? "https" : "http")://\(host.text):\(port)") { hasher in
            hasher.combine(ObjectIdentifier(trust))
            hasher.combine(options)
            hasher.combine(proxy?.proxy)
        }
    }

    /// How the server is trusted and who we are to it, in a form that another process arrives at too.
    package var trustFingerprint: String {
        isSecure ? "\(trust.fingerprint) \(serverName ?? "") \(peersFingerprint)" : ""
    }

    /// The trust fingerprint under which version 1 of the disk cache stored its entries.
    package var version1TrustFingerprint: String {
        isSecure ? "\(TrustProfile.acceptance(by: trust.policy)) \(peersFingerprint)" : ""
    }

    private var peersFingerprint: String { "\(verifiedName.text) \(options.identity?.fingerprint ?? "")" }

    /// Whether only the holder of the name's certificate can answer.
    package var verifiesPeer: Bool { isSecure && !trust.policy.skipsNameCheck }

    /// The versions of HTTP that a connection to one of `peers` can have.
    func protocols(to peers: [Endpoint]) throws(DirectError) -> ProtocolPreference {
        guard ech.mode < .preferred || options.maximumTLSVersion == .tls13 else {
            throw DirectError(
                .invalidConfiguration, "ECH was asked for, and it needs TLS 1.3",
                advice: "Allow TLS 1.3.", setting: .ech)
        }
        if mayUseQUIC, peers.first?.socketPath == nil { return options.protocols }
        guard options.protocols.allowsTCP else {
            throw DirectError(
                .invalidConfiguration,
                "HTTP/3 needs https and TLS 1.3, and cannot be used with a proxy, a Unix socket or a WebSocket",
                advice: "Allow other versions as well.")
        }
        return options.protocols.withoutHTTP3
    }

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

    package func hash(into hasher: inout Hasher) { hasher.combine(id) }
}
