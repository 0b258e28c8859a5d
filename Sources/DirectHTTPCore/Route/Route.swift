/// One way to open a connection to an origin.
package struct Route: Sendable, Hashable {
    /// The server. Where a proxy is left to find the server, the proxy.
    package let peer: Endpoint
    /// The proxy that is asked for a tunnel to `peer`.
    package let proxy: Endpoint?
    package var isQUIC = false
    package var ech = ECHOffer.none
    /// Whether HTTP/2 is left out of the handshake, because the origin has refused it.
    package var isHTTP1Only = false

    package init(to peer: Endpoint, through proxy: Endpoint? = nil) {
        self.peer = peer
        self.proxy = proxy
    }

    /// Where the socket goes.
    package var firstHop: Endpoint { proxy ?? peer }

    /// Plain TCP along the same addresses, which is what health is kept by.
    package var path: Route { Route(to: peer, through: proxy) }

    /// Every pair, the first peer's first. Without proxies, each peer is reached directly.
    package static func paths(to peers: [Endpoint], through proxies: [Endpoint]) -> [Route] {
        proxies.isEmpty
            ? peers.map { Route(to: $0) } : peers.flatMap { peer in proxies.map { Route(to: peer, through: $0) } }
    }
}

/// A route that gave no connection.
package struct RouteFailure: Sendable {
    package enum Cause: Sendable, Equatable {
        /// More time would not have helped.
        case refused
        case silent(for: Interval)
        /// The proxy works, and its rules allow no tunnel to this address.
        case addressNotAllowed
        /// This machine has run out of something, which says nothing about the route.
        case local

        package var isSilence: Bool { if case .silent = self { true } else { false } }
    }

    package let route: Route
    package let cause: Cause
    package var error: DirectError

    package init(_ route: Route, _ cause: Cause, _ error: DirectError) {
        self.route = route
        self.cause = cause
        self.error = error
    }

    package var attempt: DirectError.Attempt { DirectError.Attempt(route, error: error) }
}

/// Stands for an origin together with all that decides whether an address serves it: the trust policy, the proxy and
/// the options of its connections. A failure counts only for requests with the same one.
package struct OriginID: Sendable, Hashable {
    /// Such as `https://api.example.com:443`.
    package let name: String
    /// 64 bits and seeded at random, so nobody can arrange a collision. Keeping the options themselves would keep a
    /// replaced trust policy in memory.
    package let digest: Int

    package init(_ name: String, options: (inout Hasher) -> Void = { _ in }) {
        var hasher = Hasher()
        hasher.combine(name)
        options(&hasher)
        self.name = name
        digest = hasher.finalize()
    }

    package static func == (left: OriginID, right: OriginID) -> Bool { left.digest == right.digest }

    package func hash(into hasher: inout Hasher) { hasher.combine(digest) }
}

/// A route to the server that a request did not take, or kept for last.
public struct SkippedRoute: Sendable, Hashable, CustomStringConvertible {
    /// The address and port.
    public let endpoint: Endpoint
    /// Whether only QUIC to that address was skipped.
    public let isQUIC: Bool
    /// Why the route was skipped.
    public let reason: String

    /// The route and the reason, on one line.
    public var description: String { "\(endpoint)\(isQUIC ? " over QUIC" : ""): \(reason)" }
}

/// How the addresses of an exchange were chosen. A class, so that every request to a destination can share one.
package final class RouteReport: Sendable {
    package let resolver: String?
    package let resolverFailures: [DirectError.ResolverFailure]
    package let skipped: [SkippedRoute]

    init(resolver: String?, resolverFailures: [DirectError.ResolverFailure], skipped: [SkippedRoute]) {
        self.resolver = resolver
        self.resolverFailures = resolverFailures
        self.skipped = skipped
    }
}
