import Synchronization

/// Runs an attempt and, if it is slow, a hedge beside it. Each has a copy of the driver, in a task of its own.
enum Hedging {
    struct Outcome: Sendable {
        let driver: Driver
        let result: Result<Reply, any Error>
        /// False for an error, and for a status that is retried: the other attempt may still do better.
        let isAnswer: Bool
        var isHedge = false

        /// Where neither is an answer, a response says more than an error, and the first attempt more than its hedge.
        fileprivate var rank: Int { (isAnswer ? 4 : 0) + ((try? result.get()) == nil ? 0 : 2) + (isHedge ? 0 : 1) }
    }

    /// `awaitTurn` returns the hedge once it is due and paid for, or nil. The loser is cancelled and freed.
    static func race(
        _ first: @escaping @Sendable () async -> Outcome,
        awaitTurn: @escaping @Sendable () async -> (@Sendable () async -> Outcome)?
    ) async -> (winner: Outcome?, loser: Outcome?) {
        let isHedged = Atomic(false)
        return await withTaskGroup(of: Outcome?.self) { group in
            group.addTask { await first() }
            group.addTask { @Sendable in
                guard let hedge = await awaitTurn() else { return nil }
                isHedged.store(true, ordering: .relaxed)
                var outcome = await hedge()
                outcome.isHedge = true
                return outcome
            }
            var winner: Outcome?
            var loser: Outcome?
            for await case let outcome? in group {
                if outcome.isAnswer || !isHedged.load(ordering: .relaxed) { group.cancelAll() }
                let wins = winner.map { !$0.isAnswer && $0.rank < outcome.rank } ?? true
                loser = wins ? exchange(&winner, with: outcome) : outcome
            }
            try? loser?.result.get().body.close()
            return (winner, loser)
        }
    }
}
