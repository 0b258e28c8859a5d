import DirectHTTPCore
import Synchronization

/// The machine's roots. OpenSSL 3.0 takes tens of milliseconds over a bundle, so the process reads them once.
///
/// OpenSSL's own default is not asked for, since an OpenSSL that is not the system's brings roots that the machine's
/// administrator has no say in.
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

    /// A variable that is set replaces the usual places, even if what it names cannot be read.
    init(environment: (String) -> String?) throws(DirectError) {
        var file = environment("SSL_CERT_FILE")
        var folders = environment("SSL_CERT_DIR")?.split(separator: ":").map(String.init) ?? []
        let usesDefaults = file == nil && folders.isEmpty
        if usesDefaults {
            // Both hold the same roots, and reading them twice would double the time.
            file = Platform.rootBundles.first(where: FileSystem.isReadable)
            folders = file == nil ? ["/etc/ssl/certs"] : []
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
