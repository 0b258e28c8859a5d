import DirectHTTP
import DirectHTTPResolvers

struct ResolvingArguments: Sendable {
    enum Service: String, CaseIterable {
        case alibaba, tencent
        case alibabaV1 = "alibaba-v1"
        case tencentAES = "tencent-aes"
        case tencentDES = "tencent-des"
    }

    var service: Service?
    var account: String?
    var endpoints: [String] = []
    var dohURLs: [String] = []
    var dnsServers: [String] = []
    /// For a diagnosis. Otherwise a later server is asked only when an earlier one fails.
    var asksEachServer = false
    var cacheFile: String?
    var usesSystemResolver = true
    var allowsCleartextToken = false
    var allowsUnsafeFallback = false

    func apply(to configuration: inout DirectClient.Configuration) throws {
        configuration.resolving.usesSystemResolver = usesSystemResolver
        configuration.resolving.allowsUnsafeFallback = allowsUnsafeFallback
        configuration.resolving.cache.file = cacheFile
        guard service != nil || (account == nil && endpoints.isEmpty) else {
            throw Failure.usage("--httpdns-account and --httpdns-endpoint need --httpdns.")
        }
        guard service != nil || !dohURLs.isEmpty || !dnsServers.isEmpty else { return }
        let options = try options(from: configuration)
        if let service { try add(service, options: options, to: &configuration.resolving) }
        for url in dohURLs { configuration.resolving.add(try DoHResolver(url: url, options: options)) }
        let groups = asksEachServer ? dnsServers.map { [$0] } : [dnsServers]
        for servers in groups where !servers.isEmpty {
            configuration.resolving.add(try DNSResolver(servers: servers, options: options))
        }
    }

    /// Of the trust flags only the anchors carry over: pins, `-k` and the like are about the URL's server.
    private func options(from configuration: DirectClient.Configuration) throws -> ResolverOptions {
        var options = ResolverOptions(anchors: configuration.trust.defaultPolicy.anchors)
        options.usesSystemResolver = usesSystemResolver
        options.allowsCleartextToken = allowsCleartextToken
        options.sourceAddress = configuration.options.sourceAddress
        options.interface = configuration.options.interface
        // As in curl, `--resolve` can give a resolver's own address, and `--connect-to` does not divert it.
        for url in (endpoints + dohURLs).compactMap({ try? DirectURL($0) }) {
            guard let given = configuration.routes.endpoints(for: url.parsedHost, port: url.port),
                (try? IPAddress(url.host)) == nil
            else { continue }
            try options.routes.add(host: url.host, port: url.port, endpoints: given)
        }
        return options
    }

    private func add(_ service: Service, options: ResolverOptions, to resolving: inout ResolvingConfiguration) throws {
        func required(_ value: String?, _ source: String) throws(Failure) -> String {
            guard let value else { throw .usage("--httpdns \(service.rawValue) needs \(source).") }
            return value
        }
        // A value that was read from a file often keeps its line end.
        let secret = environment("DHTTP_HTTPDNS_SECRET")?.trimmed
        let key = environment("DHTTP_HTTPDNS_KEY")?.trimmed
        switch service {
        case .alibaba, .alibabaV1:
            resolving.add(
                try AlibabaResolver(
                    account: required(account, "--httpdns-account"), secret: secret,
                    api: service == .alibabaV1 ? .v1 : key.map { .v2GCM(key: $0) } ?? .v2,
                    servers: endpoints.isEmpty ? .region(.china) : .endpoints(endpoints), options: options))
        case .tencent:
            let token = try required(secret, "its token in DHTTP_HTTPDNS_SECRET")
            resolving.add(
                try TencentResolver(.https(token: token, account: account), endpoints: endpoints, options: options))
        case .tencentAES, .tencentDES:
            let account = try required(account, "--httpdns-account")
            let key = try required(secret, "its key in DHTTP_HTTPDNS_SECRET")
            resolving.add(
                try TencentResolver(
                    service == .tencentAES ? .aes(account: account, key: key) : .des(account: account, key: key),
                    endpoints: endpoints, options: options))
        }
    }
}

extension FlagGroup {
    static let resolving = Self(
        "Resolving", \.resolving,
        [
            .choice(
                "httpdns", as: "SERVICE", of: ResolvingArguments.Service.allCases.map(\.rawValue).sorted(),
                "Ask this HTTPDNS service"
            ) { $0.service = ResolvingArguments.Service(rawValue: $1) },
            .value(
                "httpdns-account", as: "ID", "The account; secrets are in DHTTP_HTTPDNS_SECRET and DHTTP_HTTPDNS_KEY"
            ) {
                $0.account = $1
            },
            .value("httpdns-endpoint", as: "URL", "Use this server instead of the built-in ones; repeatable") {
                $0.endpoints.append($1.encodingRawBytes)
            },
            .toggle("httpdns-cleartext", nil, "Let Tencent's token go to an http endpoint") {
                $0.allowsCleartextToken = $1
            },
            .value("doh-url", as: "URL", "Then ask this DNS-over-HTTPS server; repeatable") {
                $0.dohURLs = $1.isEmpty ? [] : $0.dohURLs + [$1.encodingRawBytes]
            },
            .value("dns-servers", as: "IP[:PORT][,...]", "Then ask these DNS servers; repeatable") {
                $0.dnsServers += $1.split(separator: ",").map(String.init)
            },
            .value("dns-cache", as: "FILE", "Keep answers here between runs") { $0.cacheFile = $1 },
            .toggle(
                "unsafe-dns-fallback", nil,
                "Fall back to the system and to old answers even from DoH, over http or with -k"
            ) {
                $0.allowsUnsafeFallback = $1
            },
            .toggle("no-system-dns", nil, "Never ask the system resolver") { $0.usesSystemResolver = !$1 },
        ])
}
