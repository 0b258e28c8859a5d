import CDirectLinux
import CDirectOpenSSL
import DirectHTTPCore

/// Certificates, keys or lists as a user supplies them: PEM however it was saved, or DER.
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
        guard bytes.count <= 64 << 10 || isPlausible else { throw error("is not in PEM, DER or JSON form") }
    }

    /// Spares a large file of another kind, such as a log, the attempts to decode it.
    private var isPlausible: Bool {
        let start = bytes.prefix(256).filter { $0 > .space && $0 < 0x80 }
        let isDER = bytes[0] == 0x30 && (0x80...0x84).contains(bytes[1])
        let markers: [String] = ["-----B", "-----b", "-\0-\0-\0B"]
        return isDER || start.starts(with: "MI".utf8) || start.starts(with: "{".utf8)
            || markers.contains { (marker: String) in
                direct_contains(bytes, bytes.count, Array(marker.utf8), marker.utf8.count) != 0
            }
    }

    func error(_ predicate: String, advice: String? = nil) -> DirectError {
        DirectError(code, "\(name) \(predicate)", advice: advice)
    }

    /// The DER of an input that is one PEM block, bare base 64 or DER itself. The label is not asked, since
    /// Windows's `certutil -encode` calls everything a certificate.
    var soleDER: [UInt8] {
        (try? blocks()).flatMap { $0.count == 1 ? $0[0].der : nil } ?? Base64.decode(ascii) ?? bytes
    }

    var isPKCS12: Bool {
        let archive = OpenSSL.decode(soleDER) { d2i_PKCS12(nil, $0, $1) }
        defer { PKCS12_free(archive) }
        return archive != nil
    }

    /// Every object of one kind. There is at least one, and none that is damaged is passed over.
    func objects<Object>(
        _ kind: String, labels: [String], decode: (inout ArraySlice<UInt8>, _ label: String) -> Object?
    ) throws(DirectError) -> [Object] {
        let wanted = try blocks().filter { labels.contains($0.label) }
        guard wanted.isEmpty else {
            return try wanted.enumerated().map { index, block throws(DirectError) in
                guard var der = block.der?[...], let object = decode(&der, block.label) else {
                    throw isPKCS12 ? lacks(kind) : error("is damaged: \(kind) \(index + 1) cannot be decoded")
                }
                return object
            }
        }
        var (rest, objects) = (soleDER[...], [Object]())
        while let object = decode(&rest, "") { objects.append(object) }
        guard !objects.isEmpty else { throw lacks(kind) }
        guard rest.allSatisfy({ $0 <= .space }) else { throw error("has damaged data after \(kind) \(objects.count)") }
        return objects
    }

    /// Those of PKCS#7 bundles too, in which their order means nothing.
    func certificates() throws(DirectError) -> [Certificate] {
        try objects("certificate", labels: Self.certificateLabels + ["PKCS7", "CMS"]) { der, label in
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
        } else if ascii.trimming(while: { $0 <= .space }).first == UInt8(ascii: "<") {
            return error("is a web page or XML, not a \(kind)", advice: "Download the file itself.")
        } else if soleDER.contains("-----BEGIN ".utf8), soleDER != bytes {
            return error("is PEM that was put in base 64 once more", advice: "Decode it with base64 -d.")
        }
        return error("holds no \(kind) in PEM or DER form")
    }
}
