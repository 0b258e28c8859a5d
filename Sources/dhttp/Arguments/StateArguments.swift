import DirectHTTP
import Glibc

struct StateArguments: Sendable {
    var cookieFiles: [String] = []
    var cookieOutput: String?
    var login: String?
    var proxy: String?
    var noProxy: String?
    var retries = 0
    var cacheFolder: String?

    func apply(to configuration: inout DirectClient.Configuration, usesDigest: Bool) throws {
        configuration.options.cookieJar = try makeCookieJar()
        configuration.options.credentials = try login.map { try Self.credentials(from: $0, usesDigest: usesDigest) }
        configuration.options.proxies = try proxies()
        configuration.options.cache = try cacheFolder.map { try .disk(directory: Self.usableName(ofFolder: $0)) }
        if retries > 0 {
            configuration.options.retries = RetryPolicy(
                maxRetries: retries, firstDelay: .seconds(1), maxDelay: .seconds(600),
                statuses: [408, 429, 500, 502, 503, 504, 522, 524], budgetShare: Double(retries),
                budgetReserve: retries)
        }
    }

    func saveCookies(from jar: CookieJar?) throws {
        guard let jar, let cookieOutput else { return }
        let output = try Output.replacing(cookieOutput, isSecret: true)
        try output.write(jar.fileContents)
        try output.finish()
    }

    /// The cache takes a name in UTF-8, so any other folder is reached through a descriptor that stays open.
    private static func usableName(ofFolder path: String) throws(Failure) -> String {
        let bytes = path.rawBytes
        guard !bytes.elementsEqual(path.utf8) else { return path }
        for end in 1...bytes.count where end == bytes.count || "/" ~= bytes[end] {
            mkdir(String(rawBytes: bytes[..<end]).systemPath, 0o700)
        }
        let descriptor = open(path.systemPath, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard descriptor >= 0 else { throw .cannotRead(path, because: "\(SystemError(errno))") }
        return "/proc/self/fd/\(descriptor)"
    }

    /// As in curl, a file that does not exist yet is an empty jar.
    private func makeCookieJar() throws -> CookieJar? {
        guard !cookieFiles.isEmpty || cookieOutput != nil else { return nil }
        let jar = CookieJar()
        for path in cookieFiles {
            if path == "-" {
                try jar.load(bytes: Input(path).bytes(limit: NetscapeCookieFile.maxBytes))
            } else if access(path.systemPath, F_OK) == 0 || errno != ENOENT {
                try jar.load(file: path)
            }
        }
        return jar
    }

    private static func credentials(from login: String, usesDigest: Bool) throws -> Credentials {
        let (user, password) = try login.cut(at: ":") ?? (login, askPassword(of: login))
        return usesDigest
            ? .digest(user: user.rawBytes, password: password.rawBytes)
            : .basic(user: user.rawBytes, password: password.rawBytes)
    }

    private static func askPassword(of user: String) throws(Failure) -> String {
        guard isatty(STDIN_FILENO) == 1, let typed = getpass("Password for \(user.printable): ") else {
            throw .usage("--user takes USER:PASSWORD when there is no terminal to ask at.")
        }
        return String(systemText: typed)
    }

    private func proxies() throws -> ProxyRules {
        guard let proxy else { return noProxy == "*" ? .direct : .environment(noProxy: noProxy) }
        guard !proxy.isEmpty else { return .direct }
        return .all(
            try Proxy(proxy.encodingRawBytes),
            noProxy: noProxy ?? environment("no_proxy") ?? environment("NO_PROXY") ?? "")
    }
}

extension Flag.Group {
    static let state = Self(
        title: "State",
        flags: [
            Flag("cookie", "b", value: "NAME=VALUE|FILE", "Send these cookies, or those of a Netscape cookie file") {
                arguments, value in
                if value.unicodeScalars.contains("=") {
                    arguments.request.cookies.append(value)
                } else {
                    arguments.state.cookieFiles.append(value)
                }
            },
            Flag("cookie-jar", "c", value: "FILE", "Save all cookies here at the end") { $0.state.cookieOutput = $1 },
            Flag("user", "u", value: "USER:PASSWORD", "Authenticate, with Basic unless --digest is given") {
                $0.state.login = $1
                $0.request.hasLogin = true
            },
            Flag("digest", nil, "Authenticate with Digest") { $0.request.usesDigest = true },
            Flag(
                "form", "F", value: "NAME=TEXT|@FILE|<FILE",
                "POST a multipart form; ;type=, ;filename= and ;headers= may follow"
            ) {
                $0.request.form.append(try FormArgument($1))
            },
            Flag("proxy", "x", value: "URL", "Use this http, socks5 or socks5h proxy") { $0.state.proxy = $1 },
            Flag("noproxy", value: "HOST[,...]", "Reach these hosts without a proxy") { $0.state.noProxy = $1 },
            Flag("retry", value: "COUNT", "Try again after transient failures") { $0.state.retries = try $1.count() },
            Flag("cache-dir", value: "DIR", "Cache responses in this folder") { $0.state.cacheFolder = $1 },
        ])
}
