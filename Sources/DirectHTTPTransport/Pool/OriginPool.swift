import DirectHTTPCore

/// The connections of one origin on one loop. `PoolState` decides; this carries it out.
///
/// Unchecked: other threads only hand it back to its loop.
final class OriginPool: LoopWork, TimerTarget, @unchecked Sendable {
    let origin: Origin
    let worker: Worker
    private var state: PoolState
    private var connections: [PooledConnection?] = []
    private var isScheduled = false
    /// Those that finish their requests outside the limit.
    private var retiring: [ObjectIdentifier: PooledConnection] = [:]
    private var waiters: [PoolState.WaiterID: Exchange] = [:]
    private var races: [PoolState.ConnectID: ConnectRace] = [:]
    /// The connects that wait for a descriptor, and their tickets.
    private var admissions: [PoolState.ConnectID: Int] = [:]
    private var isBlocked = false
    /// The host may free descriptors at any time, and tells nobody.
    private var descriptorTimer = LoopTimer()
    /// The longest `connectTimeout` since the pool last had no waiter.
    private var connectTimeout = Interval.zero

    private static let trustReplaced = ExchangeFailure(
        DirectError(.connectFailed, "the trust configuration was replaced"), .trustReplaced)

    init(origin: Origin, worker: Worker) {
        self.origin = origin
        self.worker = worker
        let protocols = origin.options.protocols
        let isHTTP1 = protocols.allowsHTTP1 && !(origin.isSecure && protocols.allowsHTTP2)
        state = PoolState(
            maxConnections: worker.maxConnections, limitsByPeers: worker.shared.settings.maxPerOrigin == nil,
            maxWaiters: worker.maxWaiters, expectedCapacity: isHTTP1 ? 1 : nil)
    }

    // MARK: Requests

    func acquire(for exchange: Exchange) {
        if let id = state.takeConnection(for: exchange.needs) { return connections[id]?.carry(exchange) ?? () }
        defer { scheduleActions() }
        guard !origin.trust.generation.isReplaced else { return exchange.fail(Self.trustReplaced) }
        guard let waiter = state.enqueue(exchange.needs) else {
            let error = DirectError(
                .queueFull, "too many requests are waiting for a connection", setting: .maxWaitingRequests)
            return exchange.fail(error.during(.queue))
        }
        connectTimeout = max(waiters.isEmpty ? .zero : connectTimeout, exchange.options.connectTimeout)
        for id in state.connects(for: exchange.needs) { races[id]?.allow(exchange.options.connectTimeout) }
        waiters[waiter] = exchange
        exchange.waits(in: self, as: waiter)
    }

    /// When a waiter gives up on a race that goes on for ones with longer timeouts. Nil while it is only queueing, or the race
    /// will end in time by itself.
    func connectDeadline(of exchange: Exchange, waitingSince start: Instant) -> Instant? {
        guard let race = oldestRace(for: exchange), race.timeout > exchange.options.connectTimeout,
            !state.hasConnection(for: exchange.needs)
        else { return nil }
        return max(start, race.started) + exchange.options.connectTimeout
    }

    /// Whether a waiter is held up by other requests, and not by the server being slow to connect.
    func isQueueing(_ exchange: Exchange) -> Bool {
        oldestRace(for: exchange) == nil || state.hasConnection(for: exchange.needs)
    }

    /// Changes while the waiter's queue moves.
    func servedCount(for exchange: Exchange) -> Int {
        state.servedCount(for: exchange.needs) + (admissions.isEmpty ? 0 : DescriptorBudget.shared.grantCount)
    }

    private func oldestRace(for exchange: Exchange) -> ConnectRace? {
        state.connects(for: exchange.needs).lazy.compactMap { self.races[$0] }.first
    }

