/// How often in a row a peer has failed on one route, and until when it is avoided for that.
package struct PeerFailures: Sendable {
    package let route: RouteKey
    package let peer: Endpoint
    package let count: Int
    package let restsUntil: Instant
}
