import DirectHTTPCore
import Synchronization

/// A client's loops and what they share. Shared state is touched when connecting, never per request.
package final class Transport: Sendable {
    final class Shared: Sendable {
        let settings: ConnectionConfiguration
        let tls: TLSContexts
        let sessions = SessionCache()
        let health = Mutex(AddressHealth())

        init(_ settings: ConnectionConfiguration) {
            self.settings = settings
            tls = TLSContexts(keyLog: settings.keyLog)
        }
    }

    package let workers: [Worker]
    private let turn = Atomic<UInt>(0)

    /// There are never more loops than connections per origin, so that each loop's share is at least one.
    package init(loopCount: Int, settings: ConnectionConfiguration) throws(DirectError) {
        let shared = Shared(settings)
        let count = min(loopCount, settings.maxPerOrigin)
        workers = try (0..<count).map { index throws(DirectError) in
            func share(of total: Int) -> Int { total / count + (index < total % count ? 1 : 0) }
            return Worker(
                index: index, loop: try EventLoop(), shared: shared, maxConnections: share(of: settings.maxPerOrigin),
                maxWaiters: share(of: settings.maxWaitingRequests))
        }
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
