import Glibc
import Synchronization

/// Entries as `direct-http-1/KEY/VARIANT`. There is no index and no lock: an entry is renamed into place whole and
/// never changed, and its modification time is its last use. So processes can share the folder and die at any point.
final class DiskStore: CacheStore {
    private final class Writer: CacheWriter {
        private let store: DiskStore
        private let key: String
        private let file: AtomicReplacementFile
        private let written = Mutex((count: 0, checksum: CRC32()))

        init(store: DiskStore, key: String) throws {
            self.store = store
            self.key = key
            file = try AtomicReplacementFile(at: store.root + "/entry", isSecret: true)
        }

        func append(_ bytes: [UInt8]) async -> Bool {
            written.withLock { written in
                written.count += bytes.count
                written.checksum.add(bytes)
            }
            return (try? await BlockingWork.run { [file] in try file.write(bytes) }) != nil
        }

        func commit(_ record: CacheRecord) async {
            let (count, checksum) = written.withLock { $0 }
            try? await BlockingWork.run { [self] in
                let ending = try EntryFile.ending(for: record, body: checksum)
                try file.write(ending)
                mkdir("\(store.root)/\(key)", 0o700)
                // The checksums catch what a power cut tears, so nothing waits for the disk.
                try file.commit(as: "\(store.root)/\(key)/\(record.variant)")
                store.markUsed("\(store.root)/\(key)/\(record.variant)")
                store.didWrite(count + ending.count, for: key)
            }
        }
    }

    private struct Item {
        let path: String
        let size: Int
        let lastUse: (Int, Int)
    }

    /// What a file and its folder take beyond their contents.
    private static let overhead = 8 << 10

    let capacity: Int
    private let root: String
    /// How much this process may write before it measures the folder again.
    private let allowance = Mutex(0)

    init(folder: String, capacity: Int) throws(DirectError) {
        func unusable(_ reason: String) -> DirectError {
            DirectError(.fileFailed, "the cache folder \"\(folder.printable)\" cannot be used: \(reason)")
        }
        guard !folder.isEmpty, !folder.utf8.contains(0) else { throw unusable("that is no path") }
        self.capacity = capacity
        root = folder + "/direct-http-1"
        for end in folder.indices.dropFirst().filter({ folder[$0] == "/" }) + [folder.endIndex] {
            mkdir(String(folder[..<end]), 0o700)
        }
        var status = stat()
        guard mkdir(root, 0o700) == 0 || errno == EEXIST, lstat(root, &status) == 0 else {
            throw unusable("\(SystemError(errno))")
        }
        guard status.st_mode & S_IFMT == S_IFDIR, status.st_uid == geteuid() else {
            throw unusable("it is not this user's own")
        }
        if status.st_mode & 0o077 != 0 { chmod(root, 0o700) }
    }

    func entry(for key: String, where matches: @escaping @Sendable (CacheRecord) -> Bool) async -> CacheEntry? {
        try? await BlockingWork.run { [self] in
            let candidates = items(in: "\(root)/\(key)").compactMap { item in
                (try? File(reading: item.path)).flatMap(EntryFile.init).map { (path: item.path, file: $0) }
            }
            let latest = candidates.filter { matches($0.file.record) }
                .max { $0.file.record.response.responseTime < $1.file.record.response.responseTime }
            guard let (path, file) = latest, file.isSound else { return nil }
            markUsed(path)
            return CacheEntry(record: file.record, length: file.bodyLength) { range in
                try await BlockingWork.run { try file.read(range) }
            }
        }
    }

    func makeWriter(for key: String) async -> (any CacheWriter)? {
        try? await BlockingWork.run { try Writer(store: self, key: key) }
    }

    /// In a task of its own, since an invalidation must be finished even if its request is then cancelled.
    func remove(_ key: String) async {
        await Task { try? await BlockingWork.run { [self] in remove(folder: "\(root)/\(key)") } }.value
    }

    func removeAll() async { try? await BlockingWork.run { [self] in remove(allItems) } }

    /// Measures the folder often enough that each process sharing it overshoots by a tenth at most.
    private func didWrite(_ size: Int, for key: String) {
        remove(items(in: "\(root)/\(key)").sorted { $0.lastUse > $1.lastUse }.dropFirst(Self.maxVariants))
        let isDue = allowance.withLock { allowance in
            allowance -= size + Self.overhead
            return allowance < 0
        }
        guard isDue else { return }
        let items = allItems.sorted { $0.lastUse < $1.lastUse }
        let evicted = evictions(from: items, size: \.size)
        remove(evicted)
        let left = items.dropFirst(evicted.count).reduce(0) { $0 + $1.size }
        allowance.withLock { $0 = min(capacity / 10, capacity - left) }
    }

    /// With the files that writers are filling, or left when they died.
    private var allItems: [Item] {
        items(in: root) + ((try? File.names(inDirectory: root)) ?? []).flatMap { items(in: "\(root)/\($0)") }
    }

    private func items(in folder: String) -> [Item] {
        ((try? File.names(inDirectory: folder)) ?? []).compactMap { name in
            var status = stat()
            guard lstat("\(folder)/\(name)", &status) == 0, status.st_mode & S_IFMT == S_IFREG else { return nil }
            return Item(
                path: "\(folder)/\(name)", size: Int(status.st_size) + Self.overhead,
                lastUse: (status.st_mtim.tv_sec, status.st_mtim.tv_nsec))
        }
    }

    /// Listing a folder takes a descriptor. Without one it is moved out of reach, and left for eviction to find.
    private func remove(folder: String) {
        let items = items(in: folder)
        guard items.isEmpty else { return remove(items) }
        if rmdir(folder) != 0, errno == ENOTEMPTY { rename(folder, "\(root)/.\(UInt64.random(in: 0 ... .max)).gone") }
    }

    private func remove(_ items: some Sequence<Item>) {
        for item in items {
            unlink(item.path)
            // Fails, as it should, unless that was the key's last variant.
            if let slash = item.path.lastIndex(of: "/"), item.path[..<slash] != root {
                rmdir(String(item.path[..<slash]))
            }
        }
    }

    /// The kernel's own "now" is too coarse to order uses that follow each other closely.
    private func markUsed(_ path: String) {
        var now = timespec()
        clock_gettime(CLOCK_REALTIME, &now)
        utimensat(AT_FDCWD, path, [now, now], 0)
    }
}
