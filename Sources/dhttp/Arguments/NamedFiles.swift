import DirectHTTP

/// The files that a command line reads and writes, so that no output replaces an input of the same run.
struct NamedFiles {
    /// By the flag that writes a file: the flag whose file it is meant to bring up to date.
    private static let updates = [
        "--cookie-jar": "--cookie", "--etag-save": "--etag-compare", "--dns-cache": "--dns-cache",
    ]

    /// With the flags that name each.
    private var inputs: [FileStatus.Identity: Set<String>] = [:]
    private var outputs: [(flag: String, path: String)] = []

    init(_ invocation: Invocation, of command: Subcommand, configFiles: [String]) {
        read(configFiles, by: "--config")
        for part in invocation.parts {
            addInputs(of: part)
            addOutputs(of: part)
            if command.readsOperands { read(part.url.operands, by: command.title) }
        }
    }

    /// It has to come before anything is written, `--stderr` included.
    func check() throws(Failure) {
        for (flag, path) in outputs where !inputs.isEmpty {
            guard
                let reader = Self.identity(of: path).flatMap({ inputs[$0] })?.filter({ $0 != Self.updates[flag] }).min()
            else {
                continue
            }
            throw .usage("\(flag) would replace \"\(path)\", which \(reader) reads. Write to another file.")
        }
    }

    /// Nil unless it is a regular file, as nothing else has contents to lose.
    private static func identity(of path: String) -> FileStatus.Identity? {
        (try? FileStatus(of: path)).flatMap { $0.isRegular ? $0.identity : nil }
    }

    private mutating func addInputs(of part: Arguments) {
        let (request, trust, load) = (part.request, part.trust, part.load)
        read(request.uploads.map { $0 == "." ? "-" : $0 }, by: "--upload-file")
        read(request.data.map(\.path), by: "a data flag")
        read(part.url.query.map(\.path), by: "--url-query")
        read(request.headers.map(\.path), by: "--header")
        read(request.form.flatMap(\.paths), by: "--form")
        read([request.etagFile], by: "--etag-compare")
        read([part.output.writeOut?.fileName], by: "--write-out")
        read([Logins.netrcPath(part.login)], by: "--netrc")
        read(part.state.cookieFiles, by: "--cookie")
        read([part.resolving.cacheFile], by: "--dns-cache")
        read([part.proxy.anchorFile], by: "--proxy-cacert")
        read([trust.anchorFile ?? environment("CURL_CA_BUNDLE")], by: "--cacert")
        read([trust.pins], by: "--pinnedpubkey")
        read([trust.certificateFile], by: "--cert")
        read([trust.keyFile], by: "--key")
        read([trust.revocationFile], by: "--crlfile")
        read([trust.logFile], by: "--ct-logs")
        read(load.urlFiles, by: "--urls")
        read([load.mixFile], by: "--mix")
        read([load.stepsFile], by: "--steps")
        read([load.rowsFile], by: "--rows")
        read([part.inspect.targetsFile], by: "--targets")
    }

    private mutating func addOutputs(of part: Arguments) {
        let output = part.output
        for (position, operand) in part.url.operands.enumerated() {
            let folder = output.folder.map { $0 + "/" } ?? ""
            switch output.targets.dropFirst(position).first ?? output.defaultTarget {
            case .standardOutput, .file("-"): break
            case .file(let name): write(folder + name, by: "--output")
            case .remoteName:
                let name = RemoteName.inPath(part.url.typed(operand).path).map { String(rawBytes: $0) }
                write(name.map { folder + $0 }, by: "--remote-name")
            }
        }
        write(output.headFile, by: "--dump-header")
        write(output.etagFile, by: "--etag-save")
        write(part.state.cookieOutput, by: "--cookie-jar")
        write(part.resolving.cacheFile, by: "--dns-cache")
        write(part.global.errorFile, by: "--stderr")
        write(part.inspect.outputPath, by: "--output")
        write(part.load.logFile, by: "--log")
        write(part.verdict.pagePath, by: "--html")
        write(part.verdict.jsonPath, by: "--output")
    }

    private mutating func read(_ paths: [String?], by flag: String) {
        for case let path? in paths {
            if let identity = Self.identity(of: Input.path(for: path)) { inputs[identity, default: []].insert(flag) }
        }
    }

    private mutating func write(_ path: String?, by flag: String) {
        if let path, path != "-" { outputs.append((flag, path)) }
    }
}

extension DataArgument {
    fileprivate var path: String? {
        switch self {
        case .text: nil
        case .strippedFile(let path), .binaryFile(let path): path
        case .json(let value): value.fileName
        case .encoded(let value): value.cut(at: "=") == nil ? value.cut(at: "@")?.after : nil
        }
    }
}

extension HeaderSource {
    var path: String? { if case .file(let path) = self { path } else { nil } }
}
