extension DirectClient {
    /// The settings that a client is made with.
    ///
    ///     var configuration = DirectClient.Configuration()
    ///     configuration.options.totalTimeout = .seconds(30)
    ///     let client = DirectClient(configuration: configuration)
    public struct Configuration: Sendable {
        /// The options of every request that does not override them.
        public var options = RequestOptions()
        /// Which servers are trusted, by name.
        public var trust = TrustConfiguration()
        /// Fixed destinations for some names, consulted before any resolver.
        public var routes = RouteMap()
        /// The resolvers for names that have no given address, and their cache.
        public var resolving = ResolvingConfiguration()
        /// Which addresses the client may connect to. Nil allows every one.
        public var addressFilter: AddressFilter?
        /// The interceptors that wrap every call. The first is the outermost.
        public var interceptors: [any Interceptor] = []
        /// The interceptors that wrap every hop, challenge, retry and hedge, and see its final headers. They see only
        /// the first URL's origin, unless ``Interceptor/seesEveryOrigin`` is true.
        public var attemptInterceptors: [any Interceptor] = []
        /// How connections are opened, shared and closed.
        public var connections = ConnectionConfiguration()
        /// The number of event loops, each of which can keep about one core busy. The client makes no more loops than
        /// ``ConnectionConfiguration/maxPerOrigin`` allows connections. Default: 1.
        public var loopCount = 1
        /// The `User-Agent` of requests that set none. Nil sends no such header. Default: `DirectHTTP/` and the
        /// version.
        public var userAgent: String? = "DirectHTTP/\(DirectClient.version)"
        /// Receives problems that fail no request, such as a damaged cache file. Default: writes to standard error.
        public var warningHandler: @Sendable (String) -> Void = { message in
            StandardStream.error.print("DirectHTTP: \(message)\n")
        }

        package var clock = ClientClock.system

        /// Makes the default configuration.
        public init() {}

        func check() throws(DirectError) {
            let counts = [
                "loopCount": loopCount, "connections.maxPerOrigin": connections.connectionLimit,
                "connections.maxHTTP2Streams": connections.maxHTTP2Streams,
            ]
            for (name, count) in counts where count < 1 {
                throw DirectError(.invalidConfiguration, "\(name) is \(count) and must be at least 1")
            }
        }
    }

    /// The version of this library.
    public static let version = "0.3.0"
}
