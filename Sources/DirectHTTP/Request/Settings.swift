/// `RequestOptions` with every value settled, checked and in the form that the engine uses.
struct Settings: Sendable {
    var addresses: [IPAddress]?
    var trust: TrustPolicy?
    var connection = ConnectionOptions()
    var addressFamily: IPAddress.Family?
    var reusesConnections = true
    var connectTimeout = Interval.seconds(10)
    var silenceTimeout = Interval.seconds(60)
    var totalTimeout = Interval.forever
    var continueTimeout = Interval.seconds(1)
    var redirects = RedirectPolicy.follow()
    var decodesContent = true
    var requiresCloseNotify = false
    var credentials: Credentials?
    var challengeHandler: AuthenticationChallenge.Handler?
    var cookieJar: CookieJar?
    var cache: ResponseCache?
    var cacheMode = CacheMode.standard
    var proxies: ProxyRules?
    var retries: RetryPolicy?
    var observers: [Observation.Observer] = []
    var limits = ResponseLimits()
    var maxBodyBytes = 64 << 20
    var maxContentCodings = 5
    var maxZstdWindowBytes = 8 << 20

    /// Whether any stage between redirects and the route has work to do.
    var usesStages: Bool {
        retries != nil || credentials != nil || challengeHandler != nil || cookieJar != nil || cache != nil
            || cacheMode == .cacheOnly
    }

    mutating func apply(_ options: RequestOptions) throws(DirectError) {
        if let value = options.addresses { addresses = value }
        if let value = options.trust { trust = value }
        if let value = options.addressFamily { addressFamily = value }
        if let value = options.reusesConnections { reusesConnections = value }
        if let value = options.connectTimeout { connectTimeout = Interval(value) }
        if let value = options.silenceTimeout { silenceTimeout = Interval(value) }
        if let value = options.totalTimeout { totalTimeout = Interval(value) }
        if let value = options.continueTimeout { continueTimeout = Interval(value) }
        if let value = options.redirects { redirects = value }
        if let value = options.decodesContent { decodesContent = value }
        if let value = options.requiresCloseNotify { requiresCloseNotify = value }
        applyStages(options)
        try applyConnection(options)
        applyLimits(options)
    }

    private mutating func applyConnection(_ options: RequestOptions) throws(DirectError) {
        if let value = options.serverName {
            if let name = value.name {
                connection.serverName = .named(try Host(name: name))
            } else {
                connection.serverName = .omitted
            }
        }
        if let value = options.verifiedName { connection.verifiedName = try Host(name: value) }
        if let value = options.identity { connection.identity = value }
        if let value = options.protocols { connection.protocols = value }
        if let value = options.sourceAddress { connection.sourceAddress = value }
        if let value = options.interface { connection.interface = value }
        if let value = options.resumesSessions { connection.resumesSessions = value }
    }

    private mutating func applyStages(_ options: RequestOptions) {
        if let value = options.credentials { credentials = value }
        if let value = options.challengeHandler { challengeHandler = value }
        if let value = options.cookieJar { cookieJar = value }
        if let value = options.cache { cache = value }
        if let value = options.cacheMode { cacheMode = value }
        if let value = options.proxies { proxies = value }
        if let value = options.retries { retries = value }
        if let value = options.observer { observers.append(value) }
    }

    private mutating func applyLimits(_ options: RequestOptions) {
        if let value = options.maxBodyBytes { maxBodyBytes = max(0, value) }
        if let value = options.maxHeadBytes { limits.headBytes = max(0, value) }
        if let value = options.maxHeaderFields { limits.fields = value }
        if let value = options.maxInterimResponses { limits.interimResponses = value }
        if let value = options.maxChunkLineBytes { limits.chunkLineBytes = value }
        if let value = options.maxContentCodings { maxContentCodings = max(0, value) }
        if let value = options.maxZstdWindowBytes { maxZstdWindowBytes = value }
    }
}
