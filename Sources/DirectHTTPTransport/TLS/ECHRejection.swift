import CDirectOpenSSL
import DirectHTTPCore

/// Watches a handshake that offers an ECH config for the server's rejection, and for the retry configs that come with it.
///
/// The configs are read from the server's message, because `SSL_ech_get1_retry_config` refuses a whole list for one config
/// that clients are meant to ignore (RFC 9849, section 6.2.2).
final class ECHRejection {
    private var encryptedExtensions: [UInt8] = []

    /// `ssl` must be freed before this object.
    init(watching ssl: OpaquePointer) {
        SSL_set_msg_callback(ssl) { isSent, _, contentType, bytes, count, _, watcher in
            let message = UnsafeRawBufferPointer(start: bytes, count: bytes == nil ? 0 : count)
            guard isSent == 0, contentType == SSL3_RT_HANDSHAKE, message.first == UInt8(SSL3_MT_ENCRYPTED_EXTENSIONS),
                let watcher
            else { return }
            Unmanaged<ECHRejection>.fromOpaque(watcher).takeUnretainedValue().encryptedExtensions = Array(message)
        }
        direct_SSL_set_msg_callback_arg(ssl, Unmanaged.passUnretained(self).toOpaque())
    }

    /// Nil unless the handshake has just failed for a rejection, which OpenSSL reports only once the server has proved
    /// to hold its certificate's key. Whose certificate that is, OpenSSL has not checked. Empty if no configs were sent.
    func takeRetryConfigs() -> [UInt8]? {
        #if ECH
            let isRejection = [ERR_peek_error(), ERR_peek_last_error()].contains {
                ERR_GET_LIB($0) == ERR_LIB_SSL && ERR_GET_REASON($0) == SSL_R_ECH_REQUIRED
            }
            guard isRejection, let configs = ECHConfig.retryConfigs(in: encryptedExtensions) else { return nil }
            ERR_clear_error()
            return configs
        #else
            return nil
        #endif
    }
}
