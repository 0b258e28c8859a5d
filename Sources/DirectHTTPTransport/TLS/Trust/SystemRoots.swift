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

    private static let bundles = [
        "/etc/ssl/certs/ca-certificates.crt",  // Debian, Ubuntu, Arch, Alpine
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL, Amazon Linux
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",  // SUSE
        "/etc/ssl/cert.pem",
    ]

    private(set) var certificates: [Certificate] = []
    private(set) var problem: String?

    /// A variable that is set replaces the usual places, even if what it names cannot be read.
    init(environment: (String) -> String?) throws(DirectError) {
        var files = [environment("SSL_CERT_FILE")].compactMap(\.self).filter { !$0.isEmpty }
        var folders = environment("SSL_CERT_DIR")?.split(separator: ":").map(String.init) ?? []
        if files.isEmpty, folders.isEmpty {
            files = Self.bundles.first { access($0, R_OK) == 0 }.map { [$0] } ?? []
            folders = files.isEmpty ? ["/etc/ssl/certs"] : []
        }
        for file in files { try add { () throws(DirectError) in try TrustInput(file: file).certificates() } }
        for folder in folders {
            try add { () throws(DirectError) in try TrustAnchors.certificates(inDirectory: folder) }
        }
    }

    private mutating func add(_ read: () throws(DirectError) -> [Certificate]) throws(DirectError) {
        do { certificates += try read() } catch {
            guard error.code != .localResourcesExhausted else { throw error }
            problem = error.reason
        }
    }
}
