/// What a request asks of a connection to its origin. Requests that ask the same wait in one line, whatever their
/// timeouts.
package struct ConnectionRequest: Sendable, Hashable {
    package enum Freshness: Sendable, Comparable {
        case any
        /// A connection that has carried nothing before.
        case new
        /// A new connection that carries nothing else, then or later.
        case exclusive
    }

    /// The peers that it may travel to.
    package var peers: [Endpoint]
    package var freshness: Freshness
    package var hints: ConnectHints?

    package init(peers: [Endpoint], freshness: Freshness = .any) {
        self.peers = peers
        self.freshness = freshness
    }

    package var proxies: [Endpoint] { hints?.proxies ?? [] }
    package var lastResorts: Set<Route> { hints?.lastResorts ?? [] }

    var needsNewConnection: Bool { freshness != .any }

    /// The order of the peers does not matter: resolvers rotate their answers.
    package static func == (left: ConnectionRequest, right: ConnectionRequest) -> Bool {
        left.freshness == right.freshness && left.hints == right.hints
            && (left.peers == right.peers || (left.peersHash == right.peersHash && Set(left.peers) == Set(right.peers)))
    }

    package func hash(into hasher: inout Hasher) {
        hasher.combine(peersHash)
        hasher.combine(freshness)
    }

    private var peersHash: Int { peers.reduce(0) { $0 &+ $1.hashValue } }
}

/// How a new connection is to be opened, beyond what its origin says. A class, since most requests have none.
package final class ConnectHints: Sendable, Equatable {
    /// Where the proxy is, if the peers are reached through a tunnel.
    let proxies: [Endpoint]
    package let ech: ECHConfig?
    /// Whether an HTTPS record offers HTTP/3.
    let offersQUIC: Bool
    let avoidsQUIC: Bool
    /// The paths that have failed lately, which a race tries last and does not wait for. The plan comes back to them.
    let lastResorts: Set<Route>

    init(proxies: [Endpoint], ech: ECHConfig?, offersQUIC: Bool, avoidsQUIC: Bool, lastResorts: Set<Route>) {
        self.proxies = proxies
        self.ech = ech
        self.offersQUIC = offersQUIC
        self.avoidsQUIC = avoidsQUIC
        self.lastResorts = lastResorts
    }

    package static func == (left: ConnectHints, right: ConnectHints) -> Bool {
        left === right
            || (left.proxies == right.proxies && left.ech == right.ech && left.offersQUIC == right.offersQUIC
                && left.avoidsQUIC == right.avoidsQUIC && left.lastResorts == right.lastResorts)
    }
}
