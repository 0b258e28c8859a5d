import DirectHTTP

/// Somewhere to write, unbuffered.
final class Output: Sendable {
    static let standard = Output(File(owning: StandardStream.output.rawValue), name: "standard output")
    static let error = Output(File(owning: StandardStream.error.rawValue), name: "standard error")

    let isTerminal: Bool
    private let file: File
    private let name: String
    private let replacement: AtomicReplacementFile?
    /// Set if no file may be replaced.
    private let newPath: String?

    private init(_ file: File, name: String, replacement: AtomicReplacementFile? = nil, newPath: String? = nil) {
        self.newPath = newPath
        self.file = file
        self.name = name
        self.replacement = replacement
        isTerminal = file.isTerminal
    }

    /// What the file holds stays until `finish`. `-` is standard output.
    static func replacing(_ path: String, isSecret: Bool = false, mustBeNew: Bool = false) throws(Failure) -> Output {
        guard path != "-" else { return standard }
        do {
            let replacement = try AtomicReplacementFile(at: path, isSecret: isSecret)
            return Output(
                replacement.file, name: "\"\(path)\"", replacement: replacement, newPath: mustBeNew ? path : nil)
        } catch { throw .cannotWrite("Cannot create \"\(path)\": \(error).") }
    }

    /// What is written is in the file at once.
    static func inPlace(_ path: String, appends: Bool, mode: Int = 0o666) throws(Failure) -> Output {
        do {
            return Output(
                try File(path, [.writeOnly, .create, appends ? .append : .truncate], mode: mode),
                name: "\"\(path)\"")
        } catch {
            throw .cannotWrite("Cannot create \"\(path)\": \(error).")
        }
    }

    /// `--stderr`. It has to come before any message.
    static func redirectErrors(to path: String) throws(Failure) {
        let output = path == "-" ? standard : try inPlace(path, appends: false)
        defer { withExtendedLifetime(output) {} }
        do { try StandardStream.error.redirect(to: output.file) } catch {
            throw .cannotWrite("Cannot send messages to \(output.name): \(error).")
        }
    }

    static func makeFolders(for path: String) { FileSystem.makeFolders(for: path, mode: 0o750) }

    /// Discards what has been written, if nobody can have seen it.
    func rewind() -> Bool { replacement?.rewind() ?? false }

    func finish() throws(Failure) {
        guard let replacement else { return }
        do {
            try Signals.postponed {
                if let newPath { try replacement.commit(asNew: newPath) } else { try replacement.commit() }
            }
        } catch {
            throw .cannotWrite("Cannot replace \(name): \(error).")
        }
    }

    func write(_ text: String) throws(Failure) { try write(Array(text.utf8)) }

    func write(_ bytes: [UInt8]) throws(Failure) {
        do { try file.write(bytes) } catch { throw .cannotWrite("Cannot write to \(name): \(error).") }
    }
}
