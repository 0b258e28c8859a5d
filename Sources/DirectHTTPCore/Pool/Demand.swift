/// What a request asks of a connection to its origin.
package struct Demand: Sendable, Equatable {
    package enum Freshness: Sendable, Comparable {
        case any
        /// A connection that has carried nothing before.
        case new
        /// A new connection that carries nothing else, then or later.
        case exclusive
    }

    /// The peers that it may travel to.
    package var addresses: [IPAddress]
    /// Where the proxy is, if the peers are reached through a tunnel. Any that answers will do.
    package var proxyAddresses: [IPAddress] = []
    package var connectTimeout: Interval
    package var freshness: Freshness

    package init(addresses: [IPAddress], connectTimeout: Interval, freshness: Freshness = .any) {
        self.addresses = addresses
        self.connectTimeout = connectTimeout
        self.freshness = freshness
    }

    var needsNewConnection: Bool { freshness != .any }

    /// The order of the addresses does not matter: resolvers rotate their answers.
    package static func == (left: Demand, right: Demand) -> Bool {
        left.connectTimeout == right.connectTimeout && left.freshness == right.freshness
            && (left.addresses == right.addresses || Set(left.addresses) == Set(right.addresses))
    }
}
