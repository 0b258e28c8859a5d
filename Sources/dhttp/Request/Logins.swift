import DirectHTTP

/// A user and a password.
struct Login: Sendable {
    let user: [UInt8]
    let password: [UInt8]
}

extension Login {
    /// Without a colon in `text`, the terminal is asked for the password.
    init(_ text: String, flag: String) throws(Failure) {
        if let (user, password) = text.cut(at: ":") {
            self.init(user: user.rawBytes, password: password.rawBytes)
            return
        }
        guard let typed = StandardStream.readPassword(prompt: "Password for \(text.printable): ") else {
            throw .usage("\(flag) takes USER:PASSWORD when there is no terminal to ask at.")
        }
        self.init(user: text.rawBytes, password: typed.rawBytes)
    }
}

/// Chooses a request's credentials: from the flags, else from its URL, else from netrc.
struct Logins: Sendable {
    private let scheme: LoginArguments.Scheme?
    private let netrcPath: String?
    private let netrc: Netrc?
    private var given: Credentials?

    init(_ arguments: LoginArguments) throws(Failure) {
        scheme = arguments.scheme
        netrcPath = Self.netrcPath(arguments)
        netrc = try netrcPath.map(Self.read)
        if let token = arguments.token {
            given = .bearer(token)
        } else if let user = arguments.user {
            given = credentials(try Login(user, flag: "--user"))
        }
    }

    /// Leaves no credentials in the URL, from where they would be sent as Basic.
    static func removeCredentials(from url: inout DirectURL) {
        var parts = url.parts
        parts.user = ""
        parts.password = ""
        url = DirectURL(parts)
    }

    /// Returns whether they are netrc's, and so for this host alone.
    func authorize(_ request: inout DirectRequest, isRedirectedElsewhere: Bool = false) throws(Failure) -> Bool {
        if let given, !isRedirectedElsewhere {
            request.options.credentials = given
            return false
        }
        let parts = request.url.parts
        let user = request.url.hasCredentials ? PercentEncoding.decode(parts.user.utf8) : nil
        let host = request.url.host.filter { $0 != "[" && $0 != "]" }
        if parts.password.isEmpty, let netrcPath,
            let entry = netrc?.entry(for: host, user: user, allowsDefault: !isRedirectedElsewhere)
        {
            if let problem = entry.problem { throw Self.failure(problem, line: entry.problemLine, of: netrcPath) }
            request.options.credentials = credentials(
                Login(user: entry.user ?? user ?? [], password: entry.password ?? []))
            return true
        }
        if let user, scheme != nil {
            request.options.credentials = credentials(
                Login(user: user, password: PercentEncoding.decode(parts.password.utf8)))
            Self.removeCredentials(from: &request.url)
        }
        return false
    }

    private func credentials(_ login: Login) -> Credentials {
        switch scheme ?? .basic {
        case .basic: .basic(user: login.user, password: login.password)
        case .digest: .digest(user: login.user, password: login.password)
        case .any: .digestOrBasic(user: login.user, password: login.password)
        }
    }

    static func netrcPath(_ arguments: LoginArguments) -> String? {
        guard arguments.netrc != nil || arguments.netrcFile != nil else { return nil }
        let path = arguments.netrcFile ?? environment("NETRC") ?? (environment("HOME") ?? "") + "/.netrc"
        return arguments.netrc == .optional && !FileSystem.exists(path) ? nil : path
    }

    private static func read(_ path: String) throws(Failure) -> Netrc {
        var netrc = Netrc()
        var lines = LineReader(try Input(path).text(limit: Input.smallLimit))
        var number = 0
        do {
            while let line = try lines.next(of: path) {
                number = lines.number
                try netrc.read(Array(line), number: number)
            }
            try netrc.finish()
        } catch let error as BadLine {
            throw failure(error, line: number, of: path)
        } catch {
            throw Failure(error)
        }
        return netrc
    }

    private static func failure(_ problem: BadLine, line: Int, of path: String) -> Failure {
        .cannotRead("Line \(line) of \"\(path)\": \(problem.reason).")
    }
}
