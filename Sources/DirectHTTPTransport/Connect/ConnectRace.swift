import DirectHTTPCore

/// Opens one connection. `HappyEyeballs` decides; this runs a connector for each route that it starts.
final class ConnectRace: TimerTarget {
    typealias Completion = (Result<(NewConnection, ConnectionInfo), ExchangeFailure>) -> Void

    private let origin: Origin
    private let worker: Worker
    private var race: HappyEyeballs
    private var connectors: [Route: any Connector] = [:]
    /// For the first socket. Later ones may use the room that is kept for lookups, but never the host's share.
    private var permit: DescriptorBudget.Permit?
    /// A Unix socket whose backlog was full. It is tried again until the time is up.
    private var postponed: (route: Route, error: DirectError)?
    private var timer = LoopTimer()
    private var completion: Completion?

    init(
        to origin: Origin, for request: ConnectionRequest, timeout: Interval, permit: DescriptorBudget.Permit,
        worker: Worker, completion: @escaping Completion
    ) throws(DirectError) {
        let settings = worker.shared.settings
        let protocols = try origin.protocols(to: request.peers)
        let ech = try ECHOffer(config: request.hints?.ech, under: origin.ech)
        let routes = worker.shared.health.update {
            $0.routes(
                for: request, to: origin.id, protocols: protocols, order: settings.addressOrder, ech: ech, now: $1)
        }
        race = HappyEyeballs(
            routes: routes, lastResorts: request.lastResorts, delay: Interval(settings.raceDelay),
            quicHeadStart: Interval(settings.http3HeadStart),
            timeout: timeout, now: worker.loop.clock.now)
        self.permit = permit
        self.origin = origin
        self.worker = worker
        self.completion = completion
    }

    var phase: DirectError.Phase { connectors.values.contains { $0.phase == .tls } ? .tls : .connect }
    var started: Instant { race.started }
    var timeout: Interval { race.timeout }

    /// For a waiter with a longer timeout. The timer finds the new deadline when it fires.
    func allow(_ timeout: Interval) { race.timeout = max(race.timeout, timeout) }

    /// How each route stands when a waiter gives up. If its time ran out, that is remembered of the silent ones.
    func failures(forWaiterEndedBy code: DirectError.Code) -> [RouteFailure] {
        let silent = race.running.map { unfinished($0, code) }
        if code == .timedOut { silent.forEach(remember) }
        return race.failures + silent
    }

    func advance() {
        let hasRoom = { DescriptorBudget.shared.take(.shortLived) != nil }
        while completion != nil,
            let action = race.next(now: worker.loop.clock.now, progress: progress, hasRoom: hasRoom)
        {
            switch action {
            case .connect(let route): start(route, as: route)
            case .abandon(let route):
                var failure = unfinished(route, .timedOut)
                if worker.loop.clock.now >= started + timeout {
                    failure.error = failure.error.connectTimedOut(after: timeout)
                }
                record(failure)
            case .lost:
                finish(.failure(ExchangeFailure(.combining(race.failures.map(\.attempt)), afterTrying: race.failures)))
            }
        }
        guard completion != nil else { return }
        timer.set(
            at: postponed == nil ? race.wakeTime : worker.loop.clock.now + .milliseconds(5), for: self, on: worker.loop)
    }

    func timerFired() {
        if let route = postponed.take()?.route { start(route, as: route) }
        advance()
    }

    func abandon() {
        completion = nil
        timer.cancel(on: worker.loop)
        for connector in exchange(&connectors, with: [:]).values { connector.abandon() }
    }

    private var progress: (Route) -> HappyEyeballs.Progress {
        { [connectors] in connectors[$0]?.progress ?? .connecting }
    }

    /// `route` differs from the race's `entry` once the server has given other ECH configs.
    private func start(_ route: Route, as entry: Route) {
        do {
            connectors[entry] = try makeConnector(for: route) { result in
                switch result {
                case .success(let connection): self.won(connection, on: entry)
                case .failure(let error): self.failed(entry, error)
                }
            }
        } catch  where error.underlyingError is Socket.FullBacklog {
            postponed = (entry, error.during(.connect))
        } catch {
            record(
                RouteFailure(entry, error.code == .localResourcesExhausted ? .local : .refused, error.during(.connect)))
        }
    }

    private func makeConnector(for route: Route, completion: @escaping Connector.Completion) throws(DirectError)
        -> any Connector
    {
        let permit = permit.take() ?? DescriptorBudget.shared.charge(.connection)
        #if HTTP3
            if route.isQUIC {
                return try QUICConnector(route, to: origin, permit: permit, worker: worker, completion: completion)
            }
        #endif
        guard let proxy = origin.proxy?.origin else {
            return try TCPConnector(route, to: origin, permit: permit, worker: worker, completion: completion)
        }
        return try TLSProxyConnector(
            route, to: origin, through: proxy, permit: permit, worker: worker, completion: completion)
    }

    private func failed(_ entry: Route, _ error: DirectError) {
        defer { advance() }
        let connector = connectors[entry]
        if let offer = connector?.nextECHOffer {
            var route = entry
            route.ech = offer
            return start(route, as: entry)
        }
        let cause: RouteFailure.Cause =
            error.code == .localResourcesExhausted
            ? .local : connector?.isAddressRefusedByProxy == true ? .addressNotAllowed : .refused
        record(RouteFailure(entry, cause, entry.ech.explaining(error)))
    }

    private func unfinished(_ route: Route, _ code: DirectError.Code) -> RouteFailure {
        let error = connectors[route]?.unfinished(code) ?? postponed?.error
        return RouteFailure(
            route, .silent(for: worker.loop.clock.now - started),
            error ?? DirectError(code, "connecting did not finish", phase: .connect))
    }

    private func record(_ failure: RouteFailure) {
        connectors.removeValue(forKey: failure.route)?.abandon()
        race.failed(failure, now: worker.loop.clock.now)
        worker.report(.failed, to: origin, at: failure.route.peer, error: failure.error)
        remember(failure)
    }

    private func remember(_ failure: RouteFailure) {
        worker.shared.health.update {
            $0.connectFailed(failure, to: origin.id, allowsTCP: origin.options.protocols.allowsTCP, now: $1)
        }
    }

    private func won(_ connection: NewConnection, on route: Route) {
        for overtaken in race.running.prefix(while: { $0 != route }) { record(unfinished(overtaken, .timedOut)) }
        worker.shared.health.update {
            $0.connected(route, to: origin.id, in: worker.loop.clock.now - connection.timeline.started, now: $1)
        }
        let info = ConnectionInfo(
            remote: route.peer, proxy: origin.proxy.map { _ in route.firstHop },
            local: connection.carrier.localEndpoint,
            version: connection.version, tls: connection.tls, failedAttempts: race.failures.map(\.attempt),
            tunnelStatus: connection.tunnelStatus)
        var connection = connection
        connection.timeline.started = started
        finish(.success((connection, info)))
    }

    private func finish(_ result: Result<(NewConnection, ConnectionInfo), ExchangeFailure>) {
        let completion = completion
        abandon()
        completion?(result)
    }
}

extension DirectError {
    package func connectTimedOut(after timeout: Interval) -> DirectError {
        var error = self
        error.reason += " within \(timeout)"
        (error.generalAdvice, error.setting) = (nil, .connectTimeout)
        return error
    }
}
