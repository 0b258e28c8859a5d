import CDirectOpenSSL
import DirectHTTPCore
import Synchronization

/// A client's OpenSSL contexts, one for each set of exceptions that changes the handshake. They hold no trust:
/// `TrustProfile` judges the server.
final class TLSContexts: Sendable {
    /// Unchecked: it is configured before it is shared, and OpenSSL lets threads share a context.
    final class Context: @unchecked Sendable {
        let pointer: OpaquePointer

        fileprivate init(owning pointer: OpaquePointer) { self.pointer = pointer }

        deinit { SSL_CTX_free(pointer) }
    }

    let keyLog: (@Sendable (String) -> Void)?
    private let contexts = Mutex<[BaselineExceptions: Context]>([:])

    init(keyLog: (@Sendable (String) -> Void)?) {
        OpenSSL.start()
        self.keyLog = keyLog
    }

    func context(for exceptions: BaselineExceptions) throws(DirectError) -> Context {
        let relevant = exceptions.intersection([.oldTLSVersions, .noForwardSecrecy, .weakKeys, .noSecureRenegotiation])
        return try contexts.withLock { contexts throws(DirectError) in
            if let context = contexts[relevant] { return context }
            let context = try makeContext(relevant)
            contexts[relevant] = context
            return context
        }
    }

    /// Sets everything that bears on the baseline, since a new context starts from the system's openssl.cnf.
    private func makeContext(_ exceptions: BaselineExceptions) throws(DirectError) -> Context {
        guard let pointer = SSL_CTX_new(TLS_client_method()) else { throw .tlsSetUp }
        let context = Context(owning: pointer)
        let isLegacy = exceptions.contains(.oldTLSVersions)
        SSL_CTX_clear_options(pointer, .max)
        SSL_CTX_set_options(
            pointer,
            direct_SSL_OP_NO_COMPRESSION | direct_SSL_OP_NO_RENEGOTIATION | direct_SSL_OP_ENABLE_MIDDLEBOX_COMPAT)
        if exceptions.contains(.noSecureRenegotiation) {
            SSL_CTX_set_options(pointer, direct_SSL_OP_LEGACY_SERVER_CONNECT)
        }
        SSL_CTX_set_security_level(pointer, isLegacy ? 0 : exceptions.contains(.weakKeys) ? 1 : 2)
        _ = direct_SSL_CTX_set_mode(pointer, Int(SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN))
        let ciphers =
            "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:" + (exceptions.contains(.noForwardSecrecy) ? "kRSA+AES:" : "")
        guard SSL_CTX_set_cipher_list(pointer, ciphers + "!aNULL:!eNULL:!PSK:!AESCCM") == 1,
            SSL_CTX_set_ciphersuites(
                pointer, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256") == 1,
            direct_SSL_CTX_set1_sigalgs_list(pointer, Self.signatures + (isLegacy ? ":ECDSA+SHA1:RSA+SHA1" : "")) == 1,
            Self.groups.contains(where: { Self.setGroups($0, on: pointer) })
        else { throw .tlsSetUp }
        ERR_clear_error()

        // OpenSSL still checks that the server holds its certificate's key. The certificate is judged afterwards,
        // when the staple and the SCTs have arrived too.
        SSL_CTX_set_verify(pointer, SSL_VERIFY_NONE, nil)
        SSL_CTX_set_cert_verify_callback(pointer, { _, _ in 1 }, nil)
        _ = direct_SSL_CTX_set_session_cache_mode(
            pointer, Int(SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE))
        TLSSession.installCallbacks(on: pointer, logsKeys: keyLog != nil)
        return context
    }

    private static func setGroups(_ list: String, on context: OpaquePointer) -> Bool {
        list.withCString { SSL_CTX_ctrl(context, SSL_CTRL_SET_GROUPS_LIST, 0, UnsafeMutableRawPointer(mutating: $0)) }
            == 1
    }

    /// The first list that the library takes is used: its own default where it has a name for that, so that newer
    /// groups are not lost, and last the curves that FIPS mode leaves.
    private static let groups = ["DEFAULT"] + classicGroups
    static let classicGroups = ["X25519:P-256:X448:P-384:P-521", "P-256:P-384:P-521"]

    private static let signatures =
        "ECDSA+SHA256:ECDSA+SHA384:ECDSA+SHA512:ed25519:ed448:rsa_pss_rsae_sha256:rsa_pss_rsae_sha384:rsa_pss_rsae_sha512:"
        + "rsa_pss_pss_sha256:rsa_pss_pss_sha384:rsa_pss_pss_sha512:RSA+SHA256:RSA+SHA384:RSA+SHA512"
}

extension DirectError {
    static var tlsSetUp: DirectError {
        DirectError(.handshakeFailed, "TLS could not be set up: \(OpenSSL.takeError().text)")
    }
}
