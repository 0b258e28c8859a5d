import CDirectOpenSSL
import DirectHTTPCore

/// Certificates, keys or lists as a user supplies them: PEM or DER.
struct TrustInput {
    let bytes: [UInt8]
    /// How errors refer to the input.
    let name: String
    private let code: DirectError.Code

    init(bytes: [UInt8], failingWith code: DirectError.Code = .invalidTrustInput) throws(DirectError) {
        try self.init(bytes, name: "the data given", code: code)
    }

    /// The default limit is some twenty times a system's whole bundle of roots.
    init(file path: String, limit: Int = 4 << 20, failingWith code: DirectError.Code = .invalidTrustInput)
        throws(DirectError)
    {
        let name = "the file \"\(path.printable)\""
        let contents: [UInt8]
        do { contents = try File.contents(of: path, limit: limit) } catch {
            throw DirectError(
                error.isLocalExhaustion ? .localResourcesExhausted : code, "\(name) cannot be read: \(error)")
        }
        try self.init(contents, name: name, code: code)
    }

    private init(_ bytes: [UInt8], name: String, code: DirectError.Code) throws(DirectError) {
        OpenSSL.start()
        self.bytes = bytes
        self.name = name
        self.code = code
        guard bytes.contains(where: { $0 > .space && $0 < 0x80 }) else { throw error("is empty") }
    }

    func error(_ predicate: String, advice: String? = nil) -> DirectError {
        DirectError(code, "\(name) \(predicate)", advice: advice)
    }

    var isPKCS12: Bool {
        let archive = OpenSSL.decode(bytes) { d2i_PKCS12(nil, $0, $1) }
        defer { PKCS12_free(archive) }
        return archive != nil
    }

    /// Every object of one kind. There is at least one, and none that is damaged is passed over.
    func objects<Object>(
        _ kind: String, labels: [String], decode: (inout ArraySlice<UInt8>, _ label: String) -> Object?
    ) throws(DirectError) -> [Object] {
        let blocks = try blocks()
        let parts =
            blocks.isEmpty ? [("", bytes)] : blocks.filter { labels.contains($0.label) }.map { ($0.label, $0.der) }
        var objects: [Object] = []
        for (label, der) in parts {
            var rest = der[...]
            repeat {
                guard let object = decode(&rest, label) else {
                    if blocks.isEmpty, objects.isEmpty { throw lacks(kind) }
                    throw error("is damaged: \(kind) \(objects.count + 1) cannot be decoded")
                }
                objects.append(object)
            } while !rest.allSatisfy { $0 <= .space }
        }
        guard !objects.isEmpty else { throw lacks(kind) }
        return objects
    }

    /// Includes the certificates of PKCS#7 bundles, whose order means nothing.
    func certificates() throws(DirectError) -> [Certificate] {
        try objects("certificate", labels: Self.certificateLabels + ["PKCS7", "PKCS #7 SIGNED DATA", "CMS"]) {
            der, label in
            let d2i = label == "TRUSTED CERTIFICATE" ? d2i_X509_AUX : d2i_X509
            return OpenSSL.decode(&der) { d2i(nil, $0, $1) }.map { [Certificate(owning: $0)] } ?? Self.bundle(in: &der)
        }
        .flatMap(\.self)
    }

    static let certificateLabels = ["CERTIFICATE", "X509 CERTIFICATE", "TRUSTED CERTIFICATE"]

    /// A signed message is no bundle: the certificates in it are its sender's.
    private static func bundle(in der: inout ArraySlice<UInt8>) -> [Certificate]? {
        var rest = der
        let message = UnsafeMutablePointer<PKCS7>(OpenSSL.decode(&rest) { OpaquePointer(d2i_PKCS7(nil, $0, $1)) })
        defer { PKCS7_free(message) }
        guard let message, OBJ_obj2nid(message.pointee.type) == NID_pkcs7_signed,
            let signed = message.pointee.d.sign?.pointee, OpenSSL.elements(of: signed.signer_info).isEmpty,
            case let certificates = OpenSSL.elements(of: signed.cert), !certificates.isEmpty
        else { return nil }
        der = rest
        return certificates.map(Certificate.init(sharing:))
    }

    /// Says what the input is instead, where that is a usual mistake.
    func lacks(_ kind: String) -> DirectError {
        if isPKCS12 {
            return error("is a PKCS#12 archive, not a \(kind)", advice: "Unpack it with openssl pkcs12.")
        } else if let block = try? blocks().first {
            return error("holds a PEM block of type \(block.label.printable) but no \(kind)")
        } else if bytes.first(where: { $0 > .space && $0 < 0x80 }) == UInt8(ascii: "<") {
            return error("is a web page or XML, not a \(kind)", advice: "Download the file itself.")
        }
        return error("holds no \(kind) in PEM or DER form", advice: Self.pemAdvice)
    }
}
