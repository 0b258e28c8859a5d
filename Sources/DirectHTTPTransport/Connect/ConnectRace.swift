import DirectHTTPCore

/// Opens one connection. `RoutePlanner` decides; this runs a connector for each route that it picks.
final class ConnectRace: TimerTarget {
    typealias Completion = (Result<(NewConnection, ConnectionInfo), DirectError>) -> Void

    private let origin: Origin
    private let worker: Worker
    private let proxies: [Endpoint]
    private let hints: ServiceHints?
    private var planner: RoutePlanner
    private var connectors: [any Connector] = []
    /// For the first socket. Later ones cannot wait, and are over the budget only until one of them wins.
    private var permit: DescriptorBudget.Permit?
    /// A Unix socket whose backlog was full. It is tried again until the time is up.
    private var postponed: (route: Route, error: DirectError)?
    private var timer = LoopTimer()
    private var completion: Completion?

    init(
        to origin: Origin, demand: Demand, timeout: Interval, permit: DescriptorBudget.Permit, worker: Worker,
        completion: @escaping Completion
    ) {
        self.permit = permit
        self.origin = origin
        self.worker = worker
        self.completion = completion
        proxies = demand.proxies
        hints = demand.service
        let now = Instant.now
        let settings = worker.shared.settings
        worker.shared.origins.withLock { $0[origin.key] = origin }
        let peers = worker.shared.health.withLock {
            $0.arrange(demand.peers, by: settings.addressOrder, route: origin.key, now: now)
        }
        planner = RoutePlanner(peers: peers, stagger: Interval(settings.raceDelay), timeout: timeout, now: now)
    }

    var phase: DirectError.Phase { connectors.contains { $0.phase == .tls } ? .tls : .connect }
    var started: Instant { planner.started }
    var timeout: Interval { planner.timeout }

    /// For a more patient waiter. The timer finds the new deadline when it fires.
    func allow(_ timeout: Interval) { planner.timeout = max(planner.timeout, timeout) }

    func attempts(ifEndedBy error: DirectError) -> [DirectError.Attempt] {
        planner.failures
            + connectors.map { DirectError.Attempt(endpoint: $0.route.peer, error: $0.unfinished(error.code)) }
    }

    func advance() {
        while completion != nil, let action = planner.next(now: .now) {
            switch action {
            case .connect(let peer):
                do { start(Route(origin: origin, peer: peer, ech: try ECHOffer(for: origin, hints: hints))) } catch {
                    finish(.failure(error))
                }
            case .expire:
                if let (route, error) = postponed.take() { record(error.during(.connect), at: route.peer) }
                for connector in connectors {
                    connector.abandon()
                    record(connector.unfinished(.timedOut).connectTimedOut(after: timeout), at: connector.route.peer)
                }
            case .lost(let error):
                finish(.failure(error))
            }
        }
        guard completion != nil else { return }
        timer.set(at: postponed == nil ? planner.wakeTime : .now + .milliseconds(5), for: self, on: worker.loop)
    }

    func timerFired() {
        if let route = postponed.take()?.route { start(route) }
        advance()
    }

    func abandon() {
        completion = nil
        timer.cancel(on: worker.loop)
        for connector in exchange(&connectors, with: []) { connector.abandon() }
    }

    private func start(_ route: Route) {
        let completion: Connector.Completion = { result in
            switch result {
            case .success(let connection):
                self.won(connection, at: route.peer)
            case .failure(let error):
                if let retry = error.underlyingError as? ECHRetry { return self.restart(route, with: retry.offer) }
                self.record(error, at: route.peer)
                self.advance()
            }
        }
        do {
            let permit = permit.take() ?? DescriptorBudget.shared.charge(.connection)
            connectors.append(try makeConnector(for: route, permit: permit, completion: completion))
        } catch  where error.underlyingError is Socket.FullBacklog {
            postponed = (route, error)
        } catch {
            record(error.during(.connect), at: route.peer)
        }
    }

    private func makeConnector(
        for route: Route, permit: DescriptorBudget.Permit, completion: @escaping Connector.Completion
    ) throws(DirectError) -> any Connector {
        let protocols = origin.options.protocols
        #if HTTP3
            if origin.mayUseQUIC, route.peer.socketPath == nil {
                if !protocols.allowsTCP {
                    return try QUICConnector(route.overQUIC, permit: permit, worker: worker, completion: completion)
                }
                if worker.shared.triesQUIC(on: route, isOffered: protocols.http3 == .tried || hints?.offersQUIC == true)
                {
                    return try ProtocolRace(route, permit: permit, worker: worker, completion: completion)
                }
            }
        #endif
        guard protocols.allowsTCP else {
            throw DirectError(
                .invalidConfiguration,
                "HTTP/3 needs https and TLS 1.3, and cannot be used with a proxy, a Unix socket or a WebSocket",
                advice: "Allow other versions as well.")
        }
        guard let proxy = origin.proxy?.origin else {
            return try TCPConnector(route, proxies: proxies, permit: permit, worker: worker, completion: completion)
        }
        return try TLSProxyConnector(
            route, proxyOrigin: proxy, proxies: proxies, permit: permit, worker: worker, completion: completion)
    }

    private func restart(_ route: Route, with offer: ECHOffer) {
        connectors.removeAll { $0.route.peer == route.peer }
        var route = route
        route.ech = offer
        start(route)
        advance()
    }

    private func record(_ error: DirectError, at peer: Endpoint) {
        connectors.removeAll { $0.route.peer == peer }
        planner.failed(peer, error, now: .now)
        worker.report(.failed, to: origin, at: peer, error: error)
        guard error.code != .localResourcesExhausted else { return }
        worker.shared.health.withLock { $0.failed(origin.key, at: peer, now: .now) }
    }

    private func won(_ connection: NewConnection, at peer: Endpoint) {
        for slower in connectors.prefix(while: { $0.route.peer != peer }) {
            slower.abandon()
            record(slower.unfinished(.timedOut), at: slower.route.peer)
        }
        worker.shared.health.withLock { $0.succeeded(origin.key, at: peer, in: .now - connection.timeline.started) }
        let info = ConnectionInfo(
            remote: peer, proxy: origin.proxy.map { _ in connection.firstHop }, local: connection.carrier.localEndpoint,
            version: connection.version, tls: connection.tls, failedAttempts: planner.failures,
            tunnelStatus: connection.tunnelStatus)
        var connection = connection
        connection.timeline.started = started
        finish(.success((connection, info)))
    }

    private func finish(_ result: Result<(NewConnection, ConnectionInfo), DirectError>) {
        let completion = completion
        abandon()
        completion?(result)
    }
}

extension DirectError {
    func connectTimedOut(after timeout: Interval) -> DirectError {
        var error = self
        error.reason += " within \(timeout)"
        error.advice = "If the network is that slow, raise options.connectTimeout."
        return error
    }
}
