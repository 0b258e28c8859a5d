import CDirectOpenSSL

extension Digest {
    /// HMAC (RFC 2104). Empty if OpenSSL lacks the digest.
    package func authenticate(_ bytes: some Sequence<UInt8>, key: [UInt8]) -> [UInt8] {
        OpenSSL.start()
        defer { ERR_clear_error() }
        let bytes = Array(bytes)
        var code = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
        var count = 0
        EVP_Q_mac(
            nil, "HMAC", nil, name, nil, key, key.count, bytes, bytes.count, &code,
            Int(EVP_MAX_MD_SIZE), &count)
        return Array(code.prefix(count))
    }
}
