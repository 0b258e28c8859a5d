/// What holds for the whole command line, across `--next`.
struct GlobalArguments: Sendable {
    var isSilent = false
    var showsErrorsWhenSilent = false
    var hidesProgress = false
    var isVerbose = false
    var showsSecrets = false
    var errorFile: String?
    var isParallel = false
    var maxParallel = 50
    var failsEarly = false
    /// From a subcommand's `--format`.
    var format = "text"
    var wantsHelp = false
    var wantsVersion = false
    /// From `--generate`.
    var document: Document?

    var showsErrors: Bool { !isSilent || showsErrorsWhenSilent }
    var showsProgress: Bool { !isSilent && !hidesProgress }

    @Sendable func warn(_ message: String) {
        if !isSilent { Terminal.warn(message) }
    }
}

extension FlagGroup {
    static let messages = Self(
        "Messages", \.global,
        [
            .toggle("silent", "s", "Show neither progress nor errors") { $0.isSilent = $1 },
            .toggle("show-error", "S", "Show errors even with -s") { $0.showsErrorsWhenSilent = $1 },
            .toggle("no-progress-meter", nil, "Show no progress") { $0.hidesProgress = $1 },
            .toggle("progress-bar", "#", "Show progress as a bar (the default)"),
            .toggle("verbose", "v", "Show the connection and the heads, without secrets") { $0.isVerbose = $1 },
            .toggle("show-secrets", nil, "With -v, show every header and query value") { $0.showsSecrets = $1 },
            .value("stderr", as: "FILE", "Write messages here; - is standard output") { $0.errorFile = $1 },
        ])

    static let several = Self(
        "Several transfers", \.global,
        [
            .plain("next", ":", "Start over with other flags for the URLs that follow"),
            .toggle("parallel", "Z", "Run the transfers at once") { $0.isParallel = $1 },
            .value("parallel-max", as: "COUNT", "With -Z, run at most this many (default 50)") { options, value in
                let count = try value.count(in: 0...65535)
                options.maxParallel = count == 0 ? 50 : count
            },
            .toggle("parallel-immediate", nil, "Accepted for curl's sake; it changes nothing"),
            .toggle("fail-early", nil, "Stop at the first transfer that fails") { $0.failsEarly = $1 },
        ])

    static let general = Self(
        "General", \.global,
        [
            .value("config", "K", as: "FILE", "Read flags from this file, one a line; - is standard input") { _, _ in },
            .toggle("disable", "q", "Read no default config file (there is none)"),
            .plain("help", "h", "Show this help") { $0.wantsHelp = true },
            .plain("version", "V", "Show the version") { $0.wantsVersion = true },
            .choice("generate", of: Document.allCases.map(\.rawValue), "Write the man page or a shell's completion") {
                $0.document = Document(rawValue: $1)
            },
        ])

    static func result(_ formats: String...) -> Self {
        Self(
            "Result", \.global,
            [.choice("format", of: formats, "The form of the result (default text)") { $0.format = $1 }])
    }
}
