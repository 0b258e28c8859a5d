/// How many cookies a jar keeps. Over a count, the expired go first and then those used longest ago.
public struct CookieLimits: Sendable {
    /// The longest name and value together. A larger cookie is ignored.
    public var maxCookieBytes = 4096
    /// The most cookies for one domain.
    public var maxPerDomain = 180
    /// The most cookies in all.
    public var maxCount = 3000

    /// The defaults.
    public init() {}
}
