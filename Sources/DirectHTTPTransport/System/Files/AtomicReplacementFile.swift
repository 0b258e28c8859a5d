import CDirectSystem
import DirectHTTPCore

/// New contents for a path. They gather in a file without a name, so however the process ends before `commit`, the
/// old contents stay and nothing is left behind. A descriptor, a device or a pipe is simply written to.
///
/// Its calls block.
package final class AtomicReplacementFile: Sendable {
    private static let maxLinks = 40

    package let file: File
    /// With symbolic links followed. Nil for what is written to directly.
    private let target: String?
    private let isSecret: Bool
    /// The path by which `file` can be given a name in the target's folder. Without one, it is copied there.
    private let linkSource: String?
    private let hasForbiddenSIGPIPE: Bool

    /// A new secret file is for its owner alone. So is an old one that all could read, which is the umask's doing
    /// and nobody's choice.
    package init(at path: String, isSecret: Bool = false) throws(SystemError) {
        guard !path.utf8.contains(0) else { throw SystemError(EINVAL) }
        guard !path.isEmpty else { throw SystemError(ENOENT) }
        self.isSecret = isSecret
        // The kernel follows the links first, and refuses those that it protects against.
        let old = try Self.status(of: path)
        let resolved = try Self.followLinks(from: path)
        if let stream = try Self.stream(at: resolved, status: old) {
            hasForbiddenSIGPIPE = direct_forbid_sigpipe(stream.descriptor)
            file = stream
            target = nil
            linkSource = nil
            return
        }
        if old != nil { try systemCall { faccessat(AT_FDCWD, resolved.systemPath, W_OK, AT_EACCESS) } }
        target = resolved
        hasForbiddenSIGPIPE = false
        let folder = Self.folder(of: resolved)
        #if os(Linux)
            let nameless = File.Flags(rawValue: direct_O_TMPFILE | O_RDWR)
            if !Platform.isPortable, let file = try? File(folder, nameless, mode: isSecret ? 0o600 : 0o666) {
                self.file = file
                let path = "/proc/self/fd/\(file.descriptor)"
                linkSource = FileSystem.exists(path) ? path : nil
                return
            }
        #endif
        linkSource = nil
        do { file = try Self.unlinkedFile(in: folder) } catch {
            // A file can be writable in a folder that is not.
            guard old != nil, [EACCES, EPERM, EROFS].contains(error.number) else { throw error }
            file = try Self.unlinkedFile(in: (environment("TMPDIR") ?? "/tmp") + "/")
        }
    }

    deinit { if hasForbiddenSIGPIPE { direct_allow_sigpipe(file.descriptor) } }

    package func write(_ bytes: [UInt8]) throws(SystemError) { try file.write(bytes) }

    /// Discards what has been written, if that is possible.
    @Sendable package func rewind() -> Bool {
        target != nil && ftruncate(file.descriptor, 0) == 0 && lseek(file.descriptor, 0, SEEK_SET) == 0
    }

    /// Syncs the new contents and puts them in place, with the old file's mode, owner, attributes and other names.
    package func commit() throws(SystemError) {
        guard let target else { return }
        guard let old = try Self.status(of: target) else {
            return try install(as: target) { file throws(SystemError) in try file.sync() }
        }
        let mode = old.mode & (isSecret && old.mode & 0o004 != 0 ? 0o700 : 0o777)
        guard old.linkCount == 1 else { return try overwrite(target, status: old, mode: mode) }
        do {
            try install(as: target) { file throws(SystemError) in
                try file.copyAttributes(from: target, status: old, mode: mode)
                try file.sync()
            }
        } catch {
            // The owner or an attribute cannot be given, or the file is mounted on its own.
            guard error.isUnsupported || [EPERM, EACCES, EROFS, EBUSY, EXDEV].contains(error.number) else {
                throw error
            }
            try overwrite(target, status: old, mode: mode)
        }
    }

    /// Fails with `EEXIST` if anything has the name, even a dangling link.
    package func commit(asNew path: String) throws(SystemError) {
        try install(as: path, mayReplace: false) { file throws(SystemError) in try file.sync() }
    }

    /// For a cache, which learns the name last. Nothing is kept of a file that has it, and nothing waits for the disk.
    package func commit(as path: String) throws(SystemError) { try install(as: path) { _ in } }

    private func install(as path: String, mayReplace: Bool = true, prepare: (File) throws(SystemError) -> Void)
        throws(SystemError)
    {
        // A link cannot replace a name, so the new file has a hidden one for a moment.
        let hidden = Self.hiddenName(in: Self.folder(of: target ?? path))
        defer { unlink(hidden.systemPath) }
        func link(as name: String) -> Bool {
            linkSource.map { linkat(AT_FDCWD, $0, AT_FDCWD, name.systemPath, AT_SYMLINK_FOLLOW) } == 0
        }
        if linkSource != nil { try prepare(file) }
        if link(as: path) { return }
        if !link(as: hidden) {
            let isPrivate = isSecret || FileSystem.exists(path)
            let copy = try File(hidden, [.writeOnly, .createNew], mode: isPrivate ? 0o600 : 0o666)
            try copyContents(to: copy)
            try prepare(copy)
        }
        // Claiming the name with an empty file works where there are no hard links.
        if !mayReplace { _ = try File(path, [.writeOnly, .createNew], mode: 0o600) }
        do { try FileSystem.move(hidden, to: path) } catch {
            if !mayReplace { unlink(path.systemPath) }
            throw error
        }
    }

    /// The only way to keep hard links or another user's ownership. A full disk shows before any byte is changed,
    /// unless the file system copies on write.
    private func overwrite(_ path: String, status: FileStatus, mode: Int) throws(SystemError) {
        let old = try File(path, [.writeOnly, .noFollow])
        let size = off_t(try file.status.size)
        try file.sync()
        do { if size > 0 { try systemCall { direct_reserve(old.descriptor, size) } } } catch {
            if !error.isUnsupported { throw error }
        }
        do { if mode != status.mode { try systemCall { fchmod(old.descriptor, mode_t(mode)) } } } catch {
            // A file system without modes has one owner for all files. Any other owner would keep our secret readable.
            if mode != status.mode & 0o777, try status.owner != file.status.owner { throw error }
        }
        try copyContents(to: old)
        try systemCall { ftruncate(old.descriptor, size) }
        try old.sync()
    }

    private func copyContents(to other: File) throws(SystemError) {
        var offset = 0
        while case let piece = try file.read(upTo: 1 << 20, at: offset), !piece.isEmpty {
            try other.write(piece)
            offset += piece.count
        }
    }

    // MARK: Paths

    /// Nil if the path is, or would be, a regular file.
    private static func stream(at path: String, status: FileStatus?) throws(SystemError) -> File? {
        if let link = descriptorLink(at: path) {
            // Opening the link anew would lose the descriptor's position, and fails for a socket.
            return link.isOurs ? try File(duplicating: link.number) : try File(path, [.writeOnly, .append])
        }
        guard let status, !status.isRegular else { return nil }
        return try File(path, .writeOnly)
    }

    /// `/dev/stdout` leads to `/dev/fd/1`, and on Linux on to `/proc/PID/fd/1`.
    private static func descriptorLink(at path: String) -> (number: Int32, isOurs: Bool)? {
        let folder = folder(of: path)
        guard let number = path.utf8.split(separator: 0x2F).last?.decimalValue.flatMap(Int32.init(exactly:)),
            let real = realPath(folder), real == "/dev/fd" || (real.hasPrefix("/proc/") && real.hasSuffix("/fd"))
        else { return nil }
        return (number, real == "/dev/fd" || real == realPath("/proc/self/fd"))
    }

    /// Unlike `realpath`, it follows a link to a file that does not exist yet, and stops at a descriptor.
    private static func followLinks(from start: String) throws(SystemError) -> String {
        var path = start
        var buffer = [UInt8](repeating: 0, count: Int(PATH_MAX))
        for _ in 0...maxLinks {
            let length = readlink(path.systemPath, &buffer, Int(PATH_MAX))
            guard length > 0, descriptorLink(at: path) == nil else { return path }
            path = ("/" ~= buffer[0] ? "" : folder(of: path)) + String(rawBytes: buffer.prefix(length))
        }
        throw SystemError(ELOOP)
    }

    private static func realPath(_ path: String) -> String? {
        guard let real = realpath(path.systemPath, nil) else { return nil }
        defer { free(real) }
        return String(systemText: real)
    }

    private static func status(of path: String) throws(SystemError) -> FileStatus? {
        do { return try FileStatus(of: path) } catch {
            guard error.isMissing else { throw error }
            return nil
        }
    }

    /// With its closing slash.
    private static func folder(of path: String) -> String {
        path.utf8.lastIndex(of: 0x2F).map { String(decoding: path.utf8[...$0], as: UTF8.self) } ?? "./"
    }

    private static func hiddenName(in folder: String) -> String {
        "\(folder).\(String(UInt64.random(in: 0 ... .max), radix: 36)).partial"
    }

    /// For Darwin, and for file systems without `O_TMPFILE`, such as NFS.
    private static func unlinkedFile(in folder: String) throws(SystemError) -> File {
        let name = hiddenName(in: folder)
        let file = try File(name, [.readWrite, .createNew], mode: 0o600)
        unlink(name.systemPath)
        return file
    }
}

extension File {
    /// Replaces a file that may hold secrets.
    package static func replace(_ path: String, with bytes: [UInt8]) throws(SystemError) {
        let file = try AtomicReplacementFile(at: path, isSecret: true)
        try file.write(bytes)
        try file.commit()
    }
}
