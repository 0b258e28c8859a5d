/// Which origins have offered HTTP/3 by `Alt-Svc`, and at which addresses QUIC has lost to TCP.
package struct QUICDirectory: Sendable {
    private static let failureLifetime = Interval.seconds(300)

    private var offers = BoundedMap<RouteKey, Instant>(capacity: 1024)
    private var failures = BoundedMap<Endpoint, Instant>(capacity: 1024)

    package init() {}

    package func isOffered(by origin: RouteKey, now: Instant) -> Bool { now < offers[origin] ?? .zero }
    package func hasFailed(at peer: Endpoint, now: Instant) -> Bool { now < failures[peer] ?? .zero }

    /// Nil withdraws an offer. Returns whether there is one now and was none before.
    package mutating func record(_ lifetime: Interval?, by origin: RouteKey, now: Instant) -> Bool {
        let wasOffered = isOffered(by: origin, now: now)
        offers[origin] = lifetime.map { now + $0 }
        return !wasOffered && isOffered(by: origin, now: now)
    }

    package mutating func failed(at peer: Endpoint, now: Instant) { failures[peer] = now + Self.failureLifetime }
}
