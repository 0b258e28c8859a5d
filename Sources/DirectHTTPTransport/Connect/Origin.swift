import DirectHTTPCore

/// All that two requests must have in common to share a connection or a TLS session, but for the peer's address.
package struct Origin: Sendable, Hashable {
    /// Only its scheme, host and port count.
    private let url: DirectURL
    package var dialPort: UInt16
    package var proxy: ProxyHop?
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
        isSecure ? "\(trust.fingerprint) \(serverName ?? "") \(peersFingerprint)" : ""
    }

    /// The same as version 1 of the disk cache knew it.
    package var version1TrustFingerprint: String {
        isSecure ? "\(TrustProfile.acceptance(by: trust.policy)) \(peersFingerprint)" : ""
    }

    private var peersFingerprint: String { "\(verifiedName.text) \(options.identity?.fingerprint ?? "")" }

    /// Whether only the holder of the name's certificate can answer.
    package var verifiesPeer: Bool { isSecure && !trust.policy.skipsNameCheck }

    var isSecure: Bool { url.isSecure }
    var host: Host { url.parts.host }
    var verifiedName: Host { if case .named(let name) = options.verifiedName { name } else { host } }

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
        hasher.combine(isSecure)
        hasher.combine(proxy?.proxy)
    }
}
