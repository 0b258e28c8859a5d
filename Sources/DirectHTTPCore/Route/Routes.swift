/// One step of a `RoutePlan`: the routes that an exchange may take, and for how long it may try to connect.
package struct Routes: Sendable {
    package struct Wait: Sendable {
        /// Whether a later step would need time too.
        var sharesTime = false
        /// Shorter where other addresses are at hand.
        var longest = Interval.forever

        /// A silent address must not use up the time that the next ones would need.
        package func timeLimit(given timeLeft: Interval) -> Interval {
            min(longest, sharesTime ? timeLeft.half : .forever)
        }
    }

    package var request: ConnectionRequest
    /// Whether the peers are a proxy's, which is told the server's name.
    package internal(set) var namesServer = false
    /// How many addresses their source has. With several, it pays to count the failures of requests.
    package internal(set) var peerCount = 1
    /// Whether the peers are those of an HTTPS record, and the name's own addresses are still to come.
    package internal(set) var isAlternative = false
    /// Whether one of the peers is still to be chosen with `pick`.
    package internal(set) var isBalanced = false
    package internal(set) var report: RouteReport?
    /// Until when another attempt under the same conditions may begin with this step, if nothing new is learnt.
    package internal(set) var validUntil: Instant
    package internal(set) var wait = Wait()

    package init(_ request: ConnectionRequest, validUntil: Instant = .zero) {
        self.request = request
        self.validUntil = validUntil
    }

    /// Leaves the one peer whose turn it is.
    package mutating func pick(in health: inout RouteHealth, of origin: OriginID, by order: AddressOrder, now: Instant)
    {
        request.peers = [health.pick(from: request.peers, of: origin, by: order, now: now)]
        isBalanced = false
    }
}

/// Which addresses a request may connect to, wherever they come from.
package struct AddressRule: Sendable {
    private let family: IPAddress.Family?
    private let filter: (@Sendable (IPAddress) -> Bool)?

    package init(family: IPAddress.Family? = nil, filter: (@Sendable (IPAddress) -> Bool)? = nil) {
        self.family = family
        self.filter = filter
    }

    package func allows(_ peer: Endpoint) -> Bool {
        (peer.address.family == family ?? peer.address.family || peer.socketPath != nil)
            && filter?(peer.address) != false
    }

    /// The error for peers of which none is allowed.
    package func refusal(of peers: [Endpoint]) -> DirectError {
        let refused = peers.map(\.address).filter { $0.family == family ?? $0.family }.unique
        guard !refused.isEmpty else {
            let kind = family.map { $0 == .ipv4 ? "IPv4 " : "IPv6 " } ?? ""
            return DirectError(.nameNotResolved, "there is no \(kind)address to connect to", phase: .resolve)
        }
        let list = refused.prefix(8).map(\.description).joined(separator: ", ")
        return DirectError(.addressRefused, "the address filter refuses \(list)", phase: .resolve)
    }
}
