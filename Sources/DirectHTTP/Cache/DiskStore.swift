import Synchronization

/// Entries as `direct-http-1/KEY/VARIANT`. There is no index: an entry is renamed into place whole and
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
            return (try? await BlockingWork.files.run { [file] in try file.write(bytes) }) != nil
        }

        func commit(_ record: CacheRecord) async {
            let (count, checksum) = written.withLock { $0 }
            try? await BlockingWork.files.run { [self] in
                let ending = try EntryFile.ending(for: record, body: checksum)
                try file.write(ending)
                try FileSystem.makeFolder("\(store.root)/\(key)", mode: 0o700)
                let path = "\(store.root)/\(key)/\(record.variant)"
                let replaced = store.item(at: path)
                // The checksums catch what a power cut tears, so nothing waits for the disk.
                try file.commit(as: path)
                store.markUsed(path)
                store.didWrite(count + ending.count + DiskStore.overhead - (replaced?.size ?? 0), for: key)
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
    private let usage: DiskUsage
    private let sweeps = BackgroundTasks()

    init(folder: String, capacity: Int) throws(DirectError) {
        func unusable(_ reason: String) -> DirectError {
            DirectError(.fileFailed, "the cache folder \"\(folder.printable)\" cannot be used: \(reason)")
        }
        guard !folder.isEmpty, !folder.utf8.contains(0) else { throw unusable("that is no path") }
        self.capacity = capacity
        root = folder + "/direct-http-1"
        usage = DiskUsage(in: root)
        FileSystem.makeFolders(for: root, mode: 0o700)
        let status: FileStatus
        do {
            try FileSystem.makeFolder(root, mode: 0o700)
            status = try FileStatus(of: root, followsLinks: false)
        } catch { throw unusable("\(error)") }
        guard status.isDirectory, status.isOwnedByThisUser else { throw unusable("it is not this user's own") }
        if status.mode & 0o077 != 0 { try? FileSystem.setMode(root, to: 0o700) }
    }

    func entry(for key: String, where matches: @escaping @Sendable (CacheRecord) -> Bool) async -> CacheEntry? {
        let permit = try? await DescriptorBudget.shared.permit(for: .shortLived, until: .now + .seconds(1))
        guard let permit else { return nil }
        return try? await BlockingWork.files.run { [self] in
            defer { permit.release() }
            let candidates = try items(in: "\(root)/\(key)").compactMap { item in
                (try? File(reading: item.path)).flatMap(EntryFile.init).map { (path: item.path, file: $0) }
            }
            let latest = candidates.filter { matches($0.file.record) }
                .max { $0.file.record.response.responseTime < $1.file.record.response.responseTime }
            guard let (path, file) = latest, file.isSound else { return nil }
            markUsed(path)
            return CacheEntry(record: file.record, length: file.bodyLength) { range in
                try await BlockingWork.files.run { try file.read(range) }
            }
        }
    }

    func makeWriter(for key: String) async -> (any CacheWriter)? {
        guard let permit = DescriptorBudget.shared.take(.file) else { return nil }
        return try? await BlockingWork.files.run {
            defer { permit.release() }
            return try Writer(store: self, key: key)
        }
    }

    /// In a task of its own, since an invalidation must be finished even if its request is then cancelled.
    func remove(_ key: String) async {
        await Task { try? await BlockingWork.files.run { [self] in remove(folder: "\(root)/\(key)") } }.value
    }

    func removeAll() async { try? await BlockingWork.files.run { [self] in remove(try allItems()) } }

    func finishSweeping() async { await sweeps.finish() }

    private func didWrite(_ growth: Int, for key: String) {
        let variants = (try? items(in: "\(root)/\(key)")) ?? []
        remove(variants.sorted { $0.lastUse > $1.lastUse }.dropFirst(Self.maxVariants))
        guard usage.add(growth) ?? .max > capacity else { return }
        // A folder's own size tells roughly how many names it has. No request waits for a long sweep.
        guard let status = try? FileStatus(of: root), status.size > 32 << 10 else { return sweep() }
        sweeps.start("sweep") { try? await BlockingWork.files.run { self.sweep() } }
    }

    /// It frees a tenth of the capacity, so its cost for each byte stored does not grow with the cache.
    private func sweep() {
        usage.remeasure {
            guard let items = try? allItems().sorted(by: { $0.lastUse < $1.lastUse }) else { return nil }
            let evicted = evictions(from: items, size: \.size)
            unlinkFiles(evicted)
            return items.dropFirst(evicted.count).reduce(0) { $0 + $1.size }
        }
    }

    /// With the files that writers are filling, or left when they died.
    private func allItems() throws -> [Item] {
        try items(in: root) + File.names(inDirectory: root).flatMap { try items(in: "\(root)/\($0)") }
    }

    /// Throws if this machine is out of descriptors, since no items would then be a wrong answer.
    private func items(in folder: String) throws -> [Item] {
        do {
            return try File.names(inDirectory: folder).compactMap {
                $0 == DiskUsage.fileName ? nil : item(at: "\(folder)/\($0)")
            }
        } catch {
            guard !error.isOutOfDescriptors else { throw error }
            return []
        }
    }

    private func item(at path: String) -> Item? {
        guard let status = try? FileStatus(of: path, followsLinks: false), status.isRegular else { return nil }
        return Item(path: path, size: status.size + Self.overhead, lastUse: status.modified)
    }

    /// Listing a folder takes a descriptor. Without one it is moved out of reach, and left for eviction to find.
    private func remove(folder: String) {
        let items = (try? items(in: folder)) ?? []
        guard items.isEmpty else { return remove(items) }
        do { try FileSystem.removeFolder(folder) } catch {
            if error.isNotEmpty { try? FileSystem.move(folder, to: "\(root)/.\(UInt64.random(in: 0 ... .max)).gone") }
        }
    }

    private func remove(_ items: some Collection<Item>) {
        unlinkFiles(items)
        if !items.isEmpty { usage.add(-items.reduce(0) { $0 + $1.size }) }
    }

    private func unlinkFiles(_ items: some Sequence<Item>) {
        for item in items {
            try? FileSystem.remove(item.path)
            // Fails, as it should, unless that was the key's last variant.
            if let slash = item.path.lastIndex(of: "/"), item.path[..<slash] != root {
                try? FileSystem.removeFolder(String(item.path[..<slash]))
            }
        }
    }

    /// The kernel's own "now" is too coarse to order uses that follow each other closely.
    private func markUsed(_ path: String) { try? FileSystem.setModified(path, to: preciseUnixTime()) }
}
