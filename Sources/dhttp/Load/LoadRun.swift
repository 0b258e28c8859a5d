import DirectHTTP
import Synchronization

/// What the workers of a run have in common.
final class LoadRun: Sendable {
    /// A count that all loops add to.
    final class Counter: Sendable {
        private let count = Atomic(0)

        var value: Int { count.load(ordering: .relaxed) }

        @discardableResult func next() -> Int { count.add(1, ordering: .relaxed).oldValue }
    }

    let client: DirectClient
    let plan: LoadPlan
    let source: RequestSource
    let thresholds: [Threshold]
    /// The requests that have thresholds of their own, and so are also counted at each address.
    let judgedNames: [String]
    /// For each entry, its place in `judgedNames`.
    let judgedIndices: [Int?]
    let log: RequestLog?
    /// When measuring starts.
    let start: Int
    let schedule: Schedule?
    /// For each address of a closed loop, the measured requests that it has been given.
    let claims: [Counter]
    let watch: BreachWatch?
    /// A fault in what was asked for, which every request would meet. It ends the run.
    let mistake = Mutex<Failure?>(nil)
    private let stop = Promise<Void>()
    private let endTime: Atomic<Int>
    private let foundBreach = Mutex<String?>(nil)

    init(
        client: DirectClient, plan: LoadPlan, source: RequestSource, thresholds: [Threshold], log: RequestLog?,
        start: Int
    ) {
        self.client = client
        self.plan = plan
        self.source = source
        self.thresholds = thresholds
        self.log = log
        self.start = start
        let names = source.entries.count > 1 ? thresholds.compactMap(\.request).unique : []
        judgedNames = names
        judgedIndices = source.entries.map { names.firstIndex(of: $0.name) }
        schedule = plan.schedule(from: start)
        claims = (0..<plan.spread).map { _ in Counter() }
        watch = plan.arguments.stopsOnBreach ? BreachWatch(thresholds, plan: plan, source: source, start: start) : nil
        endTime = Atomic(schedule == nil ? plan.duration.map { start + $0 } ?? .max : .max)
    }

    /// From then on no turn starts: the end of a closed loop's time, or the moment of a breach.
    var end: Int { endTime.load(ordering: .relaxed) }

    /// The threshold that stopped the run, and where.
    var breach: String? { foundBreach.withLock { $0 } }

    /// False once the run is stopped or interrupted.
    var goesOn: Bool { !Task.isCancelled && (watch == nil || breach == nil) }

    /// Requests in flight may finish, since the report would otherwise lack the slowest.
    func stopIfBreached(at now: Int) {
        guard now < min(end, schedule?.end ?? .max), let found = watch?.breach(at: now) else { return }
        foundBreach.withLock { $0 = found }
        endTime.store(now, ordering: .relaxed)
        stop.fulfil(with: .success(()))
    }

    /// Returns false if the run is stopped or interrupted, at once if that happens meanwhile.
    func pause(for time: Int) async -> Bool {
        if time > 0 {
            try? await ClientClock.system.sleep(for: Interval(microseconds: time), shutdown: stop)
        }
        return goesOn
    }
}
