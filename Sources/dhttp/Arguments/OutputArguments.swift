import DirectHTTP

struct OutputArguments: Sendable {
    /// Each belongs to the URL at the same position.
    var files: [String] = []
    var headFile: String?
    var includesHead = false
    var isSilent = false
    var showsErrorsWhenSilent = false
    var isVerbose = false
    var showsSecrets = false
    var failsOnStatus = false
    var writeOut: String?
    var maxBodyBytes = Int.max
    var showsTimings = false
    /// From a subcommand's `--format`.
    var printsJSON = false

    var showsErrors: Bool { !isSilent || showsErrorsWhenSilent }
    var showsProgress: Bool { !isSilent && Terminal.isInteractive }

    func warn(_ message: String) {
        if !isSilent { Terminal.warn(message) }
    }
}

extension Flag.Group {
    static let output = Self(
        title: "Output",
        flags: [
            Flag("output", "o", value: "FILE", "Write the body here; one for each URL") { $0.output.files.append($1) },
            Flag("dump-header", "D", value: "FILE", "Write the heads here") { $0.output.headFile = $1 },
            Flag("include", "i", "Write the head before the body") { $0.output.includesHead = true },
            Flag("silent", "s", "Show neither progress nor errors") { $0.output.isSilent = true },
            Flag("show-error", "S", "Show errors even with -s") { $0.output.showsErrorsWhenSilent = true },
            Flag("verbose", "v", "Show the connection and the heads, without secrets") { $0.output.isVerbose = true },
            Flag("show-secrets", nil, "With -v, show every header and query value") { $0.output.showsSecrets = true },
            Flag("fail", "f", "Exit 22 with no body on a status from 400") { $0.output.failsOnStatus = true },
            Flag("write-out", "w", value: "FORMAT|@FILE", "Write %{variables} after each transfer") {
                let text = try $1.fileName.map { try Input($0).text(limit: Input.smallLimit) }
                $0.output.writeOut = text.map { String(rawBytes: $0.filter { !$0.isOne(of: "\r\n") }) } ?? $1
            },
            Flag("max-filesize", value: "BYTES", "Fail if the decoded body is larger") { arguments, value in
                let limit = try value.byteCount()
                arguments.output.maxBodyBytes = limit == 0 ? .max : limit
            },
            Flag("timings", nil, "Show a waterfall of the phases") { $0.output.showsTimings = true },
        ])

    /// What the subcommands have in place of `output`.
    static let result = Self(
        title: "Result",
        flags: [
            Flag("format", oneOf: ["text", "json"], "The form of the result (default text)") {
                $0.output.printsJSON = $1 == "json"
            }
        ] + output.flags.filter { ["silent", "show-error"].contains($0.name) })
}
