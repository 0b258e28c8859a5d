import CDirectOpenSSL

/// The owner of a set of trusted certificates.
///
/// Unchecked: it is filled before it is shared, and OpenSSL locks it for lookups.
final class CertificateStore: @unchecked Sendable {
    let pointer = X509_STORE_new()

    init(_ certificates: [Certificate]) {
        // Any certificate that was given is an anchor, not only one that signs itself.
        X509_STORE_set_flags(pointer, UInt(X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_TRUSTED_FIRST))
        // A certificate that cannot be added is not trusted.
        for certificate in certificates { X509_STORE_add_cert(pointer, certificate.pointer) }
    }

    deinit { X509_STORE_free(pointer) }
}
