import Synchronization

/// A client's `OutlierDetector`. While no peer is failing, a request only reads one flag of it.
final class Outliers: PeerRecorder {
    /// Connecting to an ejected peer must not cost its probe the whole connect timeout.
    private static let probePatience = Interval.seconds(1)

    private let detector = Mutex(OutlierDetector())
    private let hasRecords = Atomic(false)
    private let clock: @Sendable () -> Instant

    init(clock: @escaping @Sendable () -> Instant) { self.clock = clock }

    /// The routes without the peers to avoid. Nil if there are none.
    func narrow(_ routes: Routes, for request: DirectRequest, retries: Retries) -> Routes? {
        guard hasRecords.load(ordering: .relaxed) || !retries.tried.isEmpty else { return nil }
        let canRecover = retries.hasPolicy && request.canBeSentTwice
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

    func exchangeEnded(at peer: Endpoint, of origin: Origin, status: Int?, error: DirectError?) {
        // 501 and 505 are about the request, and every peer would answer the same.
        let isServerError = status.map { $0 >= 500 && $0 != 501 && $0 != 505 } ?? false
        if isServerError || error.map({ $0.isTransient && $0.loss == nil }) == true {
            update { $0.failed(origin.key, at: peer, now: $1) }
        } else if status != nil, hasRecords.load(ordering: .relaxed) {
            update { detector, _ in detector.succeeded(origin.key, at: peer) }
        }
    }

    var all: [PeerFailures] { detector.withLock { $0.all } }

    func removeAll() { update { detector, _ in detector = OutlierDetector() } }

    private func update<Result: Sendable>(_ change: (inout OutlierDetector, _ now: Instant) -> Result) -> Result {
        let now = clock()
        return detector.withLock { detector in
            defer { hasRecords.store(!detector.isEmpty, ordering: .relaxed) }
            return change(&detector, now)
        }
    }
}
