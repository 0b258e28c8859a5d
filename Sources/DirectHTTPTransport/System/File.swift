import DirectHTTPCore
import Glibc

/// An open file. Its calls block, so they never run on a loop.
package final class File: Sendable {
    package let descriptor: Int32

    package init(reading path: String) throws(SystemError) {
        guard !path.utf8.contains(0) else { throw SystemError(EINVAL) }
        descriptor = try systemCall { open(path, O_RDONLY | O_CLOEXEC) }
        if try status.st_mode & S_IFMT == S_IFDIR { throw SystemError(EISDIR) }
    }

    deinit { close(descriptor) }

    package var status: stat {
        get throws(SystemError) {
            var status = stat()
            try systemCall { fstat(descriptor, &status) }
            return status
        }
    }

    /// Up to `count` bytes from `offset`, or from the file's own position. Empty at the end.
    package func read(upTo count: Int, at offset: Int? = nil) throws(SystemError) -> [UInt8] {
        var failure: SystemError?
        let bytes = [UInt8](unsafeUninitializedCapacity: count) { buffer, filled in
            let base = buffer.baseAddress
            do throws(SystemError) {
                filled = try systemCall {
                    offset.map { pread(descriptor, base, count, $0) } ?? Glibc.read(descriptor, base, count)
                }
            } catch { failure = error }
        }
        if let failure { throw failure }
        return bytes
    }

    /// The whole of a file. The limit keeps a device or a mistaken path from filling the memory.
    package static func contents(of path: String, limit: Int = 64 << 20) throws(SystemError) -> [UInt8] {
        let file = try File(reading: path)
        var contents: [UInt8] = []
        while case let piece = try file.read(upTo: 64 << 10), !piece.isEmpty {
            contents += piece
            guard contents.count <= limit else { throw SystemError(EFBIG) }
        }
        return contents
    }

    package static func names(inDirectory path: String) throws(SystemError) -> [String] {
        guard let directory = opendir(path) else { throw SystemError(errno) }
        defer { closedir(directory) }
        var names: [String] = []
        while let entry = readdir(directory) {
            let offset = MemoryLayout<dirent>.offset(of: \.d_name) ?? 0
            names.append(String(cString: (UnsafeRawPointer(entry) + offset).assumingMemoryBound(to: CChar.self)))
        }
        return names.filter { $0 != "." && $0 != ".." }.sorted()
    }
}
