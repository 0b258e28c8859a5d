import CDirectOpenSSL
import Foundation

/// An OCSP response. Times are in seconds from now.
struct TestStaple: Sendable {
    var subject: TestCertificate
    /// Nil for the subject's issuer.
    var signer: TestCertificate?
    var status = V_OCSP_CERTSTATUS_GOOD
    var thisUpdate = -3600
    var nextUpdate: Int? = 3600
    var idDigest = "SHA1"
    /// A list of SCTs, as TLS encodes it.
    var timestamps: [UInt8]?

    static var tryLater: [UInt8] { encoded(OCSP_RESPONSE_STATUS_TRYLATER, nil) }

    var der: [UInt8] {
        let (issuer, basic) = (subject.issuer!, OCSP_BASICRESP_new())
        let id = OCSP_cert_to_id(EVP_get_digestbyname(idDigest), subject.x509, issuer.x509)
        let (from, until) = (X509_gmtime_adj(nil, thisUpdate), nextUpdate.flatMap { X509_gmtime_adj(nil, $0) })
        defer {
            OCSP_BASICRESP_free(basic)
            OCSP_CERTID_free(id)
            ASN1_TIME_free(from)
            ASN1_TIME_free(until)
        }
        let answer = OCSP_basic_add1_status(basic, id, status, OCSP_REVOKED_STATUS_KEYCOMPROMISE, from, from, until)
        if let timestamps {
            TestLog.withExtension("1.3.6.1.4.1.11129.2.4.5", holding: timestamps) {
                OCSP_SINGLERESP_add_ext(answer, $0, -1)
            }
        }
        let signer = signer ?? issuer
        let flags = signer === issuer ? UInt(OCSP_NOCERTS) : 0
        precondition(OCSP_basic_sign(basic, signer.x509, signer.key, EVP_sha256(), nil, flags) == 1)
        return Self.encoded(OCSP_RESPONSE_STATUS_SUCCESSFUL, basic)
    }

    private static func encoded(_ status: Int32, _ basic: OpaquePointer?) -> [UInt8] {
        let response = OCSP_response_create(status, basic)
        var buffer: UnsafeMutablePointer<UInt8>?
        let count = i2d_OCSP_RESPONSE(response, &buffer)
        defer {
            OCSP_RESPONSE_free(response)
            direct_OPENSSL_free(buffer)
        }
        return Array(UnsafeBufferPointer(start: buffer, count: Int(count)))
    }
}

extension ServerTLS {
    func stapling(_ response: [UInt8]) -> ServerTLS {
        typealias Callback = @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32
        let box = Watched(response)
        return configured { context in
            let callback: Callback = { ssl, box in
                let bytes = Unmanaged<Watched<[UInt8]>>.fromOpaque(box!).takeUnretainedValue().value
                let copy = CRYPTO_memdup(bytes, bytes.count, nil, 0)
                SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_STATUS_REQ_OCSP_RESP, bytes.count, copy)
                return SSL_TLSEXT_ERR_OK
            }
            SSL_CTX_ctrl(context, SSL_CTRL_SET_TLSEXT_STATUS_REQ_CB_ARG, 0, Unmanaged.passUnretained(box).toOpaque())
            SSL_CTX_callback_ctrl(
                context, SSL_CTRL_SET_TLSEXT_STATUS_REQ_CB,
                unsafeBitCast(callback, to: (@convention(c) () -> Void).self))
        }
    }
}

extension TestCertificate {
    /// A CRL in this authority's name. `scope` is an issuing distribution point, in the syntax of openssl.cnf.
    func crl(
        revoking revoked: [TestCertificate] = [], validity: Range<Int> = -3600..<3600, signer: TestCertificate? = nil,
        scope: String? = nil, isDelta: Bool = false, asDER: Bool = false
    ) -> [UInt8] {
        let list = X509_CRL_new()
        let (from, until) = (X509_gmtime_adj(nil, validity.lowerBound), X509_gmtime_adj(nil, validity.upperBound))
        defer {
            X509_CRL_free(list)
            ASN1_TIME_free(from)
            ASN1_TIME_free(until)
        }
        X509_CRL_set_version(list, 1)
        X509_CRL_set_issuer_name(list, X509_get_subject_name(x509))
        X509_CRL_set1_lastUpdate(list, from)
        X509_CRL_set1_nextUpdate(list, until)
        for certificate in revoked {
            let entry = X509_REVOKED_new()
            X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(certificate.x509))
            X509_REVOKED_set_revocationDate(entry, from)
            X509_CRL_add0_revoked(list, entry)
        }
        if let scope {
            let point = X509V3_EXT_nconf(nil, nil, "issuingDistributionPoint", "critical," + scope)
            precondition(X509_CRL_add_ext(list, point, -1) == 1)
            X509_EXTENSION_free(point)
        }
        if isDelta {
            let base = ASN1_INTEGER_new()
            ASN1_INTEGER_set(base, 1)
            precondition(X509_CRL_add1_ext_i2d(list, NID_delta_crl, UnsafeMutableRawPointer(base), 1, 0) == 1)
            ASN1_INTEGER_free(base)
        }
        precondition(X509_CRL_sign(list, (signer ?? self).key, EVP_sha256()) > 0)
        return Self.output { asDER ? i2d_X509_CRL_bio($0, list) : PEM_write_bio_X509_CRL($0, list) }
    }
}