    /// Takes a waiter out, and completes `error` with how far connecting had come.
    func withdraw(_ waiter: PoolState.WaiterID, because error: DirectError) -> ExchangeFailure {
        guard let exchange = waiters.removeValue(forKey: waiter) else { return ExchangeFailure(error) }
        // A wait that was too long for the queue says nothing against the addresses.
        let race = error.phase == .queue ? nil : oldestRace(for: exchange)
        var error = error.during(race?.phase ?? .queue)
        if error.code == .timedOut, race == nil {
            let limit = admissions.isEmpty ? "connections.maxPerOrigin" : "the limit on open files (ulimit -n)"
            error.generalAdvice = "The request was queueing behind others: raise \(limit)."
        }
        state.cancel(waiter)
        scheduleActions()
        return ExchangeFailure(error, afterTrying: race?.failures(forWaiterEndedBy: error.code) ?? [])
    }

    // MARK: Connections

    func released(_ id: PoolState.ConnectionID) {
        state.released(id)
        if state.waiterCount > 0 || DescriptorBudget.shared.isShort { scheduleActions() }
    }

    func capacityChanged(_ id: PoolState.ConnectionID, to capacity: Int) {
        state.capacityChanged(id, to: capacity)
        scheduleActions()
    }

    var idleConnections: [PooledConnection] { connections.compactMap { $0?.isIdle == true ? $0 : nil } }

    func retired(_ id: PoolState.ConnectionID) {
        if let pooled = connections[id].take() { retiring[ObjectIdentifier(pooled)] = pooled }
        state.closed(id)
        scheduleActions()
    }

    func closed(_ pooled: PooledConnection) {
        retiring[ObjectIdentifier(pooled)] = nil
        scheduleActions()
    }

    func retireConnections(where matches: (ConnectionInfo) -> Bool) {
        for case let pooled? in connections where matches(pooled.info) { pooled.retire() }
    }

    /// The waiters start again under the new trust, and no connection is opened under the old.
    func drainIfTrustIsReplaced() {
        guard origin.trust.generation.isReplaced else { return }
        stopWaiting(because: Self.trustReplaced.error, kind: .trustReplaced)
        retireConnections { _ in true }
    }

    func close() {
        stopWaiting(because: .shutDown, kind: .other)
        for pooled in connections + Array(retiring.values) { pooled?.connection?.close(failingWith: .shutDown) }
    }

    private func stopWaiting(because error: DirectError, kind: ExchangeFailure.Kind) {
        for (waiter, exchange) in waiters.sorted(by: { $0.key < $1.key }) {
            exchange.fail(ExchangeFailure(withdraw(waiter, because: error).error, kind))
        }
        for (id, race) in races {
            race.abandon()
            _ = state.connectFailed(id)
        }
        races = [:]
        scheduleActions()
    }

    var snapshot: PoolSnapshot {
        PoolSnapshot(
            origin: origin.id.name, waitingRequests: waiters.count, openingConnections: races.count,
            connections: (connections + Array(retiring.values)).compactMap { $0?.snapshot })
    }

    // MARK: Actions

    /// Actions never run inside a connection's callback, which spares every connection from being re-entered.
    func scheduleActions() {
        worker.loop.assertIsCurrent()
        if !exchange(&isScheduled, with: true) { worker.loop.schedule(self) }
    }

    func runOnLoop() {
        let budget = DescriptorBudget.shared
        if budget.isStarving, state.connectionCount > 1, let idle = state.anyIdle,
            connections[idle]?.hasBeenUsed == true
        {
            connections[idle]?.retire()
        }
        repeat {
            while let action = state.nextAction() { perform(action) }
        } while moveBlockedWaiter()
        for id in state.takeSurplusConnects() where admissions[id] != nil && state.dropIfUnneeded(id) {
            cancelAdmission(id)
        }
        isScheduled = false
        if budget.isShort, let idle = state.anyIdle { connections[idle]?.retire() }
        if state.isEmpty, retiring.isEmpty { worker.remove(self) }
    }

