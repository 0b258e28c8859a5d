extension Proxy {
    /// Parses `[scheme://][user:password@]host[:port]`. The scheme is `http` (the default), `https`, `socks5`, or
    /// `socks5h` for a SOCKS proxy that resolves names. The default port is 1080, or 443 for `https`.
    ///
    /// `headerFields` go to an HTTP proxy and not to the server.
    public init(_ text: String, headerFields: HeaderFields = [:]) throws(DirectError) {
        try self.init(parsing: text, headerFields: headerFields, idna: IDNA.toASCII)
    }
}

/// Which proxy, if any, each URL goes through.
///
///     configuration.options.proxies = .environment()
public struct ProxyRules: Sendable {
    /// A variable that names no usable proxy fails only the requests that would use it.
    private var http: Result<Proxy, DirectError>?
    private var https: Result<Proxy, DirectError>?
    private let bypass: ProxyBypass

    /// For `https` proxies, a trust policy that adds to the one that the client has for the proxy's name.
    public var trust: TrustPolicy?

    /// Takes the place of the client's trust.
    private var ownTrust: TrustStore?

    /// No proxy for any URL.
    public static let direct = ProxyRules(http: nil, https: nil)

    /// A proxy for each scheme. `noProxy` lists the hosts that are reached directly, as the variable `no_proxy` does:
    /// domains, which cover the names below them, addresses and networks, or `*`.
    public init(http: Proxy?, https: Proxy?, noProxy: String = "") {
        self.http = http.map(Result.success)
        self.https = https.map(Result.success)
        bypass = ProxyBypass(noProxy, idna: IDNA.toASCII)
    }

    /// One proxy for both schemes.
    public static func all(_ proxy: Proxy, noProxy: String = "") -> ProxyRules {
        ProxyRules(http: proxy, https: proxy, noProxy: noProxy)
    }

    /// The rules in `http_proxy`, `https_proxy`, `all_proxy` and, unless one is given here, `no_proxy`.
    ///
    /// Upper case counts too, except `HTTP_PROXY`, which a CGI program's caller could set with a header.
    public static func environment(noProxy: String? = nil) -> ProxyRules {
        func variable(_ names: [String]) -> (name: String, value: String)? {
            names.compactMap { name in DirectHTTPTransport.environment(name).map { (name, $0) } }.first
        }
        func proxy(_ names: String...) -> Result<Proxy, DirectError>? {
            guard let (name, value) = variable(names + ["all_proxy", "ALL_PROXY"]) else { return nil }
            do { return .success(try Proxy(value)) } catch {
                return .failure(DirectError(error.code, "in \(name), \(error.reason)"))
            }
        }
        var rules = ProxyRules(
            http: nil, https: nil, noProxy: noProxy ?? variable(["no_proxy", "NO_PROXY"])?.value ?? "")
        rules.http = proxy("http_proxy")
        rules.https = proxy("https_proxy", "HTTPS_PROXY")
        return rules
    }

    /// For proxies whose URLs have no credentials.
    package mutating func logIn(user: [UInt8], password: [UInt8]) {
        func loggedIn(_ proxy: Proxy) -> Result<Proxy, DirectError> {
            Result { () throws(DirectError) in
                var proxy = proxy
                try proxy.logIn(user: user, password: password)
                return proxy
            }
        }
        http = http?.flatMap(loggedIn)
        https = https?.flatMap(loggedIn)
    }

    /// Keeps the client's policies, which may pin the server or skip its check, from holding for the proxy.
    package mutating func verifyProxies(against anchors: TrustAnchors?) {
        var configuration = TrustConfiguration()
        configuration.defaultPolicy.anchors = anchors
        ownTrust = TrustStore(configuration, policyOfAll: nil)
    }

    func proxy(for destination: Destination) throws(DirectError) -> Proxy? {
        guard let proxy = destination.isSecure ? https : http, !bypass.covers(destination.host, port: destination.port)
        else { return nil }
        return try proxy.get()
    }

    /// An `https` proxy as a TLS server. Of the server's options it shares only where connections leave from, so
    /// that it is shown no client certificate but one for its own name.
    func origin(of proxy: Proxy, beside server: Origin, trust store: TrustStore) throws(DirectError) -> Origin? {
        guard proxy.kind == .https else { return nil }
        let store = ownTrust ?? store
        var options = ConnectionOptions()
        options.protocols = .http1Only
        options.sourceAddress = server.options.sourceAddress
        options.interface = server.options.interface
        options.identity = store.identity(for: proxy.host)
        return Origin(
            host: proxy.host, port: proxy.port, isSecure: true,
            trust: try store.table.profile(for: proxy.host, isSecure: true, override: trust), options: options)
    }
}
