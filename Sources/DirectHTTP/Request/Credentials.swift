import DirectHTTPFoundation

/// What a request authenticates with. Its description shows no secret.
///
///     request.options.credentials = .bearer(token)
public struct Credentials: Sendable, CustomStringConvertible, CustomReflectable {
    private var user: [UInt8] = []
    private var secret: [UInt8]
    private var schemes: Set<String>
    /// Sent with the first request, without waiting for a challenge.
    private var openingScheme: String?
    private(set) var tokens: TokenSource?

    /// A user and password for Basic authentication, sent with the first request.
    public static func basic(user: String, password: String) -> Credentials {
        basic(user: Array(user.utf8), password: Array(password.utf8))
    }

    package static func basic(user: [UInt8], password: [UInt8]) -> Credentials {
        Credentials(user: user, secret: password, schemes: ["basic"], openingScheme: "basic")
    }

    /// A bearer token, sent with the first request.
    public static func bearer(_ token: String) -> Credentials {
        Credentials(secret: Array(token.utf8), schemes: ["bearer"], openingScheme: "bearer")
    }

    /// A token for Bearer that `refresh` replaces when the server answers 401. Without a first `token`, the first call
    /// refreshes.
    ///
    ///     configuration.options.credentials = .bearer { try await refreshToken() }
    ///
    /// Copies share the token: one refresh serves all the calls that it was refused for, and later calls use the new
    /// one. `refresh` may use the same client, and its requests then go without these credentials.
    public static func bearer(_ token: String? = nil, refresh: @escaping @Sendable () async throws -> String)
        -> Credentials
    {
        Credentials(secret: [], schemes: ["bearer"], tokens: TokenSource(token, refresh: refresh))
    }

    /// A user and password for Digest alone, with SHA-256 or MD5. The password never travels.
    public static func digest(user: String, password: String) -> Credentials {
        digest(user: Array(user.utf8), password: Array(password.utf8))
    }

    package static func digest(user: [UInt8], password: [UInt8]) -> Credentials {
        Credentials(user: user, secret: password, schemes: ["digest"])
    }

    /// A user and password that wait for a challenge, and answer with Digest if it is offered and else with Basic.
    public static func digestOrBasic(user: String, password: String) -> Credentials {
        digestOrBasic(user: Array(user.utf8), password: Array(password.utf8))
    }

    package static func digestOrBasic(user: [UInt8], password: [UInt8]) -> Credentials {
        Credentials(user: user, secret: password, schemes: ["digest", "basic"])
    }

    /// The schemes, without the user or the secret.
    public var description: String { "credentials for \(schemes.sorted().joined(separator: " or "))" }

    /// An empty mirror, so that `dump` shows no secret.
    public var customMirror: Mirror { Mirror(self, children: []) }

    /// Basic at once, and Digest if that is what the server then asks for.
    static func from(_ url: DirectURL) -> Credentials? {
        guard url.hasCredentials else { return nil }
        let decoded = [url.parts.user, url.parts.password].map { PercentEncoding.decode($0.utf8) }
        return Credentials(user: decoded[0], secret: decoded[1], schemes: ["digest", "basic"], openingScheme: "basic")
    }

    func openingAuthorization() throws(DirectError) -> [UInt8]? {
        try openingScheme.map(authorization(by:))
    }

    /// Nil if none of the schemes suits.
    func authorization(answering offered: [AuthenticationScheme], for request: DirectRequest) throws(DirectError)
        -> [UInt8]?
    {
        if schemes.contains("digest"), let challenge = DigestChallenge.best(of: offered) {
            let digest = challenge.algorithm == .md5 ? Digest.md5 : .sha256
            return challenge.answer(
                user: user, password: secret, method: request.method,
                target: request.ownOptions?.requestTarget ?? request.url.target,
                clientNonce: String(hex: (0..<16).map { _ in .random(in: 0...255) })
            ) { String(hex: digest.hash($0)) }
        }
        guard schemes.contains("basic"), offered.contains(where: { $0.name == "basic" }) else {
            return try openingAuthorization()
        }
        return try authorization(by: "basic")
    }

    private func authorization(by scheme: String) throws(DirectError) -> [UInt8] {
        guard scheme == "basic" else { return "Bearer ".utf8 + secret }
        guard !user.contains(UInt8(ascii: ":")) else {
            throw DirectError(.invalidRequest, "a user name for Basic authentication cannot hold a colon")
        }
        return Array("Basic \(Data(user + ":".utf8 + secret).base64EncodedString())".utf8)
    }
}
