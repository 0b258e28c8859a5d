import Synchronization

/// Runs an attempt and, if it is slow, a hedge to another address. Each has a router, in a task of its own.
extension Router {
    typealias Send = @Sendable (inout Router) async throws -> Reply

    enum Role {
        case alone
        /// The attempt may be hedged, and says when its peer is known.
        case first(Promise<Started>)
        indirect case hedge(avoiding: Endpoint)

        var avoidedPeer: Endpoint? { if case .hedge(let peer) = self { peer } else { nil } }
    }

    /// An attempt whose peer is known, so that a hedge can avoid it.
    struct Started: Sendable {
        let attempt: Attempt
        let number: Int
        let origin: Origin
        let peer: Endpoint
    }

    private struct Outcome: Sendable {
        let router: Router
        let result: Result<Reply, any Error>
        /// False for an error, and for a status that is retried: the other attempt may still do better.
        let isAnswer: Bool

        var isHedge: Bool { router.role.avoidedPeer != nil }
        /// Where neither is an answer, a response says more than an error, and the first attempt more than its hedge.
        var rank: Int { (isAnswer ? 4 : 0) + ((try? result.get()) == nil ? 0 : 2) + (isHedge ? 0 : 1) }

        init(by router: Router, _ send: Send) async {
            var router = router
            do { result = .success(try await send(&router)) } catch { result = .failure(error) }
            self.router = router
            isAnswer = (try? result.get()).map { !router.call.retries.coversByDefault($0.head.status) } ?? false
        }
    }

    private func taking(_ role: Role) -> Router {
        var router = self
        router.role = role
        return router
    }

    /// The delay runs from when the attempt's peer is known, since the hedge has to avoid that one. The loser is
    /// cancelled and freed.
    mutating func hedge(_ attempt: Attempt, after delay: Interval, _ send: @escaping Send) async throws -> Reply {
        let started = Promise<Started>()
        let hedged = Mutex<Started?>(nil)
        let (winner, loser) = await withTaskGroup(of: Outcome?.self) { [self] group in
            group.addTask { await Outcome(by: taking(.first(started)), send) }
            group.addTask { @Sendable in
                guard let slow = try? await started.value, (try? await engine.clock.sleep(for: delay)) != nil else {
                    return nil
                }
                var second = taking(.hedge(avoiding: slow.peer))
                guard await second.hasRoute(for: slow.attempt), !Task.isCancelled, call.retries.affordHedge() else {
                    return nil
                }
                hedged.withLock { $0 = slow }
                second.current.number = slow.number
                second.reporter(for: attempt)?.report(.hedgeStarted, .peer(slow.peer))
                return await Outcome(by: second, send)
            }
            var (winner, loser): (Outcome?, Outcome?) = (nil, nil)
            for await case let outcome? in group {
                if outcome.isAnswer || hedged.withLock({ $0 == nil }) { group.cancelAll() }
                let wins = winner.map { !$0.isAnswer && $0.rank < outcome.rank } ?? true
                (winner, loser) = wins ? (outcome, winner) : (winner, outcome)
            }
            return (winner, loser)
        }
        guard let winner else { throw DirectError.cancelled }
        self = winner.router.taking(.alone)
        guard let loser else { return try winner.result.get() }
        try? loser.result.get().body.close()
        record.measured.hedgeCount += 1
        record.serverMayHaveSeenRequest = true
        if case .failure(let error as DirectError) = loser.result {
            loser.router.report(error, of: attempt, retryDelay: nil)
            // A wait in our own queue is not the peer's fault.
            if winner.isHedge, winner.isAnswer, error.code == .cancelled, error.phase != .queue,
                let slow = hedged.withLock({ $0 })
            {
                let end =
                    error.metrics?.connection.map { ExchangeEnd(.lostToHedge, on: $0, to: slow.origin) }
                    ?? ExchangeEnd(.lostToHedge, at: slow.peer, isQUIC: false, isFirst: true)
                engine.transport.record(end, to: slow.origin, hasOtherPeers: true)
            }
        }
        return try winner.result.get()
    }
}
