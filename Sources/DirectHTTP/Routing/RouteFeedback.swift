import Synchronization

/// Tells the `RouteHealth` how one exchange went. Most exchanges need none: their name has one address, and no QUIC.
struct RouteFeedback: Sendable {
    private let transport: Transport
    private let clock: ClientClock
    private let origin: Origin
    private let hasOtherPeers: Bool
    /// The peer towards whose load the exchange counts.
    private let loaded: Endpoint?
    /// From then on a timeout in the body says nothing of the peer, since the caller has set the pace.
    private let callersDeadline: Instant

    init(
        to origin: Origin, hasOtherPeers: Bool, loading loaded: Endpoint? = nil, callersDeadline: Instant = .never,
        in engine: Engine
    ) {
        transport = engine.transport
        clock = engine.clock
        self.origin = origin
        self.hasOtherPeers = hasOtherPeers
        self.loaded = loaded
        self.callersDeadline = callersDeadline
    }

    /// Returns the body, which reports its own end if that matters.
    func received(_ head: IncomingHead, from exchange: Exchange) -> any BodySource {
        guard let connection = exchange.summary.metrics.connection else { return exchange }
        let end = ExchangeEnd(.answered(status: head.status.code), on: connection, to: origin)
        if connection.noteResponse(), head.status.code != 421, origin.mayUseQUIC {
            readAltSvc(in: head, from: end.peer)
        }
        guard end.isTrouble || !(hasOtherPeers || end.isQUIC) else {
            return ReportingBody(exchange, after: end, to: self)
        }
        report(end)
        return exchange
    }

    /// With nil, it only takes the exchange off its peer's load.
    func report(_ end: ExchangeEnd?) {
        let health = transport.health
        if let loaded { health.update { health, _ in health.requestEnded(at: loaded, of: origin.id) } }
        guard let end, end.isTrouble || health.isCountingFailures else { return }
        if health.update({ $0.record(end, of: origin.id, hasOtherPeers: hasOtherPeers, now: $1) }) {
            retireConnections(to: end.peer, overQUIC: true)
        }
    }

    fileprivate func bodyEnded(after answer: ExchangeEnd, failure: DirectError?) {
        guard failure?.isFaultOfRoute(isPastCallersDeadline: clock.now >= callersDeadline) == true else {
            return report(answer)
        }
        report(ExchangeEnd(.brokenBody, at: answer.peer, isQUIC: answer.isQUIC, isFirst: false))
    }

    /// Connections over TCP make way when HTTP/3 is first offered.
    private func readAltSvc(in head: IncomingHead, from peer: Endpoint) {
        guard peer.socketPath == nil, let value = head.headers["alt-svc"] else { return }
        // The lifetime runs from when the response was made, which a cache may have kept since (RFC 7838, section 3.1).
        let age = Interval.seconds(head.headers["age"]?.utf8.decimalValue ?? 0)
        let lifetime = AltSvc(parsing: value).http3Lifetime(at: origin.host, ports: [origin.port, peer.port]).map {
            $0 - age
        }
        if transport.health.update({ $0.quicOffered(for: lifetime, on: Route(to: peer), by: origin.id, now: $1) }) {
            retireConnections(to: peer, overQUIC: false)
        }
    }

    private func retireConnections(to peer: Endpoint, overQUIC: Bool) {
        transport.retireConnections { [origin] in
            $0 == origin && $1.remote == peer && ($1.version == .http3) == overQUIC
        }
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
        isTransient && !(code == .timedOut && isPastCallersDeadline)
    }
}

/// An exchange's body that reports, when it is closed, how it has ended.
private final class ReportingBody: BodySource {
    private let exchange: Exchange
    private let answer: ExchangeEnd
    private let feedback: Mutex<RouteFeedback?>

    init(_ exchange: Exchange, after answer: ExchangeEnd, to feedback: RouteFeedback) {
        self.exchange = exchange
        self.answer = answer
        self.feedback = Mutex(feedback)
    }

    var summary: BodySummary { exchange.summary }

    func next() async throws -> [UInt8]? { try await exchange.next() }

    func collect(upTo limit: Int, progress: ((Int) -> Void)?) async throws -> [UInt8] {
        try await exchange.collect(upTo: limit, progress: progress)
    }

    func takeIfWhole(upTo limit: Int) -> [UInt8]? { exchange.takeIfWhole(upTo: limit) }

    func close() {
        feedback.withLock { $0.take() }?.bodyEnded(after: answer, failure: exchange.failure?.error)
        exchange.close()
    }
}
