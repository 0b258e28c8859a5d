/// A private HTTP cache (RFC 9111), keyed by URL and never by address.
///
///     configuration.options.cache = try .disk(directory: "cache")
///
/// Clients may share one. No failure of the cache fails a request, short of a stored file becoming unreadable while
/// it is being served.
public struct ResponseCache: Sendable {
    let store: any CacheStore
    package var clock: @Sendable () -> UnixTime = { unixTime() }

    /// A cache in memory of at most `capacity` bytes. A body over a quarter of the capacity is not stored.
    public static func memory(capacity: Int = 64 << 20) -> ResponseCache {
        ResponseCache(store: MemoryStore(capacity: max(0, capacity)))
    }

    /// A cache of about `capacity` bytes in a folder, which is created if it is missing. Processes of one user can
    /// share the folder. A body over a quarter of the capacity is not stored.
    public static func disk(directory: String, capacity: Int = 1 << 30) throws(DirectError) -> ResponseCache {
        ResponseCache(store: try DiskStore(folder: directory, capacity: max(0, capacity)))
    }

    /// Removes every stored response.
    public func removeAll() async { await store.removeAll() }
}
