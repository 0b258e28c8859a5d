/// How long a client keeps resolvers' answers.
public struct AnswerCacheConfiguration: Sendable {
    /// The shortest time that an answer is kept, whatever its TTL. Default: 1 second.
    public var minLifetime = Duration.seconds(1)
    /// The longest time that an answer is fresh, whatever its TTL. Default: 1 hour.
    public var maxLifetime = Duration.seconds(3600)
    /// The longest time that an answer without addresses is kept. Default: 30 seconds.
    public var maxNegativeLifetime = Duration.seconds(30)
    /// How long an expired answer is still used without waiting, while a lookup refreshes it. Default: 60 seconds.
    public var staleWhileRefreshing = Duration.seconds(60)
    /// How long an expired answer is still used when no resolver has a better answer. Only requests that verify their
    /// server use it. Default: 1 day.
    public var staleIfFailing = Duration.seconds(86_400)
    /// The most answers that are kept, each with up to 64 addresses. The least recently used are evicted. Default:
    /// 4,096.
    public var capacity = 4096
    /// The file in which answers are saved for the next run. Default: none.
    public var file: String?

    /// Makes a value with the default settings.
    public init() {}
}
