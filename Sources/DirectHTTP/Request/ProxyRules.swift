extension Proxy {
    /// Parses `[scheme://][user:password@]host[:port]`. The scheme is `http` (the default), `socks5`, or `socks5h`
    /// for a SOCKS proxy that resolves names. The default port is 1080.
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

    func proxy(for destination: Destination) throws(DirectError) -> Proxy? {
        guard let proxy = destination.isSecure ? https : http, !bypass.covers(destination.host, port: destination.port)
        else { return nil }
        return try proxy.get()
    }
}
