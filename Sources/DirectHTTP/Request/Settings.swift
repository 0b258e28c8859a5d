/// The options in force for a hop: the request's, else the client's, else the default. Nothing is copied.
@dynamicMemberLookup struct Settings: Sendable {
    private let request: CopyOnWrite<RequestOptions>?
    private let client: CopyOnWrite<RequestOptions>
    /// Whether the hop is a WebSocket's handshake, which is neither cached nor decoded.
    let isWebSocket: Bool

    init(request: CopyOnWrite<RequestOptions>? = nil, client: CopyOnWrite<RequestOptions>, isWebSocket: Bool = false) {
        self.request = request
        self.client = client
        self.isWebSocket = isWebSocket
    }

    func overridden(by request: CopyOnWrite<RequestOptions>?) -> Settings {
        Settings(request: request, client: client, isWebSocket: isWebSocket)
    }

    /// For the options that have no default.
    @inline(__always) subscript<Value>(dynamicMember option: KeyPath<RequestOptions, Value?>) -> Value? {
        chosen(option)
    }

    var reusesConnections: Bool { chosen(\.reusesConnections) ?? true }
    var connectTimeout: Interval { chosen(\.connectTimeout).map(Interval.init) ?? .seconds(10) }
    var silenceTimeout: Interval { chosen(\.silenceTimeout).map(Interval.init) ?? .seconds(60) }
    var totalTimeout: Interval { chosen(\.totalTimeout).map(Interval.init) ?? .forever }
    var attemptTimeout: Interval { chosen(\.attemptTimeout).map(Interval.init) ?? .forever }
    var headTimeout: Interval { chosen(\.headTimeout).map(Interval.init) ?? .forever }
    /// Each resolver has a timeout of its own, which suffices by default.
    var lookupTimeout: Interval { chosen(\.connectTimeout).map(Interval.init) ?? .forever }
    var continueTimeout: Interval { chosen(\.continueTimeout).map(Interval.init) ?? .seconds(1) }
    var redirects: RedirectPolicy { chosen(\.redirects) ?? .follow() }
    var decodesContent: Bool { !isWebSocket && chosen(\.decodesContent) ?? true }
    var requiresCloseNotify: Bool { chosen(\.requiresCloseNotify) ?? true }
    var cacheMode: CacheMode { isWebSocket ? .bypass : chosen(\.cacheMode) ?? .standard }
    var maxBodyBytes: Int { max(0, chosen(\.maxBodyBytes) ?? 64 << 20) }
    var maxContentCodings: Int { max(0, chosen(\.maxContentCodings) ?? 5) }
    var maxZstdWindowBytes: Int { chosen(\.maxZstdWindowBytes) ?? 8 << 20 }

    /// Without a cache, `.cacheOnly` fails.
    var usesCache: Bool { self.cache != nil || cacheMode == .cacheOnly }
    var usesProxies: Bool { if case .some = self.proxies { true } else { false } }
    var hasCredentials: Bool { if case .some = self.credentials { true } else { false } }
    var hasOwnIdentity: Bool { request?.value.identity != nil }
    var hasOwnTrust: Bool { request.map(Self.hasTrust) ?? false }

    /// Whether a connection is opened as for any request to its host under `options`, which are the client's.
    func connectsAsUsual(under options: CopyOnWrite<RequestOptions>) -> Bool {
        client.storageID == options.storageID && !isWebSocket && request.map(Self.shapesConnection) != true
    }

    /// The options that say where to connect. They go together, so that any of a request's replaces all of the client's.
    var givenRoute: CopyOnWrite<RequestOptions>? {
        func isGiven(by options: CopyOnWrite<RequestOptions>) -> Bool {
            options.value.addresses != nil || options.value.endpoints != nil || options.value.unixSocketPath != nil
        }
        if let request, isGiven(by: request) { return request }
        return isGiven(by: client) ? client : nil
    }

    var unixSocket: String? { givenRoute?.value.unixSocketPath }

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
        connection.carriesWebSockets = isWebSocket
        try Self.apply(client, to: &connection)
        if let request { try Self.apply(request, to: &connection) }
        return connection
    }

    // These go member by member, since a method, or a key path to a member with an observer, would copy all the
    // options first. Comparing a policy with nil would copy that.

    private static func hasTrust(_ options: CopyOnWrite<RequestOptions>) -> Bool {
        if case .some = options.value.trust {
            true
        } else if case .some = options.value.echAfterRedirect {
            true
        } else {
            false
        }
    }

    /// It has to name all that `apply` reads.
    private static func shapesConnection(_ options: CopyOnWrite<RequestOptions>) -> Bool {
        hasTrust(options) || options.value.serverName != nil || options.value.verifiedName != nil
            || options.value.identity != nil || options.value.protocols != nil || options.value.sourceAddress != nil
            || options.value.interface != nil || options.value.maximumTLSVersion != nil
            || options.value.resumesSessions != nil
    }

    private static func apply(_ options: CopyOnWrite<RequestOptions>, to connection: inout ConnectionOptions)
        throws(DirectError)
    {
        if let value = options.value.serverName {
            connection.serverName = try value.name.map(Host.init(name:))
            connection.sendsServerName = value.name != nil
        }
        if let value = options.value.verifiedName { connection.verifiedName = try Host(name: value) }
        if let value = options.value.identity { connection.identity = value }
        if let value = options.value.protocols { connection.protocols = try value.checked() }
        if let value = options.value.sourceAddress { connection.sourceAddress = value }
        if let value = options.value.interface { connection.interface = value }
        if let value = options.value.maximumTLSVersion { connection.maximumTLSVersion = value }
        if let value = options.value.resumesSessions { connection.resumesSessions = value }
    }

    @inline(__always) private func chosen<Value>(_ option: KeyPath<RequestOptions, Value?>) -> Value? {
        if let request, let value = request[dynamicMember: option] { return value }
        return client[dynamicMember: option]
    }
}
