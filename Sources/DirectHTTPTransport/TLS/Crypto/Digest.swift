import CDirectOpenSSL

/// The raw values are OpenSSL's names.
package enum Digest: String {
    /// MD5 and SHA-1 are only for protocols that prescribe them.
    case md5 = "MD5"
    case sha1 = "SHA1"
    case sha256 = "SHA256"

    /// A SHA-256 that openssl.cnf cannot forbid. It is made once, and OpenSSL lets threads share it.
    nonisolated(unsafe) private static let unconfiguredLibrary = OSSL_LIB_CTX_new()

    /// MD5 or SHA-1 is empty where openssl.cnf forbids it, and the peer then refuses the proof. SHA-256 cannot be
    /// forbidden: it names cache entries, which would all be one.
    package func hash(_ bytes: some Sequence<UInt8>) -> [UInt8] {
        OpenSSL.start()
        defer { ERR_clear_error() }
        let bytes = Array(bytes)
        var digest = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
        var count = 0
        if EVP_Q_digest(nil, rawValue, nil, bytes, bytes.count, &digest, &count) != 1, self == .sha256 {
            EVP_Q_digest(Self.unconfiguredLibrary, rawValue, nil, bytes, bytes.count, &digest, &count)
        }
        return Array(digest.prefix(count))
    }

    /// HMAC (RFC 2104). Empty if OpenSSL lacks the digest.
    package func authenticate(_ bytes: some Sequence<UInt8>, key: [UInt8]) -> [UInt8] {
        OpenSSL.start()
        defer { ERR_clear_error() }
        let bytes = Array(bytes)
        var code = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
        var count = 0
        EVP_Q_mac(
            nil, "HMAC", nil, rawValue, nil, key, key.count, bytes, bytes.count, &code, Int(EVP_MAX_MD_SIZE), &count)
        return Array(code.prefix(count))
    }
}
