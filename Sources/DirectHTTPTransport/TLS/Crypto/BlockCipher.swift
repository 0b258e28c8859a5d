import CDirectOpenSSL

/// The ciphers that HTTPDNS services prescribe. A sealed message is its IV, the ciphertext and any tag.
package enum BlockCipher: Sendable {
    case aes128CBC, aes128GCM, desECB

    package var keyLength: Int { self == .desECB ? 8 : 16 }

    private var ivLength: Int { self == .desECB ? 0 : self == .aes128GCM ? 12 : 16 }
    private var tagLength: Int { self == .aes128GCM ? 16 : 0 }

    /// The IV is random unless one is given. Nil if a length is wrong or OpenSSL lacks the cipher.
    package func seal(_ plaintext: [UInt8], key: [UInt8], iv: [UInt8]? = nil) -> [UInt8]? {
        OpenSSL.start()
        let iv = iv ?? (0..<ivLength).map { _ in UInt8.random(in: 0 ... .max) }
        var tag = [UInt8](repeating: 0, count: tagLength)
        return run(plaintext, key: key, iv: iv, tag: &tag, encrypts: true).map { iv + $0 + tag }
    }

    /// Nil if the padding or the tag shows that the message is not from this key.
    package func open(_ sealed: [UInt8], key: [UInt8]) -> [UInt8]? {
        OpenSSL.start()
        guard sealed.count >= ivLength + tagLength else { return nil }
        var tag = Array(sealed.suffix(tagLength))
        return run(
            Array(sealed.dropFirst(ivLength).dropLast(tagLength)), key: key, iv: Array(sealed.prefix(ivLength)),
            tag: &tag, encrypts: false)
    }

    private func run(_ input: [UInt8], key: [UInt8], iv: [UInt8], tag: inout [UInt8], encrypts: Bool) -> [UInt8]? {
        guard key.count == keyLength, iv.count == ivLength, let length = Int32(exactly: input.count),
            let context = EVP_CIPHER_CTX_new()
        else { return nil }
        defer {
            EVP_CIPHER_CTX_free(context)
            ERR_clear_error()
        }
        // Single DES needs OpenSSL's legacy provider. Triple DES with one key thrice is the same cipher and does not.
        let (algorithm, fullKey) =
            switch self {
            case .aes128CBC: (EVP_aes_128_cbc(), key)
            case .aes128GCM: (EVP_aes_128_gcm(), key)
            case .desECB: (EVP_des_ede3_ecb(), key + key + key)
            }
        func passTag(_ command: Int32) -> Bool {
            tagLength == 0 || EVP_CIPHER_CTX_ctrl(context, command, Int32(tagLength), &tag) == 1
        }
        var body = [UInt8](repeating: 0, count: input.count + 16)
        var bodyCount = Int32(0)
        var tail = [UInt8](repeating: 0, count: 16)
        var tailCount = Int32(0)
        guard EVP_CipherInit_ex(context, algorithm, nil, fullKey, iv, encrypts ? 1 : 0) == 1,
            EVP_CipherUpdate(context, &body, &bodyCount, input, length) == 1,
            encrypts || passTag(EVP_CTRL_AEAD_SET_TAG), EVP_CipherFinal_ex(context, &tail, &tailCount) == 1,
            !encrypts || passTag(EVP_CTRL_AEAD_GET_TAG)
        else { return nil }
        return Array(body.prefix(Int(bodyCount)) + tail.prefix(Int(tailCount)))
    }
}
