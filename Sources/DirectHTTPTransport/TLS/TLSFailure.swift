import CDirectOpenSSL
import DirectHTTPCore

/// Turns a fatal TLS error into a message that names its cause.
enum TLSFailure {
    /// What became of our client certificate.
    enum Offer {
        case none, sent
        case unfit(keyKind: String)
    }

    static var renegotiation: DirectError {
        DirectError(
            .handshakeFailed, "the server wants to renegotiate TLS 1.2, which is unsafe and was refused",
            advice:
                "It probably wants a client certificate for this path. It must ask in the first handshake, or use TLS 1.3.",
            phase: .tls)
    }

    private static let certificateAlerts = [
        SSL_AD_BAD_CERTIFICATE, SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_CERTIFICATE_REVOKED, SSL_AD_CERTIFICATE_EXPIRED,
        SSL_AD_CERTIFICATE_UNKNOWN, SSL_AD_UNKNOWN_CA, SSL_AD_ACCESS_DENIED, SSL_AD_DECRYPT_ERROR,
        SSL_AD_CERTIFICATE_REQUIRED, SSL_AD_HANDSHAKE_FAILURE,
    ]

    /// `isAwaitingVerdict` says that the server asked for a client certificate and has sent no data since.
    static func take(as code: DirectError.Code, isAwaitingVerdict: Bool, offer: Offer) -> DirectError {
        let (library, number, text) = OpenSSL.takeError()
        let reason = library == ERR_LIB_SSL ? number : 0
        if isAwaitingVerdict, certificateAlerts.contains(reason - SSL_AD_REASON_OFFSET) {
            return switch offer {
            case .sent:
                DirectError(
                    .clientCertificateRejected, "the server refused the client certificate (\(text))",
                    advice: "Check its dates, and that the server trusts its issuer.", phase: .tls)
            case .unfit(let keyKind):
                DirectError(
                    .clientCertificateRejected,
                    "the client certificate was not sent, since the server accepts no signature algorithm of its \(keyKind) key",
                    advice: "Use a certificate with another kind of key.", phase: .tls)
            case .none:
                DirectError(
                    .clientCertificateRequired, "the server requires a client certificate",
                    setting: .identity, phase: .tls)
            }
        }
        if reason == SSL_R_UNSAFE_LEGACY_RENEGOTIATION_DISABLED {
            return DirectError(
                code, "the server lacks secure renegotiation (RFC 5746)",
                advice: "The server needs an update.", setting: .noSecureRenegotiation)
        }
        guard code == .handshakeFailed else { return DirectError(code, "the TLS connection failed: \(text)") }
        if reason == SSL_R_WRONG_SIGNATURE_TYPE || reason == SSL_R_EE_KEY_TOO_SMALL {
            return DirectError(code, "the server signed the handshake in a way that the baseline forbids (\(text))")
        }
        let (advice, setting) = advice(for: reason)
        return DirectError(code, "the TLS handshake failed: \(text)", advice: advice, setting: setting)
    }

    private static func advice(for reason: Int32) -> (String?, DirectError.Setting?) {
        switch reason {
        case SSL_R_WRONG_VERSION_NUMBER, SSL_R_PACKET_LENGTH_TOO_LONG:
            ("The server does not seem to speak TLS on this port.", nil)
        case SSL_R_UNSUPPORTED_PROTOCOL, SSL_AD_REASON_OFFSET + SSL_AD_PROTOCOL_VERSION:
            ("The server lacks the minimum TLS version, and may have only one below 1.2.", .oldTLSVersions)
        case SSL_AD_REASON_OFFSET + SSL_AD_HANDSHAKE_FAILURE, SSL_AD_REASON_OFFSET + SSL_AD_INSUFFICIENT_SECURITY:
            ("The server may want another SNI, or lack forward secrecy.", .noForwardSecrecy)
        case SSL_AD_REASON_OFFSET + SSL_AD_UNRECOGNIZED_NAME:
            ("The server at this address does not serve the name that was sent as SNI.", nil)
        case SSL_AD_REASON_OFFSET + SSL_AD_NO_APPLICATION_PROTOCOL:
            ("The server speaks none of the HTTP versions offered.", nil)
        default:
            (nil, nil)
        }
    }
}
