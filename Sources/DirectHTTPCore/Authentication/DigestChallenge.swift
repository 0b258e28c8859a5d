/// A Digest challenge that we can answer (RFC 7616).
package struct DigestChallenge {
    package enum Algorithm: Int {
        case md5, sha256
    }

    package let algorithm: Algorithm
    private let scheme: AuthenticationScheme
    private let nonce: [UInt8]
    private let isSession: Bool

    /// The strongest on offer. `auth-int` alone, which needs the body's hash in advance, cannot be answered.
    package static func best(of schemes: [AuthenticationScheme]) -> DigestChallenge? {
        schemes.compactMap(DigestChallenge.init).max { $0.algorithm.rawValue < $1.algorithm.rawValue }
    }

    private init?(_ scheme: AuthenticationScheme) {
        let name = scheme["algorithm"]?.asciiLowercased ?? "md5"
        let qualities = scheme["qop"]?.split(separator: ",").map { String($0).trimmed.asciiLowercased }
        isSession = name.hasSuffix("-sess")
        guard scheme.name == "digest", let nonce = scheme.rawParameters["nonce"], qualities?.contains("auth") ?? true,
            let algorithm = ["md5": Algorithm.md5, "sha-256": .sha256][name.dropLast(isSession ? 5 : 0)]
        else { return nil }
        self.algorithm = algorithm
        self.nonce = nonce
        self.scheme = scheme
    }

    /// The credentials were right and only the nonce was too old.
    package var isStale: Bool { scheme["stale"]?.asciiLowercased == "true" }

    /// The value of `Authorization`. `hash` gives the hex digest by `algorithm`.
    package func answer(
        user: [UInt8], password: [UInt8], method: RequestMethod, target: String, clientNonce: String,
        hash: ([UInt8]) -> String
    ) -> [UInt8] {
        func bytes(_ text: String) -> [UInt8] { Array(text.utf8) }
        func digest(_ parts: [UInt8]...) -> [UInt8] { bytes(hash(Array(parts.joined(separator: ":".utf8)))) }
        let realm = scheme.rawParameters["realm"] ?? []
        let hasQuality = scheme["qop"] != nil
        let hidesUser = scheme["userhash"]?.asciiLowercased == "true"
        var secret = digest(user, realm, password)
        if isSession { secret = digest(secret, nonce, bytes(clientNonce)) }
        let salt = hasQuality ? nonce + ":00000001:\(clientNonce):auth".utf8 : nonce
        let quoted: [(String, [UInt8]?)] = [
            ("username", hidesUser ? digest(user, realm) : user), ("realm", realm), ("nonce", nonce),
            ("uri", bytes(target)), ("response", digest(secret, salt, digest(bytes("\(method):\(target)")))),
            ("opaque", scheme.rawParameters["opaque"]), ("cnonce", hasQuality || isSession ? bytes(clientNonce) : nil),
        ]
        var members = quoted.compactMap { name, value in value.map { bytes("\(name)=") + Self.quote($0) } }
        if hasQuality { members.append(bytes("qop=auth, nc=00000001")) }
        if let name = scheme["algorithm"] { members.append(bytes("algorithm=\(name)")) }
        if hidesUser { members.append(bytes("userhash=true")) }
        return bytes("Digest ") + members.joined(separator: ", ".utf8)
    }

    private static func quote(_ value: [UInt8]) -> [UInt8] {
        let escaped = value.flatMap { $0.isOne(of: "\"\\") ? [UInt8(ascii: "\\"), $0] : [$0] }
        return [UInt8(ascii: "\"")] + escaped + [UInt8(ascii: "\"")]
    }
}
