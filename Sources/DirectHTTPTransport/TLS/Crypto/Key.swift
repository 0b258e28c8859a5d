import CDirectOpenSSL

/// The owner of a public or private key.
///
/// Unchecked: the key is never changed, and OpenSSL lets threads share such keys.
final class Key: @unchecked Sendable {
    let pointer: OpaquePointer

    init?(owning pointer: OpaquePointer?) {
        guard let pointer else { return nil }
        self.pointer = pointer
    }

    convenience init?(decodingPublicKey der: inout ArraySlice<UInt8>) {
        self.init(owning: OpenSSL.decode(&der) { d2i_PUBKEY(nil, $0, $1) })
    }

    deinit { EVP_PKEY_free(pointer) }

    var subjectPublicKeyInfo: [UInt8] { OpenSSL.encode { i2d_PUBKEY(pointer, $0) } }

    func verifies(_ signature: [UInt8], overSHA256Of message: [UInt8]) -> Bool {
        let context = EVP_MD_CTX_new()
        defer {
            EVP_MD_CTX_free(context)
            ERR_clear_error()
        }
        return context != nil && EVP_DigestVerifyInit(context, nil, EVP_sha256(), nil, pointer) == 1
            && EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
    }
}
