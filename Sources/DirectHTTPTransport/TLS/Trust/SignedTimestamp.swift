import CDirectOpenSSL
import DirectHTTPFoundation

/// A log's promise to publish a certificate: an SCT of RFC 6962, section 3.2.
struct SignedTimestamp {
    let isVersion1: Bool
    /// Whether it came in the certificate, and so signs the precertificate.
    let isEmbedded: Bool
    let source: String
    let logID: [UInt8]
    private let milliseconds: UInt64
    private let extensions: [UInt8]
    private let signature: [UInt8]
    private let hasKnownAlgorithm: Bool

    init(_ sct: OpaquePointer) {
        func bytes(_ get: (OpaquePointer?, UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>?) -> Int) -> [UInt8] {
            var start: UnsafeMutablePointer<UInt8>?
            let count = get(sct, &start)
            return Array(UnsafeBufferPointer(start: start, count: start == nil ? 0 : count))
        }
        isVersion1 = SCT_get_version(sct) == SCT_VERSION_V1
        isEmbedded = SCT_get_source(sct) == SCT_SOURCE_X509V3_EXTENSION
        source = isEmbedded ? "embedded" : SCT_get_source(sct) == SCT_SOURCE_TLS_EXTENSION ? "TLS extension" : "stapled"
        logID = bytes(SCT_get0_log_id)
        milliseconds = SCT_get_timestamp(sct)
        extensions = bytes(SCT_get0_extensions)
        signature = bytes(SCT_get0_signature)
        hasKnownAlgorithm = [NID_ecdsa_with_SHA256, NID_sha256WithRSAEncryption].contains(SCT_get_signature_nid(sct))
    }

    var time: Date { Date(timeIntervalSince1970: Double(milliseconds) / 1000) }

    func isSigned(by key: Key, for chain: [Certificate]) -> Bool {
        guard hasKnownAlgorithm, !isEmbedded || chain.count > 1 else { return false }
        let certificate = isEmbedded ? Self.precertificate(of: chain[0]) : chain[0].der
        var message: [UInt8] = [0, 0]  // Version 1, a certificate timestamp.
        message += milliseconds.bigEndianBytes(8)
        message += isEmbedded ? [0, 1] + chain[1].publicKeyHash : [0, 0]
        message += certificate.count.bigEndianBytes(3) + certificate
        message += extensions.count.bigEndianBytes(2) + extensions
        return key.verifies(signature, overSHA256Of: message)
    }

    /// What the log saw: the TBSCertificate before the SCTs were put in.
    private static func precertificate(of leaf: Certificate) -> [UInt8] {
        guard let copy = X509_dup(leaf.pointer) else { return [] }
        defer { X509_free(copy) }
        X509_EXTENSION_free(X509_delete_ext(copy, X509_get_ext_by_NID(copy, NID_ct_precert_scts, -1)))
        return OpenSSL.encode { i2d_re_X509_tbs(copy, $0) }
    }
}
