/// How many cookies a jar keeps. A full jar evicts expired cookies first, and then the least recently used.
public struct CookieLimits: Sendable {
    /// The longest name and value together. A larger cookie is ignored. Default: 4,096.
    public var maxCookieBytes = 4096
    /// The most cookies for one domain. Default: 180.
    public var maxPerDomain = 180
    /// The most cookies in all. Default: 3,000.
    public var maxCount = 3000

    /// Makes a value with the default settings.
    public init() {}
}
