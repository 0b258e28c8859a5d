extension DirectClient {
    /// All that is fixed when a client is made.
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
        /// Where the addresses of other names come from.
        public var resolving = ResolvingConfiguration()
        /// Which addresses the client may connect to. Nil allows every one.
        public var addressFilter: AddressFilter?
        /// Wrap every call, the first outermost.
        public var interceptors: [any Interceptor] = []
        /// Wrap every attempt, with its final headers: each hop, challenge, retry and hedge. They see only the first
        /// URL's origin, unless they say `seesEveryOrigin`.
        public var attemptInterceptors: [any Interceptor] = []
        /// How connections are opened, shared and closed.
        public var connections = ConnectionConfiguration()
        /// How many event loops there are. One drives about a core's worth of requests.
        public var loopCount = 1
        /// Sent unless a request has its own `User-Agent`. Nil sends none.
        public var userAgent: String? = "DirectHTTP/\(DirectClient.version)"
        /// Is told of trouble that fails no request, such as a damaged cache file. The default writes to standard error.
        public var warningHandler: @Sendable (String) -> Void = { message in
            StandardStream.error.print("DirectHTTP: \(message)\n")
        }

        package var clock = ClientClock.system

        /// The defaults.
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
