import CDirectOpenSSL
import DirectHTTPCore
import DirectHTTPFoundation

/// The owner of one reference to an X.509 certificate.
///
/// Unchecked: the certificate is never changed, and OpenSSL locks the values that it caches in it.
final class Certificate: @unchecked Sendable {
    let pointer: OpaquePointer

    init(owning pointer: OpaquePointer) { self.pointer = pointer }

    convenience init(sharing pointer: OpaquePointer) {
        X509_up_ref(pointer)
        self.init(owning: pointer)
    }

    convenience init?(decoding der: inout ArraySlice<UInt8>) {
        guard let pointer = OpenSSL.decode(&der, { d2i_X509(nil, $0, $1) }) else { return nil }
        self.init(owning: pointer)
    }

    deinit { X509_free(pointer) }

    var der: [UInt8] { OpenSSL.encode { i2d_X509(pointer, $0) } }
    /// With the uses that a `TRUSTED CERTIFICATE` block allows or forbids.
    var derWithTrustSettings: [UInt8] { OpenSSL.encode { i2d_X509_AUX(pointer, $0) } }
    var subject: String { Self.text(of: X509_get_subject_name(pointer)) }
    var issuer: String { Self.text(of: X509_get_issuer_name(pointer)) }
    var notBefore: Date { OpenSSL.date(X509_get0_notBefore(pointer)) ?? .distantFuture }
    var notAfter: Date { OpenSSL.date(X509_get0_notAfter(pointer)) ?? .distantPast }
    var isSelfIssued: Bool { X509_check_issued(pointer, pointer) == X509_V_OK }

    var publicKeyHash: [UInt8] {
        Digest.sha256.hash(OpenSSL.encode { i2d_X509_PUBKEY(X509_get_X509_PUBKEY(pointer), $0) })
    }

    var keyBits: Int { X509_get0_pubkey(pointer).map { Int(EVP_PKEY_get_bits($0)) } ?? 0 }
    var keyKind: String { X509_get0_pubkey(pointer).flatMap { OpenSSL.text(EVP_PKEY_get0_type_name($0)) } ?? "unknown" }
    var signatureAlgorithm: String { OpenSSL.text(OBJ_nid2ln(X509_get_signature_nid(pointer))) ?? "unknown" }

    /// RFC 7633: the TLS feature extension lists `status_request`.
    var mustStaple: Bool {
        withExtension(NID_tlsfeature, free: TLS_FEATURE_free) { features in
            features.contains { direct_ASN1_INTEGER_get(UnsafeRawPointer($0)) == TLSEXT_TYPE_status_request }
        }
    }

    /// Whether it says where its issuer's certificate can be fetched, as those from an intermediate do.
    var namesIssuerLocation: Bool {
        withExtension(NID_info_access, free: AUTHORITY_INFO_ACCESS_free) { entries in
            entries.contains { OBJ_obj2nid(UnsafePointer<ACCESS_DESCRIPTION>($0).pointee.method) == NID_ad_ca_issuers }
        }
    }

    var alternativeNames: [String] {
        withExtension(NID_subject_alt_name, free: GENERAL_NAMES_free) { names in
            names.map(UnsafePointer<GENERAL_NAME>.init).compactMap { name in
                switch name.pointee.type {
                case GEN_DNS: String(decoding: OpenSSL.bytes(of: name.pointee.d.dNSName), as: UTF8.self).printable
                case GEN_IPADD: IPAddress(bytes: OpenSSL.bytes(of: name.pointee.d.iPAddress))?.description
                default: nil
                }
            }
        }
    }

    var uriNames: [String] {
        withExtension(NID_subject_alt_name, free: GENERAL_NAMES_free) { names in
            names.map(UnsafePointer<GENERAL_NAME>.init).filter { $0.pointee.type == GEN_URI }.map {
                String(decoding: OpenSSL.bytes(of: $0.pointee.d.uniformResourceIdentifier), as: UTF8.self).printable
            }
        }
    }

    var facts: PeerCertificate {
        var facts = PeerCertificate()
        facts.der = der
        facts.subject = subject
        facts.issuer = issuer
        facts.names = alternativeNames
        facts.uriNames = uriNames
        facts.serialNumber = String(hex: OpenSSL.bytes(of: X509_get0_serialNumber(pointer)))
        facts.notBefore = notBefore
        facts.notAfter = notAfter
        facts.keyDescription = "\(keyKind) \(keyBits)"
        facts.signatureAlgorithm = signatureAlgorithm
        facts.publicKeyPin = "sha256//" + Data(publicKeyHash).base64EncodedString()
        facts.fingerprint = String(hex: Digest.sha256.hash(facts.der))
        return facts
    }

    /// Lends the elements of an extension that is a list. An absent or malformed one has none.
    private func withExtension<Result>(
        _ nid: Int32, free: (OpaquePointer?) -> Void, _ body: ([OpaquePointer]) -> Result
    ) -> Result {
        let stack = OpaquePointer(X509_get_ext_d2i(pointer, nid, nil, nil))
        if stack == nil { ERR_clear_error() }
        defer { free(stack) }
        return body(OpenSSL.elements(of: stack))
    }

    private static func text(of name: OpaquePointer?) -> String {
        let output = BIO_new(BIO_s_mem())
        defer { BIO_free(output) }
        let flags = XN_FLAG_SEP_COMMA_PLUS | XN_FLAG_DN_REV | ASN1_STRFLGS_UTF8_CONVERT | ASN1_STRFLGS_ESC_2253
        X509_NAME_print_ex(output, name, 0, UInt(flags))
        var data: UnsafeMutablePointer<CChar>?
        let count = direct_BIO_get_mem_data(output, &data)
        return String(decoding: UnsafeRawBufferPointer(start: data, count: max(0, count)), as: UTF8.self).printable
    }
}
