/// What a request asks of a connection to its origin. Requests with equal demands wait in one line, whatever their
/// timeouts.
package struct Demand: Sendable, Hashable {
    package enum Freshness: Sendable, Comparable {
        case any
        /// A connection that has carried nothing before.
        case new
        /// A new connection that carries nothing else, then or later.
        case exclusive
    }

    /// The peers that it may travel to.
    package var peers: [Endpoint]
    /// Where the proxy is, if the peers are reached through a tunnel. Any that answers will do.
    package var proxies: [Endpoint] = []
    package var freshness: Freshness
    /// What an HTTPS record says of the peers.
    package var service: ServiceHints?

    package init(peers: [Endpoint], freshness: Freshness = .any, service: ServiceHints? = nil) {
        self.service = service
        self.peers = peers
        self.freshness = freshness
    }

    var needsNewConnection: Bool { freshness != .any }

    /// The order of the peers does not matter: resolvers rotate their answers.
    package static func == (left: Demand, right: Demand) -> Bool {
        left.freshness == right.freshness && left.service == right.service
            && (left.peers == right.peers || (left.peersHash == right.peersHash && Set(left.peers) == Set(right.peers)))
    }

    package func hash(into hasher: inout Hasher) {
        hasher.combine(peersHash)
        hasher.combine(freshness)
    }

    private var peersHash: Int { peers.reduce(0) { $0 &+ $1.hashValue } }
}

/// How a new connection is to be opened, beyond what its origin says. A class, to keep every request's demand small.
package final class ServiceHints: Sendable, Equatable {
    package let ech: ECHConfig?
    package let offersQUIC: Bool

    package init(ech: ECHConfig?, offersQUIC: Bool = false) {
        self.ech = ech
        self.offersQUIC = offersQUIC
    }

    package static func == (left: ServiceHints, right: ServiceHints) -> Bool {
        left === right || (left.ech == right.ech && left.offersQUIC == right.offersQUIC)
    }
}
