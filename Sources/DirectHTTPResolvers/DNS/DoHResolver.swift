import DirectHTTPFoundation

/// DNS over HTTPS, in the wire format of RFC 8484 or as JSON. Answers are read by the same rules as those of
/// ``DNSResolver``.
///
///     configuration.resolving.add(try DoHResolver.cloudflare())
///     configuration.resolving.add(try DoHResolver(url: "https://dns.example/dns-query", addresses: [address]))
public struct DoHResolver: HTTPSRecordResolver, BuiltInResolver {
    /// The format of the queries.
    public struct Format: Sendable, Hashable {
        private let name: String

        /// The wire format in a GET, which HTTP caches can share.
        public static let get = Format(name: "get")
        /// The wire format in a POST.
        public static let post = Format(name: "post")
        /// The JSON form of Google, Cloudflare and AliDNS.
        public static let json = Format(name: "json")
    }

    /// The resolver's name, which is `doh` and the URL's host and port, such as `doh dns.example`.
    public let name: String
    package let server: ServiceServer
    private let format: Format
    private let client: ServiceClient
    private let retryDelay: Duration

    /// With `addresses`, the URL's host is never looked up. The path and query, which may hold a token, are never shown.
    public init(
        url: String, addresses: [IPAddress] = [], format: Format = .get, options: ResolverOptions = ResolverOptions()
    ) throws(DirectError) {
        // Services publish their URL as a template.
        guard let url = try? DirectURL(url.hasSuffix("{?dns}") ? String(url.dropLast(6)) : url), url.isSecure else {
            throw DirectError(
                .invalidConfiguration, "a DoH server needs an https URL, such as https://dns.example/dns-query")
        }
        name = "doh \(url.authority)"
        server = ServiceServer(url: url, addresses: addresses)
        self.format = format
        client = try ServiceClient(options)
        retryDelay = options.retryDelay
    }

    /// Asks for the addresses of both families.
    public func resolve(_ host: String) async throws -> ResolverAnswer {
        try await DNSLookup(retryDelay: retryDelay, ask: ask).answer(for: host)
    }

    /// Asks for the HTTPS records, and follows their aliases.
    public func httpsRecords(for host: String, port: UInt16) async throws -> HTTPSAnswer {
        try await DNSLookup(retryDelay: retryDelay, ask: ask).httpsRecords(for: host, port: port)
    }

    package var service: [String] { [server.identity] }
    package var isConfidential: Bool { true }

    /// Closes the resolver's connections.
    public func networkChanged() { client.networkChanged() }

    @Sendable private func ask(_ question: DNSQuestion) async throws -> DNSReply {
        let response: DirectResponse
        do { response = try await client.send(request(for: question)) } catch let error as DirectError {
            // The code is about the resolver's server, and must not be taken for a verdict on the name's.
            guard error.code != .cancelled, error.code != .localResourcesExhausted else { throw error }
            throw DirectError(.resolverFailed, error.reason, advice: error.advice)
        }
        guard (200..<300).contains(response.status.code) else { throw response.statusError }
        let parsed =
            format == .json ? DNSReply(json: response.body) : DNSReply(wire: response.body, id: 0, question: question)
        guard var reply = parsed else { throw DirectError.unreadable("a DNS answer to the question") }
        reply.age = response.headerFields["age"]?.utf8.decimalValue ?? 0
        return try reply.checked(for: question)
    }

    private func request(for question: DNSQuestion) -> DirectRequest {
        // RFC 8484, section 4.1: with an id of zero, equal questions are equal requests.
        let message = question.message(id: 0, usesEDNS: false)
        var request: DirectRequest
        switch format {
        case .json:
            request = server.request([("name", question.name.text), ("type", "\(question.type)")])
        case .get:
            let text = Data(message).base64EncodedString().filter { $0 != "=" }.map {
                $0 == "+" ? "-" : $0 == "/" ? "_" : $0
            }
            request = server.request([("dns", String(text))])
        default:
            request = server.request([])
            request.method = .post
            request.body = .bytes(message)
            request.headerFields["Content-Type"] = "application/dns-message"
        }
        request.headerFields["Accept"] = format == .json ? "application/dns-json" : "application/dns-message"
        return request
    }
}

extension DoHResolver {
    /// Cloudflare's public resolver, at its built-in addresses.
    public static func cloudflare(format: Format = .get, options: ResolverOptions = ResolverOptions())
        throws(DirectError) -> DoHResolver
    {
        let addresses = ["1.1.1.1", "1.0.0.1", "2606:4700:4700::1111", "2606:4700:4700::1001"]
        return try preset("cloudflare-dns.com", jsonPath: "/dns-query", addresses, format, options)
    }

    /// Google Public DNS, at its built-in addresses.
    public static func google(format: Format = .get, options: ResolverOptions = ResolverOptions())
        throws(DirectError) -> DoHResolver
    {
        let addresses = ["8.8.8.8", "8.8.4.4", "2001:4860:4860::8888", "2001:4860:4860::8844"]
        return try preset("dns.google", jsonPath: "/resolve", addresses, format, options)
    }

    /// Alibaba's public resolver, at its built-in addresses. It is not the service that `AlibabaResolver` uses.
    public static func aliDNS(format: Format = .get, options: ResolverOptions = ResolverOptions())
        throws(DirectError) -> DoHResolver
    {
        try preset("dns.alidns.com", jsonPath: "/resolve", ["223.5.5.5", "223.6.6.6"], format, options)
    }

    private static func preset(
        _ host: String, jsonPath: String, _ addresses: [String], _ format: Format, _ options: ResolverOptions
    ) throws(DirectError) -> DoHResolver {
        try DoHResolver(
            url: "https://\(host)\(format == .json ? jsonPath : "/dns-query")",
            addresses: addresses.compactMap(IPAddress.init(parsing:)), format: format, options: options)
    }
}
