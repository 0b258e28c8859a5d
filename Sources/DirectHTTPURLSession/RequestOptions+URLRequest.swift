extension RequestOptions {
    private static let foundationsRequestTimeout: TimeInterval = 60
    private static let foundationsResourceTimeout: TimeInterval = 7 * 24 * 3600
    /// A century is as good as for ever, and far larger numbers trap in `Duration`.
    private static let longestTimeout: TimeInterval = 100 * 365 * 24 * 3600
    /// The default policy is left out, so that the client's own mode holds.
    private static let cacheModes: [URLRequest.CachePolicy: CacheMode] = [
        .reloadIgnoringLocalCacheData: .reload, .reloadIgnoringLocalAndRemoteCacheData: .reload,
        .reloadRevalidatingCacheData: .revalidate, .returnCacheDataElseLoad: .preferCache,
        .returnCacheDataDontLoad: .cacheOnly,
    ]

    mutating func setCacheMode(of request: URLRequest) { cacheMode = Self.cacheModes[request.cachePolicy] }

    /// A timeout that is still at Foundation's default leaves the client's own in force.
    mutating func setTimeouts(of request: URLRequest, in configuration: URLSessionConfiguration?) {
        silenceTimeout =
            Self.duration(request.timeoutInterval, unless: Self.foundationsRequestTimeout)
            ?? Self.duration(configuration?.timeoutIntervalForRequest, unless: Self.foundationsRequestTimeout)
        connectTimeout = silenceTimeout
        totalTimeout = Self.duration(configuration?.timeoutIntervalForResource, unless: Self.foundationsResourceTimeout)
    }

    private static func duration(_ seconds: TimeInterval?, unless standard: TimeInterval) -> Duration? {
        guard let seconds, seconds > 0, seconds != standard else { return nil }
        return .seconds(min(seconds, longestTimeout))
    }
}
