/// Fixed destinations for some hosts. They apply on every hop, change only where the client connects, and never fall
/// back to a resolver.
///
///     try configuration.routes.add(host: "api.example.com", addresses: [IPAddress("203.0.113.7")])
public struct RouteMap: Sendable {
    /// Where a URL's connection goes.
    public struct Destination: Sendable, Hashable {
        /// The host whose addresses are used, spelled as in `DirectURL.host`.
        public let host: String
        /// The port to connect to.
        public let port: UInt16
        /// Each address with the port to connect to. Nil if the map has none for the host.
        public let endpoints: [Endpoint]?
        /// The addresses of ``endpoints``, without their ports.
        public var addresses: [IPAddress]? { endpoints?.map(\.address) }
    }

    private struct Match: Hashable {
        let name: String?
        let port: UInt16?

        init(name: String?, port: UInt16?) {
            self.name = name
            self.port = port
        }

        init(host: String?, port: UInt16?) throws(DirectError) {
            self.init(name: try host.map(Host.init(name:))?.bareName, port: port)
        }

        /// The most specific first.
        static func all(for host: Host, port: UInt16) -> [Match] {
            [host.bareName, nil].flatMap { [Match(name: $0, port: port), Match(name: $0, port: nil)] }
        }
    }

    private var endpoints: [Match: [Endpoint]] = [:]
    private var diversions: [Match: (order: Int, host: Host?, port: UInt16?)] = [:]

    /// Makes an empty route map.
    public init() {}

    /// Connects to `addresses` for a host. A nil host or port matches any, and the most specific entry holds.
    public mutating func add(host: String?, port: UInt16? = nil, addresses: [IPAddress]) throws(DirectError) {
        try add(host: host, port: port, endpoints: addresses.map(Endpoint.init))
    }

    /// Sends a host to addresses that have ports of their own. A nil host or port matches any.
    public mutating func add(host: String?, port: UInt16? = nil, endpoints: [Endpoint]) throws(DirectError) {
        self.endpoints[try Match(host: host, port: port)] = endpoints
    }

    /// Connects to another host or port instead, like curl's `--connect-to`. The first diversion that matches holds,
    /// and the addresses are then found for the other host.
    public mutating func divert(
        host: String?, port: UInt16? = nil, toHost otherHost: String?, toPort otherPort: UInt16? = nil
    ) throws(DirectError) {
        let match = try Match(host: host, port: port)
        let diversion = (diversions.count, try otherHost.map(Host.init(name:)), otherPort)
        if diversions[match] == nil { diversions[match] = diversion }
    }

    /// Applies the diversions and then the addresses to a URL.
    public func destination(for url: DirectURL) -> Destination {
        let (host, port, endpoints) = destination(for: url.parsedHost, port: url.port)
        return Destination(host: host.text, port: port, endpoints: endpoints)
    }

    func destination(for host: Host, port: UInt16) -> (host: Host, port: UInt16, endpoints: [Endpoint]?) {
        let diversion = Match.all(for: host, port: port).compactMap { diversions[$0] }.min { $0.order < $1.order }
        let host = diversion?.host ?? host
        let port = diversion?.port ?? port
        return (host, port, endpoints(for: host, port: port))
    }

    package func endpoints(for host: Host, port: UInt16) -> [Endpoint]? {
        Match.all(for: host, port: port).lazy.compactMap { endpoints[$0] }.first?.map { $0.defaulting(toPort: port) }
    }
}
