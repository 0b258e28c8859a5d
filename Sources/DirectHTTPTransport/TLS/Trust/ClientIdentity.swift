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
        let blocks = try blocks()
        guard !blocks.isEmpty else { return try derPrivateKey(password: password) }
        guard let block = blocks.first(where: { $0.label.hasSuffix("PRIVATE KEY") }) else { throw lacks("private key") }
        if let key = Self.readKey(block.text, password: password, with: { PEM_read_bio_PrivateKey($0, nil, nil, $1) }) {
            return key
        }
        throw block.isEncrypted
            ? decryptionError(password) : error("holds a \(block.label.printable) that cannot be decoded")
    }

    private func derPrivateKey(password: String?) throws(DirectError) -> Key {
        if let key = Key(owning: OpenSSL.decode(bytes) { d2i_AutoPrivateKey(nil, $0, $1) }) { return key }
        guard let encrypted = OpenSSL.decode(bytes, { d2i_X509_SIG(nil, $0, $1) }) else { throw lacks("private key") }
        X509_SIG_free(encrypted)
        if let key = Self.readKey(bytes[...], password: password, with: { d2i_PKCS8PrivateKey_bio($0, nil, nil, $1) }) {
            return key
        }
        throw decryptionError(password)
    }

    /// Always passes a password, or OpenSSL would ask for one at the terminal.
    private static func readKey(
        _ bytes: ArraySlice<UInt8>, password: String?,
        with read: (OpaquePointer?, UnsafeMutableRawPointer) -> OpaquePointer?
    ) -> Key? {
        (password ?? "").withCString { password in
            Key(owning: OpenSSL.withBIO(reading: bytes) { read($0, UnsafeMutableRawPointer(mutating: password)) })
        }
    }

    fileprivate func pkcs12(password: String?) throws(DirectError) -> ([Certificate], Key) {
        defer { ERR_clear_error() }
        guard let archive = OpenSSL.decode(bytes, { d2i_PKCS12(nil, $0, $1) }) else {
            throw error("is not PKCS#12 in binary (DER) form")
        }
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

    /// OpenSSL 3 keeps single DES and RC2 in a provider that is not loaded.
    private func decryptionError(_ password: String?) -> DirectError {
        guard OpenSSL.takeErrorsForMissingCipher() else { return passwordError(password) }
        return error(
            "is encrypted with a cipher that OpenSSL no longer offers, such as single DES",
            advice: "Convert it with openssl pkey -aes256 -provider legacy -provider default.")
    }

    private func passwordError(_ password: String?) -> DirectError {
        error(
            password == nil ? "is encrypted, and no password was given" : "cannot be decrypted with the password given")
    }
}
