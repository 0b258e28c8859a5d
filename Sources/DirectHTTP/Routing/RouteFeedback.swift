import Synchronization

/// Tells the `RouteHealth` how one exchange went. Most exchanges need none: their name has one address, and no QUIC.
///
/// Where the body's end matters too, it stands in for the exchange as that body.
final class RouteFeedback: Sendable {
    /// Weak, so that a response that is kept does not keep a dropped client's connections open.
    private weak let transport: Transport?
    private let clock: ClientClock
    private let exchange: Exchange
    private let hasOtherPeers: Bool
    /// The peer towards whose load the exchange counts.
    private let loaded: Endpoint?
    /// From then on a timeout in the body says nothing of the peer, since the caller has set the pace.
    private let callersDeadline: Instant
    /// What is still to be reported when the body is closed.
    private let answer = Mutex<ExchangeEnd?>(nil)

    init(
        on exchange: Exchange, hasOtherPeers: Bool, loading loaded: Endpoint?, callersDeadline: Instant,
        in engine: Engine
    ) {
        transport = engine.transport
        clock = engine.clock
        self.exchange = exchange
        self.hasOtherPeers = hasOtherPeers
        self.loaded = loaded
        self.callersDeadline = callersDeadline
    }

    private var origin: Origin { exchange.origin }

    /// Returns the body.
    func received(_ head: IncomingHead) -> any BodySource {
        guard let connection = exchange.summary.metrics.connection else { return exchange }
        let end = ExchangeEnd(.answered(status: head.status.code), on: connection, to: origin)
        if connection.noteResponse(), head.status.code != 421, origin.mayUseQUIC {
            readAltSvc(in: head, from: end.peer)
        }
        guard end.isTrouble || !(hasOtherPeers || end.isQUIC) else {
            answer.withLock { $0 = end }
            return self
        }
        report(end)
        return exchange
    }

    /// With nil, it only takes the exchange off its peer's load.
    func report(_ end: ExchangeEnd?) {
        guard let transport else { return }
        if let loaded { transport.health.update { health, _ in health.requestEnded(at: loaded, of: origin.id) } }
        if let end { transport.record(end, to: origin, hasOtherPeers: hasOtherPeers) }
    }

    /// Connections over TCP make way when HTTP/3 is first offered.
    private func readAltSvc(in head: IncomingHead, from peer: Endpoint) {
        guard let transport, peer.socketPath == nil, let value = head.headers["alt-svc"] else { return }
        // The lifetime runs from when the response was made, which a cache may have kept since (RFC 7838, section 3.1).
        let age = Interval.seconds(head.headers["age"]?.utf8.decimalValue ?? 0)
        let lifetime = AltSvc(parsing: value).http3Lifetime(at: origin.host, ports: [origin.port, peer.port]).map {
            $0 - age
        }
        if transport.health.update({ $0.quicOffered(for: lifetime, on: Route(to: peer), by: origin.id, now: $1) }) {
            transport.retireConnections(to: peer, of: origin, overQUIC: false)
        }
    }
}

extension RouteFeedback: BodySource {
    var summary: BodySummary { exchange.summary }

    func next() async throws -> [UInt8]? { try await exchange.next() }

    func collect(upTo limit: Int, progress: ((Int) -> Void)?) async throws -> [UInt8] {
        try await exchange.collect(upTo: limit, progress: progress)
    }

    func takeIfWhole(upTo limit: Int) -> [UInt8]? { exchange.takeIfWhole(upTo: limit) }

    func close() {
        if let answer = answer.withLock({ $0.take() }) {
            let isBroken = exchange.failure?.error.isFaultOfRoute(isPastCallersDeadline: clock.now >= callersDeadline)
            report(
                isBroken == true
                    ? ExchangeEnd(.brokenBody, at: answer.peer, isQUIC: answer.isQUIC, isFirst: false) : answer)
        }
        exchange.close()
    }
}

extension Transport {
    func record(_ end: ExchangeEnd, to origin: Origin, hasOtherPeers: Bool) {
        guard end.isTrouble || health.isCountingFailures else { return }
        if health.update({ $0.record(end, of: origin.id, hasOtherPeers: hasOtherPeers, now: $1) }) {
            retireConnections(to: end.peer, of: origin, overQUIC: true)
        }
    }

    fileprivate func retireConnections(to peer: Endpoint, of origin: Origin, overQUIC: Bool) {
        retireConnections { $0 == origin && $1.remote == peer && ($1.version == .http3) == overQUIC }
    }
}

extension ExchangeEnd {
    init(_ kind: Kind, on connection: ConnectionInfo, to origin: Origin) {
        self.init(
            kind, at: connection.remote, isQUIC: connection.version == .http3 && origin.options.protocols.allowsTCP,
            isFirst: !connection.hasAnswered)
    }
}

extension DirectError {
    func isFaultOfRoute(isPastCallersDeadline: Bool) -> Bool {
        isNetworkFailure && !(code == .timedOut && isPastCallersDeadline)
    }
}
