import DirectHTTPCore

/// The connections of one origin on one loop. `PoolState` decides; this carries it out.
final class OriginPool: LoopWork {
    let origin: Origin
    let worker: Worker
    @exclusivity(unchecked) private var state: PoolState
    @exclusivity(unchecked) private var connections: [PooledConnection?] = []
    @exclusivity(unchecked) private var isScheduled = false
    private var waiters: [PoolState.WaiterID: Exchange] = [:]
    private var races: [PoolState.ConnectID: ConnectRace] = [:]
    /// The longest `connectTimeout` since the pool last had no waiter.
    private var patience = Interval.zero

    init(origin: Origin, worker: Worker) {
        self.origin = origin
        self.worker = worker
        let protocols = origin.options.protocols
        let isHTTP1 = origin.isSecure ? !protocols.allowsHTTP2 : protocols.allowsHTTP1
        state = PoolState(
            maxConnections: worker.maxConnections, maxWaiters: worker.maxWaiters, expectedCapacity: isHTTP1 ? 1 : nil)
    }

    // MARK: Requests

    func acquire(for exchange: Exchange) {
        if let id = state.takeConnection(for: exchange.demand) { return connections[id]?.carry(exchange) ?? () }
        defer { scheduleActions() }
        guard let waiter = state.enqueue(exchange.demand) else {
            let error = DirectError(
                .queueFull, "too many requests are waiting for a connection",
                advice: "Send fewer at once, or raise connections.maxWaitingRequests or connections.maxPerOrigin.")
            return exchange.fail(error.during(.queue))
        }
        patience = max(waiters.isEmpty ? .zero : patience, exchange.options.connectTimeout)
        for id in state.connects(for: exchange.demand) { races[id]?.allow(exchange.options.connectTimeout) }
        waiters[waiter] = exchange
        exchange.waits(in: self, as: waiter)
    }

    /// When a waiter gives up on a race that goes on for more patient ones. Nil while it is only queueing, or the race
    /// will end in time by itself.
    func connectDeadline(of exchange: Exchange, waitingSince start: Instant) -> Instant? {
        guard let race = oldestRace(for: exchange), race.timeout > exchange.options.connectTimeout,
            !state.hasConnection(for: exchange.demand)
        else { return nil }
        return max(start, race.started) + exchange.options.connectTimeout
    }

    private func oldestRace(for exchange: Exchange) -> ConnectRace? {
        state.connects(for: exchange.demand).first.flatMap { races[$0] }
    }

    /// Takes a waiter out, and completes `error` with how far connecting had come.
    func withdraw(_ waiter: PoolState.WaiterID, because error: inout DirectError) {
        guard let exchange = waiters.removeValue(forKey: waiter) else { return }
        let race = oldestRace(for: exchange)
        error.phase = race?.phase ?? .queue
        error.attempts = race?.attempts(ifEndedBy: error) ?? []
        state.cancel(waiter)
        scheduleActions()
    }

    // MARK: Connections

    func released(_ id: PoolState.ConnectionID) {
        state.released(id)
        if state.waiterCount > 0 { scheduleActions() }
    }

    func capacityChanged(_ id: PoolState.ConnectionID, to capacity: Int) {
        state.capacityChanged(id, to: capacity)
        scheduleActions()
    }

    func closed(_ id: PoolState.ConnectionID) {
        connections[id] = nil
        state.closed(id)
        scheduleActions()
    }

    func retireConnections(where matches: (IPAddress) -> Bool) {
        for case let pooled? in connections where matches(pooled.info.remote.address) { pooled.retire() }
    }

    func close() {
        for (_, exchange) in waiters.sorted(by: { $0.key < $1.key }) { exchange.abort(.shutDown) }
        for race in exchange(&races, with: [:]).values { race.abandon() }
        for pooled in connections { pooled?.connection?.close(failingWith: .shutDown) }
    }

    // MARK: Actions

    /// Actions never run inside a connection's callback, which spares every connection from being re-entered.
    private func scheduleActions() {
        if !exchange(&isScheduled, with: true) { worker.loop.schedule(self) }
    }

    func runOnLoop() {
        while let action = state.nextAction() {
            switch action {
            case .assign(let waiter, let id):
                if let exchange = waiters.removeValue(forKey: waiter) { connections[id]?.carry(exchange) }
            case .connect(let id, let demand):
                let race = ConnectRace(to: origin, demand: demand, timeout: patience, worker: worker) {
                    self.connectEnded(id, $0)
                }
                races[id] = race
                race.advance()
            case .abandonConnect(let id):
                races.removeValue(forKey: id)?.abandon()
            case .evict(let id):
                connections[id]?.retire()
            }
        }
        isScheduled = false
        if state.isEmpty { worker.remove(self) }
    }

    func connectEnded(_ connect: PoolState.ConnectID, _ result: Result<(NewConnection, ConnectionInfo), DirectError>) {
        races[connect] = nil
        switch result {
        case .success(let (connection, info)):
            let settings = worker.shared.settings
            let id = state.connectSucceeded(connect, peer: info.remote, capacity: connection.capacity(settings))
            let pooled = PooledConnection(id: id, pool: self, info: info, timeline: connection.timeline)
            if id == connections.count { connections.append(pooled) } else { connections[id] = pooled }
            pooled.connection = connection.start(as: pooled, settings: settings)
            // At once: a server that speaks first or hangs up must fail a request, or we would reconnect for ever.
            runOnLoop()
        case .failure(let error):
            for waiter in state.connectFailed(connect) { waiters.removeValue(forKey: waiter)?.fail(error) }
            scheduleActions()
        }
    }
}
