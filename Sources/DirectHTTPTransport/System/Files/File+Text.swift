import CDirectLinux
import DirectHTTPCore
import DirectHTTPFoundation

extension File {
    /// The contents of a text file as UTF-8 without a byte-order mark.
    package static func decodeText(_ contents: consuming [UInt8]) throws(DirectError) -> [UInt8] {
        // Foundation decodes only what has a path, and would read a pipe or a device without any limit.
        let copy: File
        do throws(SystemError) {
            copy = File(owning: try systemCall { direct_memory_file() })
            try copy.write(consume contents)
        } catch { throw error.explained(.fileFailed, "decode it") }
        defer { withExtendedLifetime(copy) {} }
        var encoding = String.Encoding.utf8
        do { return Array(try String(contentsOfFile: copy.procPath, usedEncoding: &encoding).utf8) } catch {
            guard (error as? CocoaError)?.code == .fileReadCorruptFile else {
                throw DirectError(.fileFailed, "it cannot be decoded", underlyingError: error)
            }
            throw DirectError(.fileFailed, "it is neither UTF-8 nor UTF-16 with a byte-order mark, so save it as UTF-8")
        }
    }
}
