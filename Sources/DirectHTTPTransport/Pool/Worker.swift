import DirectHTTPCore
import Synchronization

/// One loop and its pools.
///
/// Unchecked: `spareBodies` and every `var` are touched only on the loop, once `join` has returned.
package final class Worker: @unchecked Sendable {
    package let index: Int
    package let loop: EventLoop
    package let decoders = DecoderPool()
    let spareBodies: SpareBodies
    let shared: Transport.Shared
    let maxConnections: Int
    let maxWaiters: Int
    private(set) var siblings: [Worker] = []
    private let isAskedToReclaim = Atomic(false)
    private var pools: [Origin: OriginPool] = [:]
    /// Spares the hashing when requests to one origin follow each other.
    private var recentPool: OriginPool?
    private var isClosed = false

    init(index: Int, loop: EventLoop, shared: Transport.Shared, maxConnections: Int, maxWaiters: Int) {
        self.index = index
        self.loop = loop
        spareBodies = SpareBodies(on: loop)
        self.shared = shared
        self.maxConnections = maxConnections
        self.maxWaiters = maxWaiters
    }

    /// Until it is closed.
    func join(_ all: [Worker]) {
        siblings = all.filter { $0 !== self }
        DescriptorBudget.shared.setReclaimer(for: self) { [self] in
            if !isAskedToReclaim.exchange(true, ordering: .relaxed) { loop.submit(closeOldestIdleConnections) }
        }
    }

    func load(of origin: Origin) -> LoopLoads.Load? { shared.loads?.row(for: origin).loads[index] }

    func exchangeEnded(at origin: Origin) {
        guard let row = shared.loads?.row(for: origin) else { return }
        row.loads[index].add(-1)
        guard row.blockedPools.load(ordering: .sequentiallyConsistent) > 0, row.loads[index].count < maxConnections
        else { return }
        for sibling in siblings { sibling.loop.submit { sibling.pools[origin]?.scheduleActions() } }
    }

    /// A sixteenth at least, so that the next few connects need no search.
    @Sendable private func closeOldestIdleConnections() {
        isAskedToReclaim.store(false, ordering: .relaxed)
        let idle = pools.values.flatMap(\.idleConnections).sorted { $0.idleSince < $1.idleSince }
        for pooled in idle.prefix(max(DescriptorBudget.shared.waiterCount, idle.count / 16 + 1)) { pooled.retire() }
    }

    /// Nil once the worker is closed.
    func pool(for origin: Origin) -> OriginPool? {
        loop.assertIsCurrent()
        if let recentPool, recentPool.origin == origin { return recentPool }
        guard !isClosed else { return nil }
        recentPool = pools[origin]
        if recentPool == nil {
            recentPool = OriginPool(origin: origin, worker: self)
            pools[origin] = recentPool
        }
        return recentPool
    }

    func remove(_ pool: OriginPool) {
        if pools[pool.origin] === pool { pools[pool.origin] = nil }
        if recentPool === pool { recentPool = nil }
    }

    /// Runs `work` on the loop for each pool.
    func withEachPool(_ work: @escaping @Sendable (OriginPool) -> Void) {
        loop.submit { [self] in
            for pool in pools.values { work(pool) }
        }
    }

    func snapshots() async -> [PoolSnapshot] { await loop.read { [self] in pools.values.map(\.snapshot) } }

    /// The observer runs in a later step, when the loop's buffers are empty.
    func report(
        _ kind: ConnectionEvent.Kind, to origin: Origin, at peer: Endpoint, connection: ConnectionInfo? = nil,
        error: DirectError? = nil
    ) {
        guard let observer = shared.settings.observer else { return }
        let event = ConnectionEvent(
            kind: kind, origin: origin.id.name, endpoint: peer, connection: connection, error: error)
        loop.submit { observer(event) }
    }

    func close(then done: @escaping @Sendable () -> Void) {
        loop.submit { [self] in
            isClosed = true
            siblings = []
            DescriptorBudget.shared.setReclaimer(for: self, nil)
            recentPool = nil
            for pool in exchange(&pools, with: [:]).values { pool.close() }
            spareBodies.removeAll()
            // After the events of the connections that have just closed.
            loop.submit(done)
        }
    }
}
