import CDirectOpenSSL
import DirectHTTPCore
import Glibc
import Synchronization

/// The machine's roots. OpenSSL 3.0 takes tens of milliseconds over a bundle, so the process reads them once.
struct SystemRoots {
    private static let loaded = Mutex<SystemRoots?>(nil)

    /// Running out of descriptors is an error and is not remembered, or the process would never trust anyone again.
    static var shared: SystemRoots {
        get throws(DirectError) {
            try loaded.withLock { loaded throws(DirectError) in
                if let loaded { return loaded }
                let roots = try SystemRoots(environment: environment)
                loaded = roots
                return roots
            }
        }
    }

    private(set) var certificates: [Certificate] = []
    private(set) var problem: String?

    /// A variable that is set replaces OpenSSL's default file and folder, even if what it names cannot be read.
    init(environment: (String) -> String?) throws(DirectError) {
        var file = environment("SSL_CERT_FILE")
        var folders = environment("SSL_CERT_DIR")?.split(separator: ":").map(String.init) ?? []
        let usesDefaults = file == nil && folders.isEmpty
        if usesDefaults {
            // Both hold the same roots, and reading them twice would double the time.
            file = OpenSSL.text(X509_get_default_cert_file()).flatMap { access($0, R_OK) == 0 ? $0 : nil }
            folders = file == nil ? [String(cString: X509_get_default_cert_dir())] : []
        }
        if let file { try add { () throws(DirectError) in try TrustInput(file: file).certificates() } }
        for folder in folders {
            try add { () throws(DirectError) in
                try TrustAnchors.certificates(inDirectory: folder, hashedOnly: usesDefaults)
            }
        }
    }

    private mutating func add(_ read: () throws(DirectError) -> [Certificate]) throws(DirectError) {
        do { certificates += try read() } catch {
            guard error.code != .localResourcesExhausted else { throw error }
            problem = error.reason
        }
    }
}
