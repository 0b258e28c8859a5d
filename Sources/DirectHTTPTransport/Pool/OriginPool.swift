import DirectHTTPCore

/// The connections of one origin on one loop. `PoolState` decides; this carries it out.
final class OriginPool: LoopWork {
    let origin: Origin
    let worker: Worker
    @exclusivity(unchecked) private var state: PoolState
    @exclusivity(unchecked) private var connections: [PooledConnection?] = []
    @exclusivity(unchecked) private var isScheduled = false
    private var waiters: [PoolState.WaiterID: Exchange] = [:]
    private var connects: [PoolState.ConnectID: ConnectRace] = [:]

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
        if let id = state.takeConnection(for: exchange.plan.demand) { return connections[id]?.carry(exchange) ?? () }
        defer { scheduleActions() }
        guard let waiter = state.enqueue(exchange.plan.demand) else {
            let error = DirectError(
                .queueFull, "too many requests are waiting for a connection",
                advice: "Send fewer at once, or raise connections.maxWaitingRequests or connections.maxPerOrigin.")
            return exchange.fail(error.during(.queue))
        }
        waiters[waiter] = exchange
        exchange.waits(in: self, as: waiter)
    }

    /// Takes a waiter out, and completes `error` with how far the connect for it had come.
    func withdraw(_ waiter: PoolState.WaiterID, because error: inout DirectError) {
        guard let exchange = waiters.removeValue(forKey: waiter) else { return }
        let connect = state.connects(for: exchange.plan.demand).first.flatMap { connects[$0] }
        error.phase = connect?.phase ?? .queue
        error.attempts = connect?.attempts(ifEndedBy: error) ?? []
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
        for connect in exchange(&connects, with: [:]).values { connect.abandon() }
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
                let connect = ConnectRace(to: origin, demand: demand, worker: worker) { self.connectEnded(id, $0) }
                connects[id] = connect
                connect.advance()
            case .abandonConnect(let id):
                connects.removeValue(forKey: id)?.abandon()
            case .evict(let id):
                connections[id]?.retire()
            }
        }
        isScheduled = false
        if state.isEmpty { worker.remove(self) }
    }

    func connectEnded(_ connect: PoolState.ConnectID, _ result: Result<EstablishedChannel, DirectError>) {
        connects[connect] = nil
        switch result {
        case .success(let established):
            let settings = worker.shared.settings
            let isHTTP2 = established.info.version == .http2
            let capacity = isHTTP2 ? HTTP2Connection.initialCapacity(settings) : 1
            let id = state.connectSucceeded(connect, peer: established.info.remote.address, capacity: capacity)
            let pooled = PooledConnection(id: id, pool: self, established: established)
            if id == connections.count { connections.append(pooled) } else { connections[id] = pooled }
            pooled.connection =
                isHTTP2
                ? HTTP2Connection(channel: established.channel, pooled: pooled, settings: settings)
                : HTTP1Connection(channel: established.channel, pooled: pooled)
            // At once: a server that speaks first or hangs up must fail a request, or we would connect it for ever.
            runOnLoop()
        case .failure(let error):
            for waiter in state.connectFailed(connect) { waiters.removeValue(forKey: waiter)?.fail(error) }
            scheduleActions()
        }
    }
}
