import CDirectOpenSSL
import DirectHTTPCore

extension ECHOffer {
    /// Throws for a config that OpenSSL does not take, since going on would send the name.
    func apply(to ssl: OpaquePointer) throws(DirectError) {
        #if ECH
            if self == .grease { SSL_set_options(ssl, direct_SSL_OP_ECH_GREASE) }
            guard let config, SSL_set1_ech_config_list(ssl, config.list, config.list.count) != 1 else { return }
            throw DirectError(.echFailed, "the ECH config cannot be used: \(OpenSSL.takeError().text)")
        #else
            guard self == .none else { throw DirectError(.echFailed, "this build has no ECH") }
        #endif
    }

    /// Whether a config was offered, and the server has not shown that it could decrypt the inner ClientHello.
    func isUnaccepted(on ssl: OpaquePointer) -> Bool {
        guard config != nil else { return false }
        #if ECH
            var inner: UnsafeMutablePointer<CChar>?
            var outer: UnsafeMutablePointer<CChar>?
            defer { for name in [inner, outer] { direct_OPENSSL_free(name) } }
            return SSL_ech_get1_status(ssl, &inner, &outer) != SSL_ECH_STATUS_SUCCESS
        #else
            return true
        #endif
    }
}
