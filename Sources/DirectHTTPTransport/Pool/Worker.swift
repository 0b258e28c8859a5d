import DirectHTTPCore

/// One loop and its pools.
///
/// Unchecked: `spareBodies`, `pools`, `recentPool` and `isClosed` are touched only on the loop.
package final class Worker: @unchecked Sendable {
    package let index: Int
    package let loop: EventLoop
    package let decoders = DecoderPool()
    let spareBodies: SpareBodies
    let shared: Transport.Shared
    let maxConnections: Int
    let maxWaiters: Int
    private var pools: [Origin: OriginPool] = [:]
    /// Spares the hashing when requests to one origin follow each other.
    @exclusivity(unchecked) private var recentPool: OriginPool?
    @exclusivity(unchecked) private var isClosed = false

    init(index: Int, loop: EventLoop, shared: Transport.Shared, maxConnections: Int, maxWaiters: Int) {
        self.index = index
        self.loop = loop
        spareBodies = SpareBodies(on: loop)
        self.shared = shared
        self.maxConnections = maxConnections
        self.maxWaiters = maxWaiters
    }

    /// Nil once the worker is closed.
    func pool(for origin: Origin) -> OriginPool? {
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

    func retireConnections(where matches: @escaping @Sendable (String, IPAddress) -> Bool) {
        loop.submit { [self] in
            for pool in pools.values { pool.retireConnections { matches(pool.origin.host.text, $0) } }
        }
    }

    func close(then done: @escaping @Sendable () -> Void) {
        loop.submit { [self] in
            isClosed = true
            recentPool = nil
            for pool in exchange(&pools, with: [:]).values { pool.close() }
            spareBodies.removeAll()
            done()
        }
    }
}
