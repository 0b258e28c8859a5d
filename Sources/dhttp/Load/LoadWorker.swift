import DirectHTTP
import Synchronization

/// The callers of one loop. Each sends one request after another.
///
/// Unchecked: its variables are touched only by tasks on that loop until `run` returns. Other threads use `ticks`
/// and the atomics.
final class LoadWorker: @unchecked Sendable {
    /// What the workers of a run have in common.
    final class Shared: Sendable {
        let client: DirectClient
        let plan: LoadPlan
        let targets: Targets
        /// When measuring starts.
        let start: Int
        let schedule: Schedule?
        /// How many measured requests a closed loop has handed out.
        fileprivate let claimed = Atomic(0)
        /// A fault in what was asked for, which every request would meet. It ends the run.
        let mistake = Mutex<Failure?>(nil)

        init(client: DirectClient, plan: LoadPlan, targets: Targets, start: Int) {
            self.client = client
            self.plan = plan
            self.targets = targets
            self.start = start
            schedule = plan.arguments.rate.map {
                Schedule(
                    rate: $0, start: start, count: plan.requests ?? 0, warmUp: plan.arguments.warmUp,
                    grace: plan.arguments.grace)
            }
        }
    }

    private struct Turn {
        let request: Int
        let intended: Int
        let isMeasured: Bool
    }

    private struct Lane {
        let plan: LoadPlan.Lane
        var share: Schedule.Share?
        /// Callers that wait for the schedule.
        var idle: [UnsafeContinuation<Int?, Never>] = []
    }

