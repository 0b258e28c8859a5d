import DirectHTTPCore
import Glibc

/// An open file. Its calls block, so they never run on a loop.
package final class File: Sendable {
    package let descriptor: Int32
    private let permit = DescriptorBudget.shared.charge()

    package init(owning descriptor: Int32) { self.descriptor = descriptor }

    package convenience init(_ path: String, flags: Int32, mode: mode_t = 0) throws(SystemError) {
        guard !path.utf8.contains(0) else { throw SystemError(EINVAL) }
        self.init(owning: try systemCall { open(path.systemPath, flags | O_CLOEXEC | O_NOCTTY, mode) })
    }

    package convenience init(duplicating descriptor: Int32) throws(SystemError) {
        self.init(owning: try systemCall { fcntl(descriptor, F_DUPFD_CLOEXEC, 0) })
    }

    package convenience init(reading path: String) throws(SystemError) {
        // Opening standard input anew would rewind it, and fails for a socket.
        if path == "/dev/stdin" || path == "/dev/fd/0" {
            try self.init(duplicating: STDIN_FILENO)
        } else {
            try self.init(path, flags: O_RDONLY)
        }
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

    /// What is left of a regular file, by its offsets. Nil for any other kind.
    package var unreadRange: Range<Int>? {
        get throws(SystemError) {
            let status = try status
            guard status.st_mode & S_IFMT == S_IFREG else { return nil }
            let start = max(0, lseek(descriptor, 0, SEEK_CUR))
            return start..<max(start, status.st_size)
        }
    }

    /// A path to this very file, even if it has no name.
    package var procPath: String { "/proc/self/fd/\(descriptor)" }

    /// Up to `count` bytes from `offset`, or from the file's own position. Empty at the end.
    package func read(upTo count: Int, at offset: Int? = nil) throws(SystemError) -> [UInt8] {
        var failure: SystemError?
        let bytes = [UInt8](unsafeUninitializedCapacity: count) { buffer, filled in
            let base = buffer.baseAddress
            do throws(SystemError) {
                filled = try waiting(for: POLLIN) {
                    offset.map { pread(descriptor, base, count, $0) } ?? Glibc.read(descriptor, base, count)
                }
            } catch { failure = error }
        }
        if let failure { throw failure }
        return bytes
    }

    package func write(_ bytes: [UInt8]) throws(SystemError) {
        var rest = bytes[...]
        while !rest.isEmpty {
            let count = try waiting(for: POLLOUT) {
                rest.withUnsafeBytes { Glibc.write(descriptor, $0.baseAddress, $0.count) }
            }
            rest = rest.dropFirst(count)
        }
    }

    /// Does nothing on a file system that cannot sync.
    package func sync() throws(SystemError) {
        do { try systemCall { fsync(descriptor) } } catch { if !error.isUnsupported { throw error } }
    }

    /// Whoever shares a descriptor may have made it non-blocking.
    private func waiting(for event: Int32, _ call: () -> Int) throws(SystemError) -> Int {
        while true {
            if let count = try nonBlockingCall(call) { return count }
            var request = pollfd(fd: descriptor, events: Int16(event), revents: 0)
            try systemCall { poll(&request, 1, -1) }
        }
    }

    /// The rest of the file. The limit keeps a device or a mistaken path from filling the memory, and a regular
    /// file that is over it is not read at all.
    package func contents(limit: Int) throws(SystemError) -> [UInt8] {
        let size = try unreadRange?.count ?? 0
        guard size <= limit else { throw SystemError(exceeding: limit) }
        var contents: [UInt8] = []
        contents.reserveCapacity(size)
        while case let piece = try read(upTo: 64 << 10), !piece.isEmpty {
            guard piece.count <= limit - contents.count else { throw SystemError(exceeding: limit) }
            contents.makeRoom(for: piece.count, within: limit)
            contents += piece
        }
        return contents
    }

    package static func contents(of path: String, limit: Int = 64 << 20) throws(SystemError) -> [UInt8] {
        try File(reading: path).contents(limit: limit)
    }

    package static func names(inDirectory path: String) throws(SystemError) -> [String] {
        guard let directory = opendir(path.systemPath) else { throw SystemError(errno) }
        defer { closedir(directory) }
        var names: [String] = []
        while true {
            errno = 0
            guard let entry = readdir(directory) else {
                guard errno == 0 else { throw SystemError(errno) }
                break
            }
            let offset = MemoryLayout<dirent>.offset(of: \.d_name) ?? 0
            names.append(String(systemText: (UnsafeRawPointer(entry) + offset).assumingMemoryBound(to: CChar.self)))
        }
        return names.filter { $0 != "." && $0 != ".." }.sorted()
    }
}

extension SystemError {
    /// The ways in which FAT, FUSE and network mounts say that they lack a call.
    var isUnsupported: Bool { [ENOSYS, ENOTSUP, EINVAL].contains(number) }
}

extension String {
    /// An argument, a variable or a file's name, with every byte kept.
    package init(systemText text: UnsafePointer<CChar>) {
        self.init(rawBytes: UnsafeRawBufferPointer(start: text, count: strlen(text)))
    }

    /// The C string that such a name came from.
    package var systemPath: [CChar] { rawBytes.map(CChar.init(truncatingIfNeeded:)) + [0] }
}
