import Synchronization

/// A client's `OutlierDetector`. While no peer is failing, a request only reads one flag of it.
final class Outliers: Sendable {
    /// Connecting to an ejected peer must not cost its probe the whole connect timeout.
    private static let probePatience = Interval.seconds(1)

    private let detector = Mutex(OutlierDetector())
    private let hasRecords = Atomic(false)
    private let clock: @Sendable () -> Instant

    init(clock: @escaping @Sendable () -> Instant) { self.clock = clock }

    /// The routes without the peers to avoid. Nil if there are none.
    func narrow(_ routes: Routes, for request: DirectRequest, retries: Retries) -> Routes? {
        guard routes.demand.peers.count > 1, hasRecords.load(ordering: .relaxed) || !retries.tried.isEmpty else {
            return nil
        }
        let canRecover = retries.hasPolicy && request.isIdempotent && request.body?.isReplayable != false
        let choice = update { detector, now in
            detector.choose(
                from: routes.demand.peers, route: routes.origin.key, tried: retries.tried, canRecover: canRecover,
                now: now)
        }
        guard choice.peers.count < routes.demand.peers.count else { return nil }
        var narrowed = routes
        narrowed.demand.peers = choice.peers
        if choice.isProbe { narrowed.patience = min(routes.patience, Self.probePatience) }
        return narrowed
    }

    func record(_ status: ResponseStatus, from exchange: Exchange, on routes: Routes) {
        // These two are about the request, and every peer would answer the same.
        let isFailure = status.code >= 500 && status.code != 501 && status.code != 505
        guard routes.demand.peers.count > 1, isFailure || hasRecords.load(ordering: .relaxed),
            let peer = exchange.summary.metrics.connection?.remote
        else { return }
        update {
            isFailure ? $0.failed(routes.origin.key, at: peer, now: $1) : $0.succeeded(routes.origin.key, at: peer)
        }
    }

    func record(_ error: DirectError, on routes: Routes) {
        guard routes.demand.peers.count > 1, error.isTransient, let peer = error.metrics?.connection?.remote else {
            return
        }
        update { $0.failed(routes.origin.key, at: peer, now: $1) }
    }

    func removeAll() { update { detector, _ in detector = OutlierDetector() } }

    private func update<Result: Sendable>(_ change: (inout OutlierDetector, _ now: Instant) -> Result) -> Result {
        let now = clock()
        return detector.withLock { detector in
            defer { hasRecords.store(!detector.isEmpty, ordering: .relaxed) }
            return change(&detector, now)
        }
    }
}
