import DirectHTTP

struct OutputArguments: Sendable {
    enum Target: Sendable, Equatable {
        case standardOutput
        case file(String)
        case remoteName
    }

    enum Resumption: Sendable {
        case atEndOfFile
        case at(Int)
    }

    /// What a status from 400 does.
    enum OnBadStatus: Sendable {
        case succeed, fail, failWithBody
    }

    /// Each belongs to the URL at the same position.
    var targets: [Target] = []
    var defaultTarget = Target.standardOutput
    var usesServersName = false
    var folder: String?
    var createsFolders = false
    var resumption: Resumption?
    var keepsServersTime = false
    var writesInPlace = false
    var removesOnError = false
    var headFile: String?
    var etagFile: String?
    var includesHead = false
    var isRaw = false
    var onBadStatus = OnBadStatus.succeed
    var writeOut: String?
    var maxBodyBytes = Int.max
    var showsTimings = false
}

extension FlagGroup {
    static let output = Self(
        "Output", \.output,
        [
            .value("output", "o", as: "FILE", "Write the body here; one -o or -O for each URL") {
                $0.targets.append(.file($1))
            },
            .toggle("remote-name", "O", "Write the body to a file named as in the URL") {
                if $1 || $0.defaultTarget == .remoteName { $0.targets.append($1 ? .remoteName : .standardOutput) }
            },
            .toggle("remote-name-all", nil, "-O for every URL") {
                $0.defaultTarget = $1 ? .remoteName : .standardOutput
            },
            .toggle("remote-header-name", "J", "With -O, take the server's name, and replace no file") {
                $0.usesServersName = $1
            },
            .value("output-dir", as: "DIR", "Put the files of -o and -O here") {
                guard !$1.isEmpty else { throw BadValue(expected: "a folder") }
                $0.folder = $1
            },
            .toggle("create-dirs", nil, "Make the folders that output files need") { $0.createsFolders = $1 },
            .value("continue-at", "C", as: "OFFSET|-", "Resume a download from this byte, or from the file's end") {
                $0.resumption = $1 == "-" ? .atEndOfFile : .at(try $1.count())
            }.excluding(
                "range", "remote-header-name", "remove-on-error", "show-headers", "head", "raw", "upload-file", "form"),
            .toggle("remote-time", "R", "Give the file the server's Last-Modified") { $0.keepsServersTime = $1 },
            .toggle("no-buffer", "N", "Write a file as the body comes, not when it is complete") {
                $0.writesInPlace = $1
            },
            .toggle("remove-on-error", nil, "Leave no new file after a failure") { $0.removesOnError = $1 },
            .value("dump-header", "D", as: "FILE", "Write the heads here; % is standard error") { $0.headFile = $1 },
            .toggle("show-headers", "i", "Write the head before the body") { $0.includesHead = $1 }.also("include"),
            .value("etag-save", as: "FILE", "Write the ETag here") { $0.etagFile = $1 },
            .toggle("raw", nil, "Undo neither chunks nor content codings") { $0.isRaw = $1 }.excluding("cache-dir"),
            .toggle("fail", "f", "Exit 22 with no body on a status from 400") {
                $0.onBadStatus = $1 ? .fail : .succeed
            },
            .toggle("fail-with-body", nil, "Exit 22 on a status from 400, and write its body") {
                $0.onBadStatus = $1 ? .failWithBody : .succeed
            },
            .value("write-out", "w", as: "FORMAT|@FILE", "Write %{variables} after each transfer") { $0.writeOut = $1 },
            .value("max-filesize", as: "BYTES", "Fail if the decoded body is larger") { options, value in
                let limit = try value.byteCount()
                options.maxBodyBytes = limit == 0 ? .max : limit
            },
            .toggle("timings", nil, "Show a waterfall of the phases") { $0.showsTimings = $1 },
        ])
}
