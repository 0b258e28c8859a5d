struct LoginArguments: Sendable {
    enum Scheme: Sendable {
        case basic, digest, any
    }

    enum NetrcUse: Sendable {
        case optional, required
    }

    var user: String?
    var scheme: Scheme?
    var token: String?
    var netrc: NetrcUse?
    var netrcFile: String?
}

extension FlagGroup {
    static let login = Self(
        "Login", \.login,
        [
            .value("user", "u", as: "USER:PASSWORD", "Authenticate as this user") { $0.user = $1 },
            .toggle("basic", nil, "With Basic (the default)") { $0.scheme = $1 ? .basic : nil },
            .toggle("digest", nil, "With Digest") { $0.scheme = $1 ? .digest : nil },
            .plain("anyauth", nil, "With Digest or Basic, as the server asks") { $0.scheme = .any },
            .value("oauth2-bearer", as: "TOKEN", "Authenticate with this token") { $0.token = $1 },
            .toggle("netrc", "n", "Take each host's login from ~/.netrc") { $0.netrc = $1 ? .required : nil },
            .toggle("netrc-optional", nil, "The same, if that file exists") { $0.netrc = $1 ? .optional : nil },
            .value("netrc-file", as: "FILE", "Take it from this file") { $0.netrcFile = $1 },
        ])
}