    private func perform(_ action: PoolState.Action) {
        switch action {
        case .assign(let waiter, let id):
            if let exchange = waiters.removeValue(forKey: waiter) { connections[id]?.carry(exchange) }
        case .connect(let id, let request):
            admit(id, for: request)
        case .abandonConnect(let id):
            cancelAdmission(id)
            races.removeValue(forKey: id)?.abandon()
        case .evict(let id):
            connections[id]?.retire()
        }
    }

    /// Hands one waiter to a loop that has room. Loops that gain room later see `blockedPools`, and say so.
    private func moveBlockedWaiter() -> Bool {
        guard let row = worker.shared.loads?.row(for: origin) else { return false }
        let blocked = state.oldestBlocked
        if isBlocked != (blocked != nil) {
            isBlocked.toggle()
            row.blockedPools.add(isBlocked ? 1 : -1, ordering: .sequentiallyConsistent)
        }
        guard let blocked, waiters[blocked]?.canMove == true,
            let other = worker.siblings.first(where: { row.loads[$0.index].count < $0.maxConnections })
        else { return false }
        state.cancel(blocked)
        waiters.removeValue(forKey: blocked)?.move(to: other)
        return true
    }

    // MARK: Connecting

    /// The connect timeout starts only when there is a descriptor.
    private func admit(_ id: PoolState.ConnectID, for request: ConnectionRequest) {
        let isFirst = !state.hasConnection(for: request) && state.connects(for: request).first == id
        let use: DescriptorBudget.Use = isFirst ? .firstConnection : .connection
        if let permit = DescriptorBudget.shared.take(use) { return connect(id, for: request, with: permit) }
        admissions[id] = DescriptorBudget.shared.wait(for: use) { [self] permit in
            worker.loop.submit { [self] in
                if admissions.removeValue(forKey: id) != nil { connect(id, for: request, with: permit) }
            }
        }
    }

    private func cancelAdmission(_ id: PoolState.ConnectID) {
        if let ticket = admissions.removeValue(forKey: id) { DescriptorBudget.shared.cancel(ticket) }
    }

    private func connect(
        _ id: PoolState.ConnectID, for request: ConnectionRequest, with permit: DescriptorBudget.Permit
    ) {
        if Socket.isTableFull, let end = DescriptorBudget.shared.lowerLimit() {
            descriptorTimer.set(at: end, for: self, on: worker.loop)
            permit.release()
            return admit(id, for: request)
        }
        do {
            let race = try ConnectRace(
                to: origin, for: request, timeout: connectTimeout, permit: permit, worker: worker
            ) {
                self.connectEnded(id, $0)
            }
            races[id] = race
            race.advance()
        } catch {
            connectEnded(id, .failure(ExchangeFailure(error)))
        }
    }

    func timerFired() {
        descriptorTimer.cancel(on: worker.loop)
        DescriptorBudget.shared.serveWaiters()
    }

    func connectEnded(
        _ connect: PoolState.ConnectID, _ result: Result<(NewConnection, ConnectionInfo), ExchangeFailure>
    ) {
        races[connect] = nil
        switch result {
        case .success(let (connection, info)):
            let settings = worker.shared.settings
            let capacity = connection.carrier.capacity(for: info.version, settings: settings)
            let id = state.connectSucceeded(connect, peer: info.remote, capacity: capacity)
            let pooled = PooledConnection(id: id, pool: self, info: info, timeline: connection.timeline)
            if id == connections.count { connections.append(pooled) } else { connections[id] = pooled }
            pooled.connection = connection.carrier.start(info.version, as: pooled, settings: settings)
            worker.report(.opened, to: origin, at: info.remote, connection: info)
            // At once: a server that speaks first or hangs up must fail a request, or we would reconnect for ever.
            runOnLoop()
        case .failure(let failure):
            for waiter in state.connectFailed(connect) { waiters.removeValue(forKey: waiter)?.fail(failure) }
            scheduleActions()
        }
    }
}
