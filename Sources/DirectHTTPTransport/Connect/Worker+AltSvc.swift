import DirectHTTPCore

extension Transport.Shared {
    /// Whether a new connection races QUIC against TCP.
    func triesQUIC(on route: Route, isOffered: Bool) -> Bool {
        let (key, now) = (route.origin.key, Instant.now)
        return http1Origins.withLock { $0[key] } == nil
            && quic.withLock {
                (isOffered || $0.isOffered(by: key, now: now)) && !$0.hasFailed(at: route.peer, now: now)
            }
    }
}

extension Worker {
    /// For the first response of a connection. Connections over TCP make way when HTTP/3 is first offered.
    func readAltSvc(of head: IncomingHead, from origin: Origin, at peer: Endpoint) {
        guard head.status.code != 421, peer.socketPath == nil, let value = head.headers["alt-svc"] else { return }
        let offer = AltSvc(parsing: value).http3Lifetime(at: origin.host, ports: [origin.port, peer.port])
        let isNew = shared.quic.withLock { $0.record(offer, by: origin.key, now: loop.now) }
        guard isNew, head.version != .http3, shared.triesQUIC(on: Route(origin: origin, peer: peer), isOffered: true)
        else { return }
        pool(for: origin)?.retireConnections { $0 == peer }
    }
}
