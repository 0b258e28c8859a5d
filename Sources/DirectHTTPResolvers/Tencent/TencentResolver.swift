/// A resolver that asks Tencent Cloud's (DNSPod's) HTTPDNS. It is tested against a local mock server, not the live
/// service.
///
/// It fails over between two built-in addresses. For an account of Tencent's international site, give the endpoints
/// from that site's manual, such as `http://43.132.55.55`. Given endpoints are verified against their own host.
///
///     configuration.resolving.add(try TencentResolver(.https(token: token)))
public struct TencentResolver: AddressResolver, BatchService, BuiltInResolver {
    /// How requests are authorised and protected.
    public struct Mode: Sendable {
        fileprivate let account: String?
        fileprivate let secret: Secret
        fileprivate let cipher: BlockCipher?

        /// A token, over HTTPS.
        public static func https(token: String, account: String? = nil) -> Mode {
            Mode(account: account, secret: Secret(token.utf8), cipher: nil)
        }

        /// Names and answers in AES-CBC, over cleartext HTTP. The key is up to 16 characters.
        public static func aes(account: String, key: String) -> Mode {
            let padding = repeatElement(UInt8(ascii: "0"), count: key.isEmpty ? 0 : max(0, 16 - key.utf8.count))
            return Mode(account: account, secret: Secret(Array(key.utf8) + padding), cipher: .aes128CBC)
        }

        /// Names and answers in DES, over cleartext HTTP, which hides little. The key is 8 characters.
        public static func des(account: String, key: String) -> Mode {
            Mode(account: account, secret: Secret(key.utf8), cipher: .desECB)
        }
    }

    static let batchSize = 8

    package let servers: [ServiceServer]
    private let mode: Mode
    private let clientAddress: IPAddress?
    private let client: ServiceClient
    private let rotation: Rotation<ServiceServer>

    /// The resolver's name, which is `tencent`.
    public var name: String { "tencent" }

    /// Without an account, only the token tells one customer from another.
    package var service: [String] {
        [mode.account ?? mode.secret.text, clientAddress?.description ?? ""] + servers.map(\.identity)
    }

    /// `endpoints`, each a scheme, host and port, replace the built-in addresses. With a `clientAddress`, the service
    /// answers as it would to that one.
    public init(
        _ mode: Mode, endpoints: [String] = [], clientAddress: IPAddress? = nil,
        options: ResolverOptions = ResolverOptions()
    ) throws(DirectError) {
        guard !mode.secret.bytes.isEmpty, mode.account?.isEmpty != true else {
            throw DirectError(.invalidConfiguration, "Tencent's account, token or key is empty")
        }
        if let cipher = mode.cipher, mode.secret.bytes.count != cipher.keyLength {
            let rule = cipher == .desECB ? "DES key must be 8" : "AES key must be at most 16"
            throw DirectError(.invalidConfiguration, "Tencent's \(rule) characters long")
        }
        let builtIn = ["119.29.29", "119.28.28"].map { mode.cipher == nil ? "https://\($0).99" : "http://\($0).98" }
        servers = try (endpoints.isEmpty ? builtIn : endpoints).map(ServiceServer.init(endpoint:))
        let exposesToken = servers.contains { !$0.url.isSecure && !$0.url.parsedHost.isLoopback }
        guard mode.cipher != nil || !exposesToken || options.allowsCleartextToken else {
            throw DirectError(
                .invalidConfiguration, "Tencent's token would go to an http endpoint in clear",
                setting: .allowsCleartextToken)
        }
        self.mode = mode
        self.clientAddress = clientAddress
        client = try ServiceClient(options)
        rotation = Rotation(retryDelay: options.retryDelay)
    }

    /// Asks for the addresses of both families.
    public func resolve(_ host: String) async throws -> ResolverAnswer { try await answer(for: host) }

    /// Asks for several hosts in each request.
    public func resolve(batch hosts: [String]) async throws -> [String: ResolverAnswer] {
        try await answers(for: hosts)
    }

    /// Closes the resolver's connections.
    public func networkChanged() { client.networkChanged() }

    func ask(for names: [DomainName]) async throws -> [String: ResolverAnswer] {
        let parameters = try parameters(for: names)
        return try await rotation.ask(servers) { server in
            let response = try await client.send(server.request(path: "/d", parameters))
            guard response.status.code == 200 else {
                var error = response.statusError
                if [401, 403].contains(response.status.code) {
                    error.advice = "Check the account and its token or key."
                }
                throw error
            }
            return try TencentReply.parse(plaintext(of: response.body), names: names)
        }
    }

    private func parameters(for names: [DomainName]) throws(DirectError) -> [(String, String)] {
        func protected(_ text: String) throws(DirectError) -> String {
            guard let cipher = mode.cipher else { return text }
            return try cipher.seal(text, key: mode.secret)
        }
        var parameters = [("dn", try protected(names.map(\.text).joined(separator: ",")))]
        if let account = mode.account { parameters.append(("id", account)) }
        parameters.append(mode.cipher.map { ("alg", $0 == .desECB ? "des" : "aes") } ?? ("token", mode.secret.text))
        if let clientAddress { parameters.append(("ip", try protected(clientAddress.description))) }
        return parameters + [("type", "addrs"), ("ttl", "1"), ("query", "1")]
    }

    private func plaintext(of body: [UInt8]) throws(DirectError) -> [UInt8] {
        guard let cipher = mode.cipher, case let digits = body.trimming(while: { $0 <= .space }), !digits.isEmpty
        else { return body }
        guard let sealed = digits.decodedHex else { throw .unreadable("an encrypted answer") }
        guard let plaintext = cipher.open(sealed, key: mode.secret.bytes) else { throw .undecryptable }
        return plaintext
    }
}
