/// The options in force for a hop: the request's, else the client's, else the default. Nothing is copied.
@dynamicMemberLookup struct Settings: Sendable {
    private let request: CopyOnWrite<RequestOptions>?
    private let client: CopyOnWrite<RequestOptions>

    init(request: CopyOnWrite<RequestOptions>? = nil, client: CopyOnWrite<RequestOptions>) {
        self.request = request
        self.client = client
    }

    func overridden(by request: CopyOnWrite<RequestOptions>?) -> Settings { Settings(request: request, client: client) }

    /// For the options that have no default.
    @inline(__always) subscript<Value>(dynamicMember option: KeyPath<RequestOptions, Value?>) -> Value? {
        chosen(option)
    }

    var reusesConnections: Bool { chosen(\.reusesConnections) ?? true }
    var connectTimeout: Interval { chosen(\.connectTimeout).map(Interval.init) ?? .seconds(10) }
    var silenceTimeout: Interval { chosen(\.silenceTimeout).map(Interval.init) ?? .seconds(60) }
    var totalTimeout: Interval { chosen(\.totalTimeout).map(Interval.init) ?? .forever }
    var attemptTimeout: Interval { chosen(\.attemptTimeout).map(Interval.init) ?? .forever }
    /// Each resolver has a timeout of its own, which suffices by default.
    var lookupTimeout: Interval { chosen(\.connectTimeout).map(Interval.init) ?? .forever }
    /// The most that one try can take.
    var timeForAttempt: Interval { min(totalTimeout, attemptTimeout) }
    var continueTimeout: Interval { chosen(\.continueTimeout).map(Interval.init) ?? .seconds(1) }
    var redirects: RedirectPolicy { chosen(\.redirects) ?? .follow() }
    var decodesContent: Bool { chosen(\.decodesContent) ?? true }
    var requiresCloseNotify: Bool { chosen(\.requiresCloseNotify) ?? true }
    var cacheMode: CacheMode { chosen(\.cacheMode) ?? .standard }
    var maxBodyBytes: Int { max(0, chosen(\.maxBodyBytes) ?? 64 << 20) }
    var maxContentCodings: Int { max(0, chosen(\.maxContentCodings) ?? 5) }
    var maxZstdWindowBytes: Int { chosen(\.maxZstdWindowBytes) ?? 8 << 20 }

    /// Without a cache, `.cacheOnly` fails.
    var usesCache: Bool { isSet(\.cache) || cacheMode == .cacheOnly }
    var usesProxies: Bool { isSet(\.proxies) }
    var hasOwnIdentity: Bool { isOwn(\.identity) }
    var hasOwnTrust: Bool { isOwn(\.trust) || isOwn(\.echAfterRedirect) }

    /// Whether a connection is opened as for any request to its host under `options`, which are the client's.
    func connectsAsUsual(under options: CopyOnWrite<RequestOptions>) -> Bool {
        guard client.storageID == options.storageID else { return false }
        guard request != nil else { return true }
        return
            !(hasOwnTrust || hasOwnIdentity || isOwn(\.serverName) || isOwn(\.verifiedName) || isOwn(\.protocols)
            || isOwn(\.sourceAddress) || isOwn(\.interface) || isOwn(\.maximumTLSVersion) || isOwn(\.upgrade)
            || isOwn(\.resumesSessions))
    }

    /// The options that say where to connect. They go together, so that any of a request's replaces all of the client's.
    var givenRoute: CopyOnWrite<RequestOptions>? {
        if isOwn(\.addresses) || isOwn(\.endpoints) || isOwn(\.unixSocketPath) { return request }
        return isSet(\.addresses) || isSet(\.endpoints) || isSet(\.unixSocketPath) ? client : nil
    }

    var exchangeOptions: ExchangeOptions {
        var options = ExchangeOptions()
        if let value = self.maxHeadBytes { options.limits.headBytes = value.clamped(to: 0...HeaderTable.maxTextSize) }
        if let value = self.maxHeaderFields { options.limits.headers = value }
        if let value = self.maxInterimResponses { options.limits.interimResponses = value }
        if let value = self.maxChunkLineBytes { options.limits.chunkLineBytes = value }
        options.connectTimeout = connectTimeout
        options.queueTimeout = self.queueTimeout.map(Interval.init)
        options.silenceTimeout = silenceTimeout
        options.continueTimeout = continueTimeout
        options.requiresCloseNotify = requiresCloseNotify
        options.decodesContent = decodesContent
        options.keepsChunkFraming = self.keepsChunkFraming ?? false
        return options
    }

    /// Throws if a name is not valid.
    func connection() throws(DirectError) -> ConnectionOptions {
        var connection = ConnectionOptions()
        try Self.apply(client, to: &connection)
        if let request { try Self.apply(request, to: &connection) }
        return connection
    }

    /// `connectsAsUsual` lists the same options.
    private static func apply(_ options: CopyOnWrite<RequestOptions>, to connection: inout ConnectionOptions)
        throws(DirectError)
    {
        if let value = options.serverName {
            connection.serverName = try value.name.map(Host.init(name:))
            connection.sendsServerName = value.name != nil
        }
        if let value = options.verifiedName { connection.verifiedName = try Host(name: value) }
        if let value = options.identity { connection.identity = value }
        if let value = options.protocols { connection.protocols = try value.checked() }
        if let value = options.sourceAddress { connection.sourceAddress = value }
        if let value = options.interface { connection.interface = value }
        if let value = options.maximumTLSVersion { connection.maximumTLSVersion = value }
        if options.upgrade != nil { connection.carriesWebSockets = true }
        if let value = options.resumesSessions { connection.resumesSessions = value }
    }

    @inline(__always) private func chosen<Value>(_ option: KeyPath<RequestOptions, Value?>) -> Value? {
        if let request, let value = request[dynamicMember: option] { return value }
        return client[dynamicMember: option]
    }

    // Comparing with nil would copy a value that is `Equatable`.

    @inline(__always) private func isOwn<Value>(_ option: KeyPath<RequestOptions, Value?>) -> Bool {
        if let request, case .some = request[dynamicMember: option] { true } else { false }
    }

    @inline(__always) private func isSet<Value>(_ option: KeyPath<RequestOptions, Value?>) -> Bool {
        if case .some = client[dynamicMember: option] { true } else { isOwn(option) }
    }
}
