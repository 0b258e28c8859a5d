/// How a request uses the cache. Each mode names its counterpart in `URLRequest.CachePolicy`.
public struct CacheMode: Sendable, Hashable {
    private enum Kind { case standard, revalidate, reload, preferCache, cacheOnly, bypass }

    private let kind: Kind

    /// Follow HTTP's caching rules (`useProtocolCachePolicy`).
    public static let standard = CacheMode(kind: .standard)
    /// Ask the server whether a stored response still holds, however fresh it is (`reloadRevalidatingCacheData`).
    public static let revalidate = CacheMode(kind: .revalidate)
    /// Fetch anew and store the result (`reloadIgnoringLocalCacheData`).
    public static let reload = CacheMode(kind: .reload)
    /// Use a stored response however old it is, and fetch only if there is none (`returnCacheDataElseLoad`).
    public static let preferCache = CacheMode(kind: .preferCache)
    /// Use a stored response however old it is, and fail if there is none (`returnCacheDataDontLoad`).
    public static let cacheOnly = CacheMode(kind: .cacheOnly)
    /// Neither use nor store a response. An unsafe method still invalidates.
    public static let bypass = CacheMode(kind: .bypass)
}

/// What part the cache had in a response.
public struct CacheStatus: Sendable, Hashable, CustomStringConvertible {
    private enum Kind { case miss, hit, revalidated, stale }

    private let kind: Kind

    /// The name of the status, such as `hit`.
    public var description: String { "\(kind)" }

    /// The response came from the server.
    public static let miss = CacheStatus(kind: .miss)
    /// A fresh response came from the cache, and nothing was sent.
    public static let hit = CacheStatus(kind: .hit)
    /// The server confirmed the stored response with a 304.
    public static let revalidated = CacheStatus(kind: .revalidated)
    /// A response past its lifetime came from the cache, as it or the request allowed.
    public static let stale = CacheStatus(kind: .stale)
}
