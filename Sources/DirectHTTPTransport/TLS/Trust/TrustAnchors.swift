import DirectHTTPCore
import Synchronization

/// The certificates that a chain must lead to: roots, intermediates, or a server's own self-signed certificate.
///
///     let only = try TrustAnchors(file: "ca.pem")
///     let extra = TrustAnchors.system.adding(only)
public struct TrustAnchors: Sendable, Hashable {
    private final class Storage: Sendable {
        let certificates: [Certificate]
        let includesSystem: Bool
        let fingerprint: [UInt8]
        let store = AtomicLazyReference<CertificateStore>()

        init(_ certificates: [Certificate], includesSystem: Bool) {
            self.certificates = certificates
            self.includesSystem = includesSystem
            fingerprint = Digest.sha256.hash([includesSystem ? 1 : 0] + certificates.flatMap(\.derWithTrustSettings))
        }
    }

    private let storage: Storage

    /// The roots that this machine trusts. They are read once, when first needed, from `SSL_CERT_FILE` and
    /// `SSL_CERT_DIR` or else from where the usual distributions keep them.
    public static let system = TrustAnchors([], includesSystem: true)

    private init(_ certificates: [Certificate], includesSystem: Bool = false) {
        storage = Storage(certificates, includesSystem: includesSystem)
    }

    /// Only the certificates in a file: one or many, PEM, DER or PKCS#7.
    public init(file path: String) throws(DirectError) { self.init(try TrustInput(file: path).certificates()) }

    /// Only the certificates in `bytes`: one or many, PEM, DER or PKCS#7.
    public init(bytes: [UInt8]) throws(DirectError) { self.init(try TrustInput(bytes: bytes).certificates()) }

    /// Only the certificates in a folder, which need not be hashed. Files of other kinds are passed over.
    public init(directory path: String) throws(DirectError) { self.init(try Self.certificates(inDirectory: path)) }

    /// These anchors and those of `other`.
    public func adding(_ other: TrustAnchors) -> TrustAnchors {
        TrustAnchors(
            storage.certificates + other.storage.certificates,
            includesSystem: storage.includesSystem || other.storage.includesSystem)
    }

    /// Two are equal if they have the same certificates in the same order.
    public static func == (left: TrustAnchors, right: TrustAnchors) -> Bool {
        left.storage.fingerprint == right.storage.fingerprint
    }

    /// Agrees with `==`.
    public func hash(into hasher: inout Hasher) { hasher.combine(storage.fingerprint.prefix(8)) }

    var fingerprint: String { String(hex: storage.fingerprint) }
    var isLoaded: Bool { !storage.includesSystem || storage.store.load() != nil }

    /// Why the system's roots are missing, if these anchors need them and they are.
    var systemProblem: String? { storage.includesSystem ? (try? SystemRoots.shared)?.problem : nil }

    /// Blocks unless `isLoaded`.
    var store: CertificateStore {
        get throws(DirectError) {
            if let store = storage.store.load() { return store }
            let roots = storage.includesSystem ? try SystemRoots.shared.certificates : []
            return storage.store.storeIfNil(CertificateStore(storage.certificates + roots))
        }
    }

    /// Hashed names, such as `4042bcee.0`, are all that OpenSSL itself reads in a folder.
    static func certificates(inDirectory path: String, hashedOnly: Bool = false) throws(DirectError) -> [Certificate] {
        func failure(_ predicate: String, isTransient: Bool = false) -> DirectError {
            DirectError(
                isTransient ? .localResourcesExhausted : .invalidTrustInput,
                "the folder \"\(path.printable)\" \(predicate)")
        }
        let names: [String]
        do { names = try File.names(inDirectory: path) } catch {
            throw failure("cannot be read: \(error)", isTransient: error.isLocalExhaustion)
        }
        // A hashed folder names each file twice, and opening anything but a regular file could block.
        var seen: Set<FileStatus.Identity> = []
        var certificates: [Certificate] = []
        for file in names.map({ "\(path)/\($0)" }) where !hashedOnly || file.utf8.last?.isDigit == true {
            guard let status = try? FileStatus(of: file), status.isRegular, seen.insert(status.identity).inserted
            else { continue }
            do { certificates += try TrustInput(file: file).certificates() } catch {
                if error.code == .localResourcesExhausted { throw error }
            }
        }
        guard !certificates.isEmpty else { throw failure("holds no certificate") }
        return certificates
    }
}
