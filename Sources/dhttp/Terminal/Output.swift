import DirectHTTP
import Glibc

/// Somewhere to write, unbuffered.
final class Output: Sendable {
    static let standard = Output(File(owning: STDOUT_FILENO), name: "standard output")
    static let error = Output(File(owning: STDERR_FILENO), name: "standard error")

    let isTerminal: Bool
    private let file: File
    private let name: String
    private let replacement: AtomicReplacementFile?

    private init(_ file: File, name: String, replacement: AtomicReplacementFile? = nil) {
        self.file = file
        self.name = name
        self.replacement = replacement
        isTerminal = isatty(file.descriptor) == 1
    }

    /// What the file holds stays until `finish`. `-` is standard output.
    static func replacing(_ path: String, isSecret: Bool = false) throws(Failure) -> Output {
        guard path != "-" else { return standard }
        do {
            let replacement = try AtomicReplacementFile(at: path, isSecret: isSecret)
            return Output(replacement.file, name: "\"\(path)\"", replacement: replacement)
        } catch { throw .cannotWrite("Cannot create \"\(path)\": \(error).") }
    }

    /// A new one is for its owner alone.
    static func secretLog(_ path: String) throws(Failure) -> Output {
        do {
            return Output(try File(path, flags: O_WRONLY | O_CREAT | O_APPEND, mode: 0o600), name: "\"\(path)\"")
        } catch {
            throw .cannotWrite("Cannot create \"\(path)\": \(error).")
        }
    }

    /// Discards what has been written, if nobody can have seen it.
    func rewind() -> Bool { replacement?.rewind() ?? false }

    func finish() throws(Failure) {
        guard let replacement else { return }
        do { try Signals.postponed { try replacement.commit() } } catch {
            throw .cannotWrite("Cannot replace \(name): \(error).")
        }
    }

    func write(_ text: String) throws(Failure) { try write(Array(text.utf8)) }

    func write(_ bytes: [UInt8]) throws(Failure) {
        do { try file.write(bytes) } catch { throw .cannotWrite("Cannot write to \(name): \(error).") }
    }
}
