/// How long a client keeps resolvers' answers.
public struct AnswerCacheConfiguration: Sendable {
    /// An answer with a shorter lifetime is kept this long all the same.
    public var minLifetime = Duration.seconds(1)
    /// No answer is fresh for longer.
    public var maxLifetime = Duration.seconds(3600)
    /// The longest that "no addresses" is believed.
    public var maxNegativeLifetime = Duration.seconds(30)
    /// How long after it expires an answer is still used at once, while a new one is fetched.
    public var staleWhileRefreshing = Duration.seconds(60)
    /// How long after it expires an answer is still used if no resolver has anything better, by requests
    /// whose server is verified.
    public var staleIfFailing = Duration.seconds(86_400)
    /// The most answers kept. Those used longest ago go first.
    public var capacity = 4096
    /// Where answers are saved for the next run, if anywhere.
    public var file: String?

    /// The defaults.
    public init() {}
}
