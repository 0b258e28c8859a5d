/// A Digest challenge that we can answer (RFC 7616).
package struct DigestChallenge {
    package enum Algorithm: Int {
        case md5, sha256
    }

    package let algorithm: Algorithm
    private let parameters: [String: String]
    private let nonce: String
    private let isSession: Bool

    /// The strongest on offer. `auth-int` alone, which needs the body's hash in advance, cannot be answered.
    package static func best(of schemes: [AuthenticationScheme]) -> DigestChallenge? {
        schemes.compactMap(DigestChallenge.init).max { $0.algorithm.rawValue < $1.algorithm.rawValue }
    }

    private init?(_ scheme: AuthenticationScheme) {
        let name = scheme.parameters["algorithm"]?.asciiLowercased ?? "md5"
        let qualities = scheme.parameters["qop"]?.split(separator: ",").map { String($0).trimmed.asciiLowercased }
        isSession = name.hasSuffix("-sess")
        guard scheme.name == "digest", let nonce = scheme.parameters["nonce"], qualities?.contains("auth") ?? true,
            let algorithm = ["md5": Algorithm.md5, "sha-256": .sha256][name.dropLast(isSession ? 5 : 0)]
        else { return nil }
        self.algorithm = algorithm
        self.nonce = nonce
        parameters = scheme.parameters
    }

    /// The credentials were right and only the nonce was too old.
    package var isStale: Bool { parameters["stale"]?.asciiLowercased == "true" }

    /// The value of `Authorization`. `hash` gives the hex digest by `algorithm`.
    package func answer(
        user: String, password: String, method: RequestMethod, target: String, clientNonce: String,
        hash: (String) -> String
    ) -> String {
        let realm = parameters["realm"] ?? ""
        let (hasQuality, hidesUser) = (parameters["qop"] != nil, parameters["userhash"]?.asciiLowercased == "true")
        var secret = hash("\(user):\(realm):\(password)")
        if isSession { secret = hash("\(secret):\(nonce):\(clientNonce)") }
        let salt = hasQuality ? "\(nonce):00000001:\(clientNonce):auth" : nonce
        let quoted: [(String, String?)] = [
            ("username", hidesUser ? hash("\(user):\(realm)") : user), ("realm", realm), ("nonce", nonce),
            ("uri", target),
            ("response", hash("\(secret):\(salt):\(hash("\(method):\(target)"))")), ("opaque", parameters["opaque"]),
            ("cnonce", hasQuality || isSession ? clientNonce : nil),
        ]
        var members = quoted.compactMap { name, value in value.map { "\(name)=\(Self.quote($0))" } }
        if hasQuality { members += ["qop=auth", "nc=00000001"] }
        if let name = parameters["algorithm"] { members.append("algorithm=\(name)") }
        if hidesUser { members.append("userhash=true") }
        return "Digest " + members.joined(separator: ", ")
    }

    private static func quote(_ text: String) -> String {
        "\"\(String(decoding: text.utf8.flatMap { $0.isOne(of: "\"\\") ? [UInt8(ascii: "\\"), $0] : [$0] }, as: UTF8.self))\""
    }
}
