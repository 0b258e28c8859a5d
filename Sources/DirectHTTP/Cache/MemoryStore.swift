import Synchronization

final class MemoryStore: CacheStore {
    private struct Item {
        let record: CacheRecord
        let body: [UInt8]
        var lastUse = 0

        var size: Int {
            body.count + record.response.head.headers.table.footprint + record.trailers.table.footprint + 512
        }
    }

    private struct State {
        /// The variants of a key, oldest first.
        var items: [String: [Item]] = [:]
        var size = 0
        var uses = 0

        mutating func remove(from key: String, where isRemoved: (Item) -> Bool) {
            size -= items[key]?.filter(isRemoved).reduce(0) { $0 + $1.size } ?? 0
            items[key]?.removeAll(where: isRemoved)
            if items[key]?.isEmpty == true { items[key] = nil }
        }
    }

    private final class Writer: CacheWriter {
        private let store: MemoryStore
        private let key: String
        private let body = Mutex<[UInt8]>([])

        init(store: MemoryStore, key: String) {
            self.store = store
            self.key = key
        }

        func append(_ bytes: [UInt8]) async -> Bool {
            body.withLock { $0 += bytes }
            return true
        }

        /// The copy sheds the spare room that appending has left.
        func commit(_ record: CacheRecord) async {
            store.insert(Item(record: record, body: body.withLock { $0.withUnsafeBufferPointer(Array.init) }), for: key)
        }
    }

    let capacity: Int
    private let state = Mutex(State())

    init(capacity: Int) { self.capacity = capacity }

    func entry(for key: String, where matches: @escaping @Sendable (CacheRecord) -> Bool) async -> CacheEntry? {
        guard let item = state.withLock({ $0.items[key] })?.last(where: { matches($0.record) }) else { return nil }
        state.withLock { state in
            state.uses += 1
            if let index = state.items[key]?.firstIndex(where: { $0.record.variant == item.record.variant }) {
                state.items[key]?[index].lastUse = state.uses
            }
        }
        return CacheEntry(record: item.record, length: item.body.count) { Array(item.body[$0]) }
    }

    func makeWriter(for key: String) async -> (any CacheWriter)? { Writer(store: self, key: key) }

    func remove(_ key: String) async { state.withLock { $0.remove(from: key) { _ in true } } }

    func removeAll() async { state.withLock { $0 = State() } }

    private func insert(_ item: Item, for key: String) {
        state.withLock { state in
            state.remove(from: key) { $0.record.variant == item.record.variant }
            if let variants = state.items[key], variants.count >= Self.maxVariants {
                let oldest = variants.map(\.lastUse).min()
                state.remove(from: key) { $0.lastUse == oldest }
            }
            var item = item
            state.uses += 1
            item.lastUse = state.uses
            state.items[key, default: []].append(item)
            state.size += item.size

            guard state.size > capacity else { return }
            let all = state.items.flatMap { key, items in items.map { (key: key, size: $0.size, lastUse: $0.lastUse) } }
            for victim in evictions(from: all.sorted { $0.lastUse < $1.lastUse }, size: \.size) {
                state.remove(from: victim.key) { $0.lastUse == victim.lastUse }
            }
        }
    }
}
