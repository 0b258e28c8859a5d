import CDirectOpenSSL
import DirectHTTPCore

/// The least strength of keys and signatures. `TLSContexts` holds the baseline's versions and ciphers.
enum Baseline {
    static func check(_ chain: [Certificate], exceptions: BaselineExceptions) throws(DirectError) {
        for (depth, certificate) in chain.enumerated() {
            var which: String {
                depth == 0 ? "the server's certificate" : "the issuing certificate \(certificate.subject.quoted)"
            }
            guard hasStrongKey(certificate, isLenient: exceptions.contains(.weakKeys)) else {
                throw DirectError(
                    .certificateWeak, "\(which) has a weak key (\(certificate.keyKind) \(certificate.keyBits))",
                    advice: "It should be reissued with RSA 2048 or EC 256.", setting: .weakKeys)
            }
            // An anchor is trusted for being one, not for its signature.
            guard
                depth == chain.count - 1
                    || hasStrongSignature(certificate, isLenient: exceptions.contains(.weakSignatures))
            else {
                throw DirectError(
                    .certificateWeak, "\(which) has a weak signature (\(certificate.signatureAlgorithm))",
                    advice: "It should be reissued with SHA-256.", setting: .weakSignatures)
            }
        }
    }

    private static func hasStrongKey(_ certificate: Certificate, isLenient: Bool) -> Bool {
        guard let key = X509_get0_pubkey(certificate.pointer) else { return false }
        switch EVP_PKEY_get_base_id(key) {
        case EVP_PKEY_RSA, EVP_PKEY_RSA_PSS: return certificate.keyBits >= (isLenient ? 1024 : 2048)
        case EVP_PKEY_EC: return certificate.keyBits >= (isLenient ? 192 : 256)
        case EVP_PKEY_DSA: return false
        default: return EVP_PKEY_get_security_bits(key) >= 128
        }
    }

    private static func hasStrongSignature(_ certificate: Certificate, isLenient: Bool) -> Bool {
        var (digest, securityBits): (Int32, Int32) = (0, 0)
        guard X509_get_signature_info(certificate.pointer, &digest, nil, &securityBits, nil) == 1 else { return false }
        return securityBits >= 128 || (isLenient && (digest == NID_sha1 || digest == NID_sha224))
    }
}
