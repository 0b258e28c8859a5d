import CDirectOpenSSL
import DirectHTTPCore

/// A client certificate with its chain and private key.
///
///     request.options.identity = try ClientIdentity(certificateFile: "me.pem", keyFile: "me.key")
public struct ClientIdentity: Sendable, Hashable {
    private final class Storage: Sendable {
        let chain: [Certificate]
        let key: Key
        let fingerprint: String

        init(chain: [Certificate], key: Key) {
            self.chain = chain
            self.key = key
            fingerprint = String(hex: Digest.sha256.hash(chain.flatMap(\.der)))
        }
    }

    private let storage: Storage

    var chain: [Certificate] { storage.chain }
    var key: Key { storage.key }
    package var fingerprint: String { storage.fingerprint }

    /// Reads PEM or DER files. Without `keyFile` the key is in the first, which may then be PKCS#12 too.
    /// `password` opens an encrypted key.
    public init(certificateFile: String, keyFile: String? = nil, password: String? = nil) throws(DirectError) {
        let certificates = try TrustInput(file: certificateFile, failingWith: .invalidIdentity)
        let key = try keyFile.map { path throws(DirectError) in
            try TrustInput(file: path, failingWith: .invalidIdentity)
        }
        if key == nil, certificates.isPKCS12 {
            try self.init(pkcs12: certificates, password: password)
        } else {
            try self.init(certificates: certificates, key: key ?? certificates, password: password)
        }
    }

    /// Reads PEM or DER from memory.
    public init(certificate: [UInt8], key: [UInt8], password: String? = nil) throws(DirectError) {
        try self.init(
            certificates: TrustInput(bytes: certificate, failingWith: .invalidIdentity),
            key: TrustInput(bytes: key, failingWith: .invalidIdentity), password: password)
    }

    /// Reads a PKCS#12 file (`.p12`, `.pfx`).
    public init(pkcs12File path: String, password: String? = nil) throws(DirectError) {
        try self.init(pkcs12: TrustInput(file: path, failingWith: .invalidIdentity), password: password)
    }

    /// Reads PKCS#12 from memory.
    public init(pkcs12 bytes: [UInt8], password: String? = nil) throws(DirectError) {
        try self.init(pkcs12: TrustInput(bytes: bytes, failingWith: .invalidIdentity), password: password)
    }

    private init(certificates: TrustInput, key: TrustInput, password: String?) throws(DirectError) {
        try self.init(
            try certificates.certificates(), key: try key.privateKey(password: password), from: certificates,
            keyName: key.name)
    }

    private init(pkcs12 input: TrustInput, password: String?) throws(DirectError) {
        let (certificates, key) = try input.pkcs12(password: password)
        try self.init(certificates, key: key, from: input, keyName: input.name)
    }

    /// The key picks the leaf, so the order of the certificates does not matter.
    private init(_ certificates: [Certificate], key: Key, from input: TrustInput, keyName: String) throws(DirectError) {
        defer { ERR_clear_error() }
        guard let leaf = certificates.first(where: { X509_check_private_key($0.pointer, key.pointer) == 1 }) else {
            throw input.error("holds no certificate for the key in \(keyName)")
        }
        storage = Storage(chain: [leaf] + certificates.filter { $0 !== leaf }, key: key)
    }

    /// Two are equal if they have the same certificates.
    public static func == (left: ClientIdentity, right: ClientIdentity) -> Bool {
        left.fingerprint == right.fingerprint
    }

    /// Agrees with `==`.
    public func hash(into hasher: inout Hasher) { hasher.combine(fingerprint) }
}

extension TrustInput {
    fileprivate func privateKey(password: String?) throws(DirectError) -> Key {
        defer { ERR_clear_error() }
        if let block = try blocks().first(where: { $0.label.hasSuffix("PRIVATE KEY") }) {
            return try readKey(block, password: password)
        }
        let der = soleDER
        if let key = Key(owning: OpenSSL.decode(der) { d2i_AutoPrivateKey(nil, $0, $1) }) { return key }
        guard let sealed = OpenSSL.decode(der, { d2i_X509_SIG(nil, $0, $1) }) else { throw lacks("private key") }
        X509_SIG_free(sealed)
        return try readKey(PEMBlock(label: "ENCRYPTED PRIVATE KEY", lines: [Base64.encode(der)]), password: password)
    }

    /// Hands OpenSSL a clean copy of the block, and always a password, or it would ask for one at the terminal.
    private func readKey(_ block: PEMBlock, password: String?) throws(DirectError) -> Key {
        let headers = block.lines.filter { $0.contains(":") }
        let digits = Array(block.lines.filter { !$0.contains(":") }.joined().utf8.filter { $0 > .space })
        let body = stride(from: 0, to: digits.count, by: 64).map {
            String(decoding: digits[$0...].prefix(64), as: UTF8.self)
        }
        let lines = ["-----BEGIN \(block.label)-----"] + headers + (headers.isEmpty ? [] : [""]) + body
        let pem = Array((lines + ["-----END \(block.label)-----\n"]).joined(separator: "\n").utf8)
        let key = pem.withUnsafeBytes { pem in
            let source = BIO_new_mem_buf(pem.baseAddress, Int32(clamping: pem.count))
            defer { BIO_free(source) }
            return (password ?? "").withCString {
                PEM_read_bio_PrivateKey(source, nil, nil, UnsafeMutableRawPointer(mutating: $0))
            }
        }
        if let key = Key(owning: key) { return key }
        guard block.label.hasPrefix("ENCRYPTED") || !headers.isEmpty else {
            throw error("holds a \(block.label.printable) that cannot be decoded")
        }
        throw passwordError(password)
    }

    fileprivate func pkcs12(password: String?) throws(DirectError) -> ([Certificate], Key) {
        defer { ERR_clear_error() }
        guard let archive = OpenSSL.decode(soleDER, { d2i_PKCS12(nil, $0, $1) }) else { throw error("is not PKCS#12") }
        defer { PKCS12_free(archive) }
        var (key, leaf, others): (OpaquePointer?, OpaquePointer?, OpaquePointer?)
        guard PKCS12_parse(archive, password ?? "", &key, &leaf, &others) == 1 else {
            let failure = OpenSSL.takeError()
            guard failure.reason != PKCS12_R_MAC_VERIFY_FAILURE else { throw passwordError(password) }
            throw error(
                "cannot be opened (\(failure.text))",
                advice: "If it uses RC2, as old Windows and macOS exports do, convert it with openssl pkcs12 -legacy.")
        }
        defer { OPENSSL_sk_free(others) }
        let certificates = ([leaf].compactMap(\.self) + OpenSSL.elements(of: others)).map(Certificate.init(owning:))
        guard let key = Key(owning: key) else { throw error("holds no private key") }
        return (certificates, key)
    }

    private func passwordError(_ password: String?) -> DirectError {
        error(
            password == nil ? "is encrypted, and no password was given" : "cannot be decrypted with the password given")
    }
}
