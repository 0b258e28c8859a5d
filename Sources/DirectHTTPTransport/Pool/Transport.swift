import DirectHTTPCore
import Synchronization

/// A client's loops and what they share. No lock of theirs is taken per request, unless requests are balanced.
package final class Transport: Sendable {
    final class Shared: Sendable {
        let settings: ConnectionConfiguration
        let tls: TLSContexts
        let sessions = SessionCache()
        let health: SharedRouteHealth
        /// Nil with one loop.
        let loads: LoopLoads?

        init(_ settings: ConnectionConfiguration, loopCount: Int, health: SharedRouteHealth) {
            self.health = health
            loads = loopCount > 1 ? LoopLoads(loopCount: loopCount) : nil
            self.settings = settings
            tls = TLSContexts(keyLog: settings.keyLog)
        }
    }

    package let workers: [Worker]
    package let health: SharedRouteHealth
    private let turn = Atomic<UInt>(0)

    /// There are never more loops than connections per origin, so that each loop's share is at least one.
    package init(loopCount: Int, settings: ConnectionConfiguration, clock: ClientClock = .system) throws(DirectError) {
        health = SharedRouteHealth(clock: clock)
        let count = min(loopCount, settings.connectionLimit)
        let shared = Shared(settings, loopCount: count, health: health)
        workers = try (0..<count).map { index throws(DirectError) in
            func share(of total: Int) -> Int { total / count + (index < total % count ? 1 : 0) }
            return Worker(
                index: index, loop: try EventLoop(clock: clock), shared: shared,
                maxConnections: share(of: settings.connectionLimit), maxWaiters: share(of: settings.maxWaitingRequests))
        }
        for worker in workers { worker.join(workers) }
    }

    deinit {
        for worker in workers { worker.close {} }
    }

    /// The caller's own loop if it runs on one, otherwise each in turn.
    package func nextWorkerIndex() -> Int {
        guard workers.count > 1 else { return 0 }
        return workers.firstIndex { $0.loop.isCurrent }
            ?? Int(turn.wrappingAdd(1, ordering: .relaxed).oldValue % UInt(workers.count))
    }

    /// The caller's own loop if it runs on one, otherwise the one that has least to do for the origin.
    package func worker(for origin: Origin) -> Worker {
        guard let row = workers[0].shared.loads?.row(for: origin) else { return workers[0] }
        return workers.first { $0.loop.isCurrent } ?? workers[row.leastLoaded]
    }

    /// The connections that match finish their requests and take no more.
    package func retireConnections(where matches: @escaping @Sendable (Origin, ConnectionInfo) -> Bool) {
        for worker in workers { worker.withEachPool { pool in pool.retireConnections { matches(pool.origin, $0) } } }
    }

    /// What has been learnt was about origins under the old trust.
    package func trustWasReplaced() {
        health.update { health, _ in health.removeAll() }
        workers[0].shared.sessions.removeAll()
        for worker in workers { worker.withEachPool { $0.drainIfTrustIsReplaced() } }
    }

    /// One for each origin, of all loops and options together.
    package var snapshots: [PoolSnapshot] {
        get async {
            var all: [PoolSnapshot] = []
            for worker in workers { all += await worker.snapshots() }
            return Dictionary(all.map { ($0.origin, $0) }) { $0.merging($1) }.values.sorted { $0.origin < $1.origin }
        }
    }

    package func networkChanged() {
        health.update { health, _ in health.removeAll() }
        retireConnections { _, _ in true }
    }

    /// Closes every connection and fails what was on them.
    package func close() async {
        for worker in workers {
            await withCheckedContinuation { continuation in worker.close { continuation.resume() } }
        }
    }
}
