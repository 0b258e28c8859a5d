import CDirectOpenSSL
import DirectHTTPCore
import DirectHTTPFoundation

/// One or more certificate revocation lists, in PEM or DER.
public struct RevocationList: Sendable, Hashable {
    /// Unchecked: the list is never changed, and OpenSSL locks it while it sorts the entries.
    final class CRL: @unchecked Sendable {
        let pointer: OpaquePointer

        init(owning pointer: OpaquePointer) { self.pointer = pointer }

        deinit { X509_CRL_free(pointer) }

        var nextUpdate: Date? { OpenSSL.date(X509_CRL_get0_nextUpdate(pointer)) }
        var isDelta: Bool { X509_CRL_get_ext_by_NID(pointer, NID_delta_crl, -1) >= 0 }

        func revokes(_ certificate: Certificate) -> Bool {
            X509_CRL_get0_by_cert(pointer, nil, certificate.pointer) == 1
        }
    }

    let lists: [CRL]
    let fingerprint: String

    /// Reads the lists in a file.
    public init(file path: String) throws(DirectError) { try self.init(TrustInput(file: path, limit: 64 << 20)) }

    /// Reads the lists in `bytes`.
    public init(bytes: [UInt8]) throws(DirectError) { try self.init(TrustInput(bytes: bytes)) }

    private init(_ input: TrustInput) throws(DirectError) {
        lists = try input.objects("CRL", labels: ["X509 CRL"]) { der, _ in
            OpenSSL.decode(&der) { d2i_X509_CRL(nil, $0, $1) }.map(CRL.init)
        }
        // OpenSSL takes a delta for a full list, or passes over it, depending on its version.
        guard !lists.contains(where: \.isDelta) else {
            throw input.error("holds a delta CRL, which cannot be applied", advice: "Use a full CRL.")
        }
        fingerprint = String(hex: Digest.sha256.hash(input.bytes))
    }

    /// Two are equal if they were read from the same bytes.
    public static func == (left: RevocationList, right: RevocationList) -> Bool {
        left.fingerprint == right.fingerprint
    }

    /// Agrees with `==`.
    public func hash(into hasher: inout Hasher) { hasher.combine(fingerprint) }
}
