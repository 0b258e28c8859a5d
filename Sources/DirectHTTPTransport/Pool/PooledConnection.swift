import DirectHTTPCore

/// A connection as its pool sees it. It watches idleness and age, which are the same for both protocols.
final class PooledConnection: TimerTarget {
    var connection: (any Connection)?
    /// Nil once it no longer counts towards the pool's limit.
    private var id: PoolState.ConnectionID?
    private let pool: OriginPool
    private let loop: EventLoop
    let info: ConnectionInfo
    private let timeline: ConnectTimeline
    private var idleTimeout: Interval
    private let retiresAt: Instant
    private var timer = LoopTimer()
    private var load = 0
    private(set) var idleSince: Instant
    private(set) var hasBeenUsed = false
    private var isRetired = false

    init(id: PoolState.ConnectionID, pool: OriginPool, info: ConnectionInfo, timeline: ConnectTimeline) {
        let settings = pool.worker.shared.settings
        self.id = id
        self.pool = pool
        loop = pool.worker.loop
        self.info = info
        self.timeline = timeline
        idleTimeout = Interval(settings.idleTimeout)
        retiresAt = timeline.ready + Interval(settings.maxAge).scaled(by: .random(in: 0.8...1))
        idleSince = timeline.ready
        setTimer()
    }

    var isIdle: Bool { load == 0 }

    var snapshot: PoolSnapshot.Connection {
        PoolSnapshot.Connection(info: info, activeRequests: load, isDraining: isRetired)
    }

    func carry(_ exchange: Exchange) {
        loop.assertIsCurrent()
        guard let connection else { return }
        load += 1
        exchange.assigned(to: connection, info: info, timeline: timeline, isReused: hasBeenUsed)
        hasBeenUsed = true
        guard !exchange.options.isPreconnect else {
            release()
            return exchange.finish()
        }
        if exchange.needs.freshness == .exclusive { takeNoMore() }
        connection.start(exchange)
    }

    /// One exchange has left the connection, and another can take its slot.
    func release() {
        slotFreed()
        exchangeLeft()
    }

    /// An HTTP/2 stream can outlast its exchange for as long as the server likes. It keeps its slot, but does not
    /// keep the connection open.
    func exchangeLeft() {
        loop.assertIsCurrent()
        load -= 1
        idleSince = loop.now
        if isRetired, load == 0 { connection?.closeWhenQuiet() }
    }

    func slotFreed() {
        if let id { pool.released(id) }
    }

    func setCapacity(_ capacity: Int) {
        if !isRetired, let id { pool.capacityChanged(id, to: capacity) }
    }

    /// The connection takes no more requests and closes when those it has are done. Another may be opened at once.
    func retire() {
        if let id = id.take() { pool.retired(id) }
        takeNoMore()
    }

    private func takeNoMore() {
        setCapacity(0)
        isRetired = true
        timer.cancel(on: loop)
        if load == 0 { connection?.closeWhenQuiet() }
    }

    /// Has the origin's next connections speak HTTP/1.1. False if they may not.
    func fallBackToHTTP1() -> Bool {
        let origin = pool.origin
        guard origin.options.protocols.allowsHTTP1 else { return false }
        pool.worker.shared.health.update { $0.http1Required(by: origin.id, now: $1) }
        retire()
        return true
    }

    /// The connection is closed, or lives on outside the pool.
    func leavePool() {
        guard connection.take() != nil else { return }
        timer.cancel(on: loop)
        if let id = id.take() { pool.retired(id) }
        pool.closed(self)
        pool.worker.report(.closed, to: pool.origin, at: info.remote, connection: info)
    }

    /// The server has said how long it keeps an idle connection. Zero rules out reuse.
    func limitIdleTimeout(to limit: Interval) {
        guard limit > .zero else { return takeNoMore() }
        guard limit < idleTimeout, id != nil, !isRetired else { return }
        idleTimeout = limit
        setTimer()
    }

    /// Requests never move the timer. It fires at the earliest possible time and looks at what has happened since.
    func timerFired() {
        if loop.now >= retiresAt || (load == 0 && loop.now >= idleSince + idleTimeout) { retire() } else { setTimer() }
    }

    private func setTimer() {
        let idleEnd = (load == 0 ? idleSince : loop.now) + idleTimeout
        timer.set(at: max(min(retiresAt, idleEnd), loop.now + .milliseconds(10)), for: self, on: loop)
    }
}
