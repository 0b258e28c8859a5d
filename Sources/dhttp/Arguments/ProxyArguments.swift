import DirectHTTP

struct ProxyArguments: Sendable {
    var url: String?
    var noProxy: String?
    var user: String?
    var anchorFile: String?

    /// As in curl, the flags about trust in the server say nothing about the proxy.
    func makeRules() throws -> ProxyRules {
        guard url != "", noProxy != "*" else { return .direct }
        let bypass = noProxy ?? environment("no_proxy") ?? environment("NO_PROXY") ?? ""
        var rules: ProxyRules =
            try url.map { .all(try Proxy($0.encodingRawBytes), noProxy: bypass) } ?? .environment(noProxy: noProxy)
        rules.verifyProxies(
            against: try anchorFile.map { try TrustAnchors(file: $0) })
        if let user {
            let login = try Login(user, flag: "--proxy-user")
            rules.logIn(user: PercentEncoding.decode(login.user), password: PercentEncoding.decode(login.password))
        }
        return rules
    }

    fileprivate mutating func use(_ address: String, as scheme: String) {
        url = address.contains("://") ? address : "\(scheme)://\(address)"
    }
}

extension FlagGroup {
    static let proxy = Self(
        "Proxy", \.proxy,
        [
            .value("proxy", "x", as: "URL", "Use this http, https, socks5 or socks5h proxy") { $0.url = $1 },
            .value("socks5", as: "HOST[:PORT]", "Use this SOCKS5 proxy, and resolve names here") {
                $0.use($1, as: "socks5")
            },
            .value("socks5-hostname", as: "HOST[:PORT]", "Use this SOCKS5 proxy, which resolves names") {
                $0.use($1, as: "socks5h")
            },
            .value("noproxy", as: "HOST[,...]", "Reach these hosts without a proxy") { $0.noProxy = $1 },
            .value("proxy-user", "U", as: "USER:PASSWORD", "Authenticate to the proxy") { $0.user = $1 },
            .value("proxy-cacert", as: "FILE", "Trust only these certificates for an https proxy") {
                $0.anchorFile = $1
            },
        ])
}
