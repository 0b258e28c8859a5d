import DirectHTTP
import Synchronization

/// What the workers of a run have in common.
final class LoadRun: Sendable {
    /// A count that all loops add to.
    final class Counter: Sendable {
        private let count = Atomic(0)

        func next() -> Int { count.add(1, ordering: .relaxed).oldValue }
    }

    let client: DirectClient
    let plan: LoadPlan
    let source: RequestSource
    let log: RequestLog?
    /// When measuring starts.
    let start: Int
    let schedule: Schedule?
    /// For each address of a closed loop, the measured requests that it has been given.
    let claims: [Counter]
    /// A fault in what was asked for, which every request would meet. It ends the run.
    let mistake = Mutex<Failure?>(nil)

    init(client: DirectClient, plan: LoadPlan, source: RequestSource, log: RequestLog?, start: Int) {
        self.client = client
        self.plan = plan
        self.source = source
        self.log = log
        self.start = start
        schedule = plan.schedule(from: start)
        claims = (0..<plan.spread).map { _ in Counter() }
    }
}
