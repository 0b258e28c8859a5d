import CDirectOpenSSL
import DirectHTTPCore

/// Puts a fatal TLS error into words that name its cause.
enum TLSFailure {
    private static let certificateAlerts = [
        SSL_AD_BAD_CERTIFICATE, SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_CERTIFICATE_REVOKED, SSL_AD_CERTIFICATE_EXPIRED,
        SSL_AD_CERTIFICATE_UNKNOWN, SSL_AD_UNKNOWN_CA, SSL_AD_ACCESS_DENIED, SSL_AD_DECRYPT_ERROR,
        SSL_AD_CERTIFICATE_REQUIRED, SSL_AD_HANDSHAKE_FAILURE,
    ]

    /// `isAwaitingVerdict` says that the server asked for a client certificate and has sent no data since.
    static func take(as code: DirectError.Code, isAwaitingVerdict: Bool, sentIdentity: Bool) -> DirectError {
        let (library, number, text) = OpenSSL.takeError()
        let reason = library == ERR_LIB_SSL ? number : 0
        if isAwaitingVerdict, certificateAlerts.contains(reason - SSL_AD_REASON_OFFSET) {
            return sentIdentity
                ? DirectError(
                    .clientCertificateRejected, "the server refused the client certificate (\(text))",
                    advice: "Check its dates, and that the server trusts its issuer.", phase: .tls)
                : DirectError(
                    .clientCertificateRequired, "the server requires a client certificate",
                    advice: "Set an identity for this name.", phase: .tls)
        }
        guard code == .handshakeFailed else { return DirectError(code, "the TLS connection failed: \(text)") }
        if reason == SSL_R_WRONG_SIGNATURE_TYPE || reason == SSL_R_EE_KEY_TOO_SMALL {
            return DirectError(code, "the server signed the handshake in a way that the baseline forbids (\(text))")
        }
        return DirectError(code, "the TLS handshake failed: \(text)", advice: advice(for: reason))
    }

    private static func advice(for reason: Int32) -> String? {
        switch reason {
        case SSL_R_WRONG_VERSION_NUMBER, SSL_R_PACKET_LENGTH_TOO_LONG:
            "The server does not seem to speak TLS on this port."
        case SSL_R_UNSUPPORTED_PROTOCOL, SSL_AD_REASON_OFFSET + SSL_AD_PROTOCOL_VERSION:
            "The server lacks the policy's minimum TLS version. For one below 1.2, allow .oldTLSVersions for this name."
        case SSL_AD_REASON_OFFSET + SSL_AD_HANDSHAKE_FAILURE, SSL_AD_REASON_OFFSET + SSL_AD_INSUFFICIENT_SECURITY:
            "The server may want another SNI, or lack forward secrecy; for that, allow .noForwardSecrecy for this name."
        case SSL_AD_REASON_OFFSET + SSL_AD_UNRECOGNIZED_NAME:
            "The server at this address does not serve the name that was sent as SNI."
        case SSL_AD_REASON_OFFSET + SSL_AD_NO_APPLICATION_PROTOCOL:
            "The server speaks none of the HTTP versions offered."
        default:
            nil
        }
    }
}
