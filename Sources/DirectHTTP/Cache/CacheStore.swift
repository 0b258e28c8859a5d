/// All that is stored of a response but its body.
struct CacheRecord: Sendable {
    var response: StoredResponse
    /// The hash of all that a request must share with the one that fetched it. Credentials leave no other trace.
    var variant: String
    var trailers = HeaderFields()
}

struct CacheEntry: Sendable {
    var record: CacheRecord
    let length: Int
    /// Another user may have fetched such an entry.
    var isVersion1 = false
    let read: @Sendable (Range<Int>) async throws -> [UInt8]
}

/// Where responses are kept. A key is the hash of a URL, and has one entry for each variant.
protocol CacheStore: AnyObject, Sendable {
    var capacity: Int { get }

    /// The latest sound entry that matches, which counts as a use of it.
    func entry(for key: String, where matches: @escaping @Sendable (CacheRecord) -> Bool) async -> CacheEntry?
    /// Nil if nothing can be stored now.
    func makeWriter(for key: String) async -> (any CacheWriter)?
    func remove(_ key: String) async
    func removeAll() async
    /// Waits for evictions that go on in the background.
    func finishSweeping() async
}

/// An entry being written, by one task at a time. Unless it is committed, it leaves no trace.
protocol CacheWriter: AnyObject, Sendable {
    /// False if the entry cannot be stored after all.
    func append(_ bytes: [UInt8]) async -> Bool
    func commit(_ record: CacheRecord) async
}

extension CacheStore {
    static var maxVariants: Int { 16 }

    func finishSweeping() async {}

    var largestBody: Int { capacity / 4 }

    /// Which items, given from least to most recently used, must go. A store that is over its capacity is cut to nine
    /// tenths of it, so that the sorting is not repeated for every entry.
    func evictions<Item>(from items: [Item], size: (Item) -> Int) -> ArraySlice<Item> {
        var total = items.reduce(0) { $0 + size($1) }
        guard total > capacity else { return [] }
        return items.prefix { item in
            defer { total -= size(item) }
            return total > capacity - capacity / 10
        }
    }
}
