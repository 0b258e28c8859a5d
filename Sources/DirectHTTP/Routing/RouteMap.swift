/// Fixed destinations for some hosts. They hold on every hop, change only where we connect, and never fall back to
/// a resolver.
///
///     try configuration.routes.add(host: "api.example.com", addresses: [IPAddress("203.0.113.7")])
public struct RouteMap: Sendable {
    /// Where a URL's connection goes.
    public struct Destination: Sendable, Hashable {
        /// The host whose addresses are used, spelled as in `DirectURL.host`.
        public let host: String
        /// The port to connect to.
        public let port: UInt16
        /// Nil if the map has none for the host.
        public let addresses: [IPAddress]?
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
    }

    private var addresses: [Match: [IPAddress]] = [:]
    private var diversions: [(match: Match, host: Host?, port: UInt16?)] = []

    /// No routes.
    public init() {}

    /// Connects to `addresses` for a host. A nil host or port matches any, and the most specific entry holds.
    public mutating func add(host: String?, port: UInt16? = nil, addresses: [IPAddress]) throws(DirectError) {
        self.addresses[try Match(host: host, port: port)] = addresses
    }

    /// Connects to another host or port instead, like curl's `--connect-to`. The first diversion that matches holds,
    /// and the addresses are then found for the other host.
    public mutating func divert(
        host: String?, port: UInt16? = nil, toHost otherHost: String?, toPort otherPort: UInt16? = nil
    ) throws(DirectError) {
        diversions.append((try Match(host: host, port: port), try otherHost.map(Host.init(name:)), otherPort))
    }

    /// Applies the diversions and then the addresses to a URL.
    public func destination(for url: DirectURL) -> Destination {
        let (host, port, addresses) = destination(for: url.parsedHost, port: url.port)
        return Destination(host: host.text, port: port, addresses: addresses)
    }

    func destination(for host: Host, port: UInt16) -> (host: Host, port: UInt16, addresses: [IPAddress]?) {
        let diversion = diversions.first {
            $0.match.name ?? host.bareName == host.bareName && $0.match.port ?? port == port
        }
        let host = diversion?.host ?? host
        let port = diversion?.port ?? port
        let found =
            addresses[Match(name: host.bareName, port: port)] ?? addresses[Match(name: host.bareName, port: nil)]
            ?? addresses[Match(name: nil, port: port)] ?? addresses[Match(name: nil, port: nil)]
        return (host, port, found)
    }
}
