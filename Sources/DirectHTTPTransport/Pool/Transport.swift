import DirectHTTPCore
import Synchronization

/// A client's loops and what they share. No lock of theirs is taken per request.
package final class Transport: Sendable {
    final class Shared: Sendable {
        let settings: ConnectionConfiguration
        let tls: TLSContexts
        let sessions = SessionCache()
        let health = Mutex(AddressHealth())
        /// The origins that have answered HTTP_1_1_REQUIRED.
        let http1Origins = Mutex(BoundedMap<RouteKey, Bool>(capacity: 1024))
        /// Nil with one loop.
        let loads: LoopLoads?

        init(_ settings: ConnectionConfiguration, loopCount: Int) {
            loads = loopCount > 1 ? LoopLoads(loopCount: loopCount) : nil
            self.settings = settings
            tls = TLSContexts(keyLog: settings.keyLog)
        }
    }

    package let workers: [Worker]
    private let turn = Atomic<UInt>(0)

    /// There are never more loops than connections per origin, so that each loop's share is at least one.
    package init(loopCount: Int, settings: ConnectionConfiguration) throws(DirectError) {
        let count = min(loopCount, settings.connectionLimit)
        let shared = Shared(settings, loopCount: count)
        workers = try (0..<count).map { index throws(DirectError) in
            func share(of total: Int) -> Int { total / count + (index < total % count ? 1 : 0) }
            return Worker(
                index: index, loop: try EventLoop(), shared: shared,
                maxConnections: share(of: settings.connectionLimit),
                maxWaiters: share(of: settings.maxWaitingRequests))
        }
        for worker in workers { worker.join(workers) }
    }

    deinit {
        for worker in workers { worker.close {} }
    }

    /// The caller's own loop if it runs on one, otherwise each in turn.
    package func nextWorker() -> Worker {
        guard workers.count > 1 else { return workers[0] }
        return workers.first { $0.loop.isCurrent }
            ?? workers[Int(turn.wrappingAdd(1, ordering: .relaxed).oldValue % UInt(workers.count))]
    }

    /// The caller's own loop if it runs on one, otherwise the one that has least to do for the origin.
    package func worker(for origin: Origin) -> Worker {
        guard let row = workers[0].shared.loads?.row(for: origin) else { return workers[0] }
        return workers.first { $0.loop.isCurrent } ?? workers[row.leastLoaded]
    }

    /// The connections that match finish their requests and take no more.
    package func retireConnections(where matches: @escaping @Sendable (_ host: String, _ peer: IPAddress) -> Bool) {
        for worker in workers { worker.retireConnections(where: matches) }
    }

    package func networkChanged() {
        workers[0].shared.health.withLock { $0 = AddressHealth() }
        retireConnections { _, _ in true }
    }

    /// Closes every connection and fails what was on them.
    package func close() async {
        for worker in workers {
            await withCheckedContinuation { continuation in worker.close { continuation.resume() } }
        }
    }
}
