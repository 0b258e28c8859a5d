import DirectHTTPCore

/// The peer that a balanced request was given. The request counts towards its load for as long as this lives.
package final class PeerLease: Sendable {
    package let peer: Endpoint
    private let route: RouteKey
    private let shared: Transport.Shared

    init(peer: Endpoint, route: RouteKey, shared: Transport.Shared) {
        self.peer = peer
        self.route = route
        self.shared = shared
    }

    deinit { shared.health.withLock { $0.requestEnded(route, at: peer) } }
}
