import DirectHTTP

/// Where one response's body goes. A file is opened late, so that a request that gets no body makes none.
final class DownloadSink {
    /// Nil for standard output.
    private(set) var path: String?
    /// Set if the download is resumable.
    var resumption: Resumption?
    /// Whether opening the file keeps what it holds.
    private var appends = false
    private let flags: OutputArguments
    private let warn: (String) -> Void
    private let target: OutputArguments.Target
    private var isNamedByServer = false
    private var opened: Output?
    private var written = 0
    private var firstOffset = 0

    init(_ transfer: TransferSpecification, flags: OutputArguments, warn: @escaping (String) -> Void) throws(Failure) {
        self.flags = flags
        self.warn = warn
        target = transfer.target
        switch target {
        case .standardOutput, .file("-"): break
        case .file(let name): path = inFolder(name)
        case .remoteName: path = try file(named: RemoteName.inPath(transfer.url.path), isFinal: !flags.usesServersName)
        }
        guard let asked = flags.resumption else { return }
        let size = path.flatMap { try? FileStatus(of: $0).size } ?? 0
        var offset = size
        if case .at(let start) = asked {
            guard size == 0 || size == start || start == 0 else {
                throw Failure(exitCode: 33, "--continue-at is \(start), and the file has \(size) bytes. Use -C -.")
            }
            offset = start
        }
        var tail: [UInt8] = []
        if let path, size > 0, offset == size {
            let count = min(size, Resumption.overlapBytes)
            do { tail = try File(path, .readOnly).read(upTo: count, at: size - count) } catch {
                throw .cannotRead(path, because: "\(error)")
            }
        }
        (resumption, appends, firstOffset) = (Resumption(offset: offset, tail: tail), offset > 0, offset)
    }

    /// How much of a resumable download has been saved.
    var offset: Int { resumption?.offset ?? 0 }

    /// How much of that this run has added.
    var appendedBytes: Int { offset - firstOffset }

    /// `-J`. As in curl, the first name counts, even that of a redirect.
    func takeName(from head: ResponseHead) throws(Failure) {
        guard target == .remoteName, flags.usesServersName, opened == nil else { return }
        let stated = (head.redirects.map(\.head) + [head]).flatMap { $0.headerFields.rawValues("content-disposition") }
            .compactMap { RemoteName.inContentDisposition(Array($0)) }.first
        isNamedByServer = stated != nil || !head.redirects.isEmpty
        let path = try file(named: stated ?? RemoteName.inPath(head.url.path.utf8), isFinal: true)
        self.path = path
        guard !isNamedByServer || (try? FileStatus(of: path, followsLinks: false)) == nil else {
            throw .cannotWrite("\"\(path)\" exists, and -J replaces no file.")
        }
    }

    func output() throws(Failure) -> Output {
        if let opened { return opened }
        let output = try open()
        opened = output
        return output
    }

    func write(_ bytes: [UInt8]) throws(Failure) {
        let output = try output()
        guard target != .standardOutput || !output.isTerminal || written > 2000 || !bytes.contains(0) else {
            throw .cannotWrite("The body is binary and could upset the terminal. Use -o FILE, or -o - to insist.")
        }
        try output.write(bytes)
        written += bytes.count
    }

    /// Returns whether another try can follow: from `offset` if the download is resumable, and else from the start.
    func rewind() -> Bool {
        guard let resumption else { return opened?.rewind() ?? true }
        guard resumption.holdsDecodedBytes, offset > 0 else { return true }
        guard regularFile != nil else { return false }
        // The file is emptied when it is opened again.
        (opened, appends, firstOffset) = (nil, false, 0)
        self.resumption?.startOver()
        return true
    }

    func finish(modified: UnixTime?) throws(Failure) {
        try output().finish()
        guard let path = regularFile else { return }
        // A network file system may report a failed write only now.
        do throws(SystemError) { if isInPlace { try File(path, .writeOnly).sync() } } catch {
            throw .cannotWrite("Cannot write to \"\(path)\": \(error).")
        }
        guard flags.keepsServersTime, let modified else { return }
        do { try FileSystem.setModified(path, to: (modified, 0)) } catch {
            warn("Cannot set the time of \"\(path)\": \(error).")
        }
    }

    /// Only a file that was written in place has to be removed.
    func fail() {
        guard flags.removesOnError, isInPlace, opened != nil, let path = regularFile else { return }
        do { try FileSystem.remove(path) } catch { warn("Cannot remove \"\(path)\": \(error).") }
    }

    private var isInPlace: Bool { (resumption != nil || flags.writesInPlace) && !isNamedByServer }

    private var regularFile: String? {
        path.flatMap { (try? FileStatus(of: $0, followsLinks: false))?.isRegular == true ? $0 : nil }
    }

    private func open() throws(Failure) -> Output {
        guard let path else { return .standard }
        if flags.createsFolders { Output.makeFolders(for: path) }
        return isInPlace
            ? try .inPlace(path, appends: appends) : try .replacing(path, mustBeNew: isNamedByServer)
    }

    private func inFolder(_ name: String) -> String { flags.folder.map { "\($0)/\(name)" } ?? name }

    private func file(named bytes: [UInt8]?, isFinal: Bool) throws(Failure) -> String {
        let name = String(rawBytes: bytes ?? Array("curl_response".utf8))
        guard !isFinal || bytes?.first != UInt8(ascii: ".") else {
            throw .cannotWrite("-O makes no hidden file such as \"\(name)\". Name it with -o.")
        }
        return inFolder(name == "-" ? "./-" : name)
    }
}
