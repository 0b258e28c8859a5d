import Glibc

/// A file that appears under its name only when it is whole. Until then it has a hidden one in the same folder, and
/// it is removed if it is dropped. Its calls block.
package final class PendingFile: Sendable {
    package let descriptor: Int32
    private let path: String
    private let temporaryPath: String

    package init(at path: String, permissions: mode_t = 0o600) throws(SystemError) {
        guard !path.utf8.contains(0) else { throw SystemError(EINVAL) }
        // Renaming over a link or a device would replace it, so a link is followed and a device is refused.
        let resolved = realpath(path, nil)
        defer { free(resolved) }
        self.path = resolved.map { String(cString: $0) } ?? path
        var status = stat()
        if stat(self.path, &status) == 0, status.st_mode & S_IFMT != S_IFREG {
            throw SystemError(status.st_mode & S_IFMT == S_IFDIR ? EISDIR : EINVAL)
        }
        let folder = self.path.lastIndex(of: "/").map { [path = self.path] in String(path[...$0]) } ?? ""
        let temporaryPath = "\(folder).\(String(UInt64.random(in: 0 ... .max), radix: 36)).partial"
        self.temporaryPath = temporaryPath
        descriptor = try systemCall { open(temporaryPath, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, permissions) }
    }

    deinit {
        close(descriptor)
        discard()
    }

    /// Without effect after `commit`.
    package func discard() { unlink(temporaryPath) }

    package func write(_ bytes: [UInt8]) throws(SystemError) {
        var rest = bytes[...]
        while !rest.isEmpty {
            rest = rest.dropFirst(
                try systemCall { rest.withUnsafeBytes { Glibc.write(descriptor, $0.baseAddress, $0.count) } })
        }
    }

    /// Without `isDurable`, a power cut may leave the name with part of the contents.
    package func commit(as otherPath: String? = nil, isDurable: Bool = true) throws(SystemError) {
        if isDurable { try systemCall { fsync(descriptor) } }
        try systemCall { rename(temporaryPath, otherPath ?? path) }
    }
}

extension File {
    /// Readers see the old contents or the new, never a mixture. Only the owner can read the file.
    package static func replace(_ path: String, with bytes: [UInt8]) throws(SystemError) {
        let file = try PendingFile(at: path)
        try file.write(bytes)
        try file.commit()
    }
}
