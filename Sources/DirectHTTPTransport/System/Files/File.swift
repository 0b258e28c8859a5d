import CDirectSystem
import DirectHTTPCore

/// An open file. Its calls block, so they never run on a loop.
package final class File: Sendable {
    /// The flags of `open`.
    package struct Flags: OptionSet, Sendable {
        package static let readOnly = Flags(rawValue: O_RDONLY)
        package static let writeOnly = Flags(rawValue: O_WRONLY)
        package static let readWrite = Flags(rawValue: O_RDWR)
        package static let create = Flags(rawValue: O_CREAT)
        package static let createNew = Flags(rawValue: O_CREAT | O_EXCL)
        package static let append = Flags(rawValue: O_APPEND)
        package static let truncate = Flags(rawValue: O_TRUNC)
        package static let noFollow = Flags(rawValue: O_NOFOLLOW)

        package let rawValue: Int32

        package init(rawValue: Int32) { self.rawValue = rawValue }
    }

    package let descriptor: Int32
    private let permit = DescriptorBudget.shared.charge()

    package init(owning descriptor: Int32) { self.descriptor = descriptor }

    package convenience init(_ path: String, _ flags: Flags, mode: Int = 0) throws(SystemError) {
        guard !path.utf8.contains(0) else { throw SystemError(EINVAL) }
        let flags = flags.rawValue | O_CLOEXEC | O_NOCTTY
        self.init(owning: try systemCall { direct_open(path.systemPath, flags, mode_t(mode)) })
    }

    package convenience init(duplicating descriptor: Int32) throws(SystemError) {
        self.init(owning: try systemCall { direct_duplicate(descriptor) })
    }

    package convenience init(reading path: String) throws(SystemError) {
        // Opening standard input anew would rewind it, and fails for a socket.
        if path == "/dev/stdin" || path == "/dev/fd/0" {
            try self.init(duplicating: STDIN_FILENO)
        } else {
            try self.init(path, .readOnly)
        }
        if try status.isDirectory { throw SystemError(EISDIR) }
    }

    deinit { close(descriptor) }

    package var status: FileStatus {
        get throws(SystemError) { try FileStatus { fstat(descriptor, $0) } }
    }

    package var isTerminal: Bool { isatty(descriptor) == 1 }

    /// What is left of a regular file, by its offsets. Nil for any other kind.
    package var unreadRange: Range<Int>? {
        get throws(SystemError) {
            let status = try status
            guard status.isRegular else { return nil }
            let start = max(0, Int(lseek(descriptor, 0, SEEK_CUR)))
            return start..<max(start, status.size)
        }
    }

    /// Up to `count` bytes from `offset`, or from the file's own position. Empty at the end.
    package func read(upTo count: Int, at offset: Int? = nil) throws(SystemError) -> [UInt8] {
        var failure: SystemError?
        let bytes = [UInt8](unsafeUninitializedCapacity: count) { buffer, filled in
            let base = buffer.baseAddress
            do throws(SystemError) {
                filled = try waiting(for: POLLIN) {
                    offset.map { pread(descriptor, base, count, off_t($0)) }
                        ?? CDirectSystem.read(descriptor, base, count)
                }
            } catch { failure = error }
        }
        if let failure { throw failure }
        return bytes
    }

    package func write(_ bytes: [UInt8]) throws(SystemError) {
        var rest = bytes[...]
        while !rest.isEmpty {
            // Darwin refuses 2 GiB at once.
            let count = try waiting(for: POLLOUT) {
                rest.withUnsafeBytes { CDirectSystem.write(descriptor, $0.baseAddress, min($0.count, 1 << 30)) }
            }
            rest = rest.dropFirst(count)
        }
    }

    /// A network file system may report a failed write only when a descriptor is closed, so this closes a copy.
    package func flush() throws(SystemError) {
        guard close(try systemCall { direct_duplicate(descriptor) }) == 0 else { throw .last }
    }

    /// Does nothing on a file system that cannot sync.
    package func sync() throws(SystemError) {
        do { try systemCall { direct_sync(descriptor) } } catch { if !error.isUnsupported { throw error } }
    }

    /// Does nothing if another thread or process is known to hold the file's lock, which takes a file system with locks.
    package func ifLockIsFree(_ work: () -> Void) {
        guard flock(descriptor, LOCK_EX | LOCK_NB) == 0 || direct_errno() != EWOULDBLOCK else { return }
        work()
        flock(descriptor, LOCK_UN)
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
        guard let directory = opendir(path.systemPath) else { throw .last }
        defer { closedir(directory) }
        var names: [String] = []
        while true {
            direct_clear_errno()
            guard let entry = readdir(directory) else {
                guard direct_errno() == 0 else { throw .last }
                break
            }
            names.append(String(systemText: direct_entry_name(entry)))
        }
        return names.filter { $0 != "." && $0 != ".." }.sorted()
    }
}

extension String {
    /// An argument, a variable or a file's name, with every byte kept.
    package init(systemText text: UnsafePointer<CChar>) {
        self.init(rawBytes: UnsafeRawBufferPointer(start: text, count: strlen(text)))
    }

    /// The C string that such a name came from.
    package var systemPath: [CChar] { rawBytes.map(CChar.init(truncatingIfNeeded:)) + [0] }
}
