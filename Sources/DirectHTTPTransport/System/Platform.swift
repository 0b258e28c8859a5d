import CDirectSystem

enum Platform {
    #if !os(Linux)
        /// Whether to do without epoll, `O_TMPFILE`, `/proc`, batches of datagrams and the rest that only Linux has.
        static var isPortable: Bool { true }
    #elseif DEBUG
        /// `make test-portable` preloads a model of kqueue, so that one build can test both systems' paths.
        static var isPortable: Bool { direct_has_kqueue_model() }
    #else
        @inline(__always) static var isPortable: Bool { false }
    #endif

    /// Where Debian, Fedora, openSUSE, and Alpine and macOS keep their roots.
    static let rootBundles = [
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ]
}