    /// For the progress line.
    let ended = Atomic(0)
    let failed = Atomic(0)
    let totalLatency = Atomic(0)
    /// Says that a request may have become due.
    let ticks = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))

    @exclusivity(unchecked) private(set) var recorder: Recorder
    @exclusivity(unchecked) private(set) var scheduled = 0
    private(set) var lateStarts = 0
    private let shared: Shared
    /// From then on nobody would wake a caller that waits.
    private var hasStoppedWaking = false
    private var lastTick = 0
    @exclusivity(unchecked) private var lanes: [Lane]
    @exclusivity(unchecked) private var calls = 0

    init(_ shared: Shared, lanes: [LoadPlan.Lane]) {
        self.shared = shared
        recorder = Recorder(endpointCount: shared.targets.endpoints.count)
        self.lanes = lanes.map { lane in
            Lane(
                plan: lane, share: shared.schedule.map { .init(of: $0, offset: lane.offset, stride: lane.stride) })
        }
    }

    /// The task must prefer the worker's loop. Cancelling it interrupts the run.
    func run() async {
        await withDiscardingTaskGroup { group in
            // In rounds, so that a few requests still reach every address.
            for round in 0..<(lanes.map(\.plan.callers).max() ?? 0) {
                for lane in lanes.indices where round < lanes[lane].plan.callers {
                    group.addTask { await self.call(in: lane) }
                }
            }
            if shared.schedule != nil { await wakeCallers() }
        }
        for lane in lanes { countUnsent(in: lane) }
    }

    private func call(in lane: Int) async {
        let client = shared.client
        let addressIndex = lanes[lane].plan.addressIndex
        let sources = shared.plan.arguments.sources
        var request = shared.targets.requests[0]
        var index = -1
        var now = LoadClock.now
        while !Task.isCancelled {
            let next = shared.schedule == nil ? claimTurn(at: now) : await awaitTurn(in: lane, now: &now)
            guard let turn = next else { return }
            let route = shared.targets.route(of: turn.request, addressIndex: addressIndex)
            if turn.request != index {
                index = turn.request
                request = shared.targets.requests[index]
                request.options.addresses = route.addresses
            }
            if !sources.isEmpty { request.options.sourceAddress = sources[calls / lanes.count % sources.count] }
            calls += 1
            let called = now
            do {
                let (status, metrics) = try await client.stream(request) { head, body in
                    for try await _ in body {}
                    return (head.status.code, body.metrics)
                }
                now = LoadClock.now
                guard turn.isMeasured else { continue }
                recorder.record(
                    status: status, metrics, at: route.endpoint,
                    Recorder.Times(intended: turn.intended, called: called, ended: now))
                publish(latency: now - turn.intended, isFailure: status >= 400)
            } catch {
                if let code = (error as? DirectError)?.code, code == .invalidRequest || code == .invalidConfiguration {
                    return shared.mistake.withLock { $0 = Failure(error) }
                }
                if turn.isMeasured {
                    let times = Recorder.Times(intended: turn.intended, called: called, ended: LoadClock.now)
                    recorder.record(error, at: route.endpoint, times)
                    publish(latency: times.ended - times.intended, isFailure: true)
                }
                // A request can fail without ever suspending, which would keep the loop from all else.
                await Task.yield()
                now = LoadClock.now
            }
        }
    }

    /// This loop is the only writer, so a plain store will do.
    private func publish(latency: Int, isFailure: Bool) {
        ended.store(ended.load(ordering: .relaxed) + 1, ordering: .relaxed)
        totalLatency.store(totalLatency.load(ordering: .relaxed) &+ latency, ordering: .relaxed)
        if isFailure { failed.store(failed.load(ordering: .relaxed) + 1, ordering: .relaxed) }
    }

    // MARK: The closed loop

    private func claimTurn(at now: Int) -> Turn? {
        let count = shared.targets.requests.count
        guard now >= shared.start else { return Turn(request: calls % count, intended: now, isMeasured: false) }
        guard now - shared.start < shared.plan.duration ?? .max else { return nil }
        let number = shared.claimed.add(1, ordering: .relaxed).oldValue
        guard number < shared.plan.requests ?? .max else { return nil }
        scheduled += 1
        return Turn(request: number % count, intended: now, isMeasured: true)
    }

    // MARK: The open loop

    /// A caller that finds a request due takes it at once, so a busy loop needs no timer.
    private func awaitTurn(in lane: Int, now: inout Int) async -> Turn? {
        guard let schedule = shared.schedule, let step = lanes[lane].share?.step(at: now), step != .done else {
            return nil
        }
        if case .start(let number) = step { return turn(number, of: schedule) }
        guard !hasStoppedWaking, let number = await withUnsafeContinuation({ lanes[lane].idle.append($0) }) else {
            return nil
        }
        now = LoadClock.now
        let turn = turn(number, of: schedule)
        if turn.isMeasured, now - turn.intended > LoadReport.noticeableLag { lateStarts += 1 }
        return turn
    }

    private func turn(_ number: Int, of schedule: Schedule) -> Turn {
        Turn(request: request(numbered: number), intended: schedule.time(of: number), isMeasured: number >= 0)
    }

    /// Every address goes through the whole list of requests.
    private func request(numbered number: Int) -> Int {
        abs(number) / shared.plan.spread % shared.targets.requests.count
    }

    private func wakeCallers() async {
        for await _ in ticks.stream {
            let now = LoadClock.now
            if !Task.isCancelled { lastTick = now }
            for lane in lanes.indices {
                while !lanes[lane].idle.isEmpty, case .start(let number) = lanes[lane].share?.step(at: now) {
                    lanes[lane].idle.removeLast().resume(returning: number)
                }
            }
            // A copy takes the step, so that no request is claimed.
            let isDone = lanes.allSatisfy { lane in
                var share = lane.share
                return share?.step(at: now) == .done
            }
            if isDone { break }
        }
        hasStoppedWaking = true
        for lane in lanes.indices {
            while let caller = lanes[lane].idle.popLast() { caller.resume(returning: nil) }
        }
    }

    private func countUnsent(in lane: Lane) {
        guard let share = lane.share else { return }
        // What became due after an interrupted run's last tick was never offered to a caller.
        let (started, unsent) = share.account(at: Task.isCancelled ? lastTick : LoadClock.now)
        scheduled += started + unsent
        // The requests repeat, so one pass over them attributes any backlog.
        let period = shared.targets.requests.count
        for index in 0..<min(unsent, period) {
            let request = request(numbered: share.offset + (started + index) * share.stride)
            let endpoint = shared.targets.route(of: request, addressIndex: lane.plan.addressIndex).endpoint
            recorder.tallies[endpoint].unsent += (unsent - index + period - 1) / period
        }
    }
}
