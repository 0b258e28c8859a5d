/// The options in force for a hop: the request's, else the client's, else the default. Nothing is copied.
@dynamicMemberLookup struct Settings: Sendable {
    private let request: CopyOnWrite<RequestOptions>
    private let client: CopyOnWrite<RequestOptions>

    init(request: CopyOnWrite<RequestOptions> = RequestOptions.inheriting, client: CopyOnWrite<RequestOptions>) {
        self.request = request
        self.client = client
    }

    /// For the options that have no default.
    @inline(__always) subscript<Value>(dynamicMember option: KeyPath<RequestOptions, Value?>) -> Value? {
        chosen(option)
    }

    var reusesConnections: Bool { chosen(\.reusesConnections) ?? true }
    var connectTimeout: Interval { chosen(\.connectTimeout).map(Interval.init) ?? .seconds(10) }
    var silenceTimeout: Interval { chosen(\.silenceTimeout).map(Interval.init) ?? .seconds(60) }
    var totalTimeout: Interval { chosen(\.totalTimeout).map(Interval.init) ?? .forever }
    var continueTimeout: Interval { chosen(\.continueTimeout).map(Interval.init) ?? .seconds(1) }
    var redirects: RedirectPolicy { chosen(\.redirects) ?? .follow() }
    var decodesContent: Bool { chosen(\.decodesContent) ?? true }
    var requiresCloseNotify: Bool { chosen(\.requiresCloseNotify) ?? true }
    var cacheMode: CacheMode { chosen(\.cacheMode) ?? .standard }
    var maxBodyBytes: Int { max(0, chosen(\.maxBodyBytes) ?? 64 << 20) }
    var maxContentCodings: Int { max(0, chosen(\.maxContentCodings) ?? 5) }
    var maxZstdWindowBytes: Int { chosen(\.maxZstdWindowBytes) ?? 8 << 20 }

    /// Both observers are told, so neither overrides the other.
    func makeObservation() -> Observation? {
        guard chosen(\.observer) != nil else { return nil }
        return Observation([client.value.observer, request.value.observer].compactMap { $0 })
    }

    /// Whether any stage between redirects and the route has work to do.
    var usesStages: Bool {
        self.retries != nil || self.credentials != nil || self.challengeHandler != nil || self.cookieJar != nil
            || self.cache != nil || chosen(\.cacheMode) != nil
    }

    var limits: ResponseLimits {
        var limits = ResponseLimits()
        if let value = self.maxHeadBytes { limits.headBytes = max(0, value) }
        if let value = self.maxHeaderFields { limits.headers = value }
        if let value = self.maxInterimResponses { limits.interimResponses = value }
        if let value = self.maxChunkLineBytes { limits.chunkLineBytes = value }
        return limits
    }

    /// Throws if a name is not valid.
    func connection() throws(DirectError) -> ConnectionOptions {
        var connection = ConnectionOptions()
        if let value = self.serverName {
            if let name = value.name {
                connection.serverName = .named(try Host(name: name))
            } else {
                connection.serverName = .omitted
            }
        }
        if let value = self.verifiedName { connection.verifiedName = .named(try Host(name: value)) }
        if let value = self.identity { connection.identity = value }
        if let value = self.protocols { connection.protocols = value }
        if let value = self.sourceAddress { connection.sourceAddress = value }
        if let value = self.interface { connection.interface = value }
        if let value = self.resumesSessions { connection.resumesSessions = value }
        return connection
    }

    @inline(__always) private func chosen<Value>(_ option: KeyPath<RequestOptions, Value?>) -> Value? {
        request.value[keyPath: option] ?? client.value[keyPath: option]
    }
}
