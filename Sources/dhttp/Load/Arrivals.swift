/// The arrival process of one loop: when each of its callers starts its next request.
///
/// Unchecked: its variables are touched only by tasks on that loop. Other threads use `ticks`.
final class Arrivals: @unchecked Sendable {
    struct Turn {
        /// Among those of its address.
        let position: Int
        let intended: Int
        let isMeasured: Bool
    }

    private struct Lane {
        let addressIndex: Int
        var share: Schedule.Share?
        /// Callers that wait for the schedule.
        var idle: ArraySlice<UnsafeContinuation<Int?, Never>> = []
    }

    /// Says that a request may have become due.
    let ticks = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
    /// Requests that had a free caller and still started late.
    private(set) var lateStarts = 0

    private let run: LoadRun
    private var lanes: [Lane]
    private var warmUpCount = 0
    /// From then on nobody would wake a caller that waits.
    private var hasStoppedWaking = false
    private var lastTick = 0

    init(_ run: LoadRun, lanes: [LoadPlan.Lane]) {
        self.run = run
        self.lanes = lanes.map { lane in
            Lane(
                addressIndex: lane.addressIndex,
                share: run.schedule.map { .init(of: $0, offset: lane.offset, stride: lane.stride) })
        }
    }

    /// After this time, no turn of the lane starts. It is zero once they are all taken.
    func lastStart(in lane: Int) -> Int {
        if let share = lanes[lane].share {
            return share.next < share.schedule.numbers.upperBound ? share.schedule.cutoff : 0
        }
        let addressIndex = lanes[lane].addressIndex
        return addressIndex + run.claims[addressIndex].value * run.plan.spread < run.plan.requests ?? .max ? run.end : 0
    }

    // MARK: The closed loop

    /// Each address gets its share of a count, so that one which refuses quickly cannot use it up.
    func claimTurn(in lane: Int, at now: Int) -> Turn? {
        guard now >= run.start else {
            warmUpCount += 1
            return Turn(position: warmUpCount, intended: now, isMeasured: false)
        }
        guard now < run.end else { return nil }
        let addressIndex = lanes[lane].addressIndex
        let position = run.claims[addressIndex].next()
        guard addressIndex + position * run.plan.spread < run.plan.requests ?? .max else { return nil }
        return Turn(position: position, intended: now, isMeasured: true)
    }

    // MARK: The open loop

    /// A caller that finds a request due takes it at once, so a busy loop needs no timer.
    func awaitTurn(in lane: Int, now: inout Int) async -> Turn? {
        guard let schedule = run.schedule, now < run.end, let step = lanes[lane].share?.step(at: now), step != .done
        else {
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

    /// Returns when the schedule is over.
    func wakeCallers() async {
        // Users take turns, so that all their rows are used. Otherwise the caller that ran last is the cheapest to run.
        let takesOldest = !run.source.steps.isEmpty
        for await _ in ticks.stream {
            let now = LoadClock.now
            guard now < run.end else { break }
            if !Task.isCancelled { lastTick = now }
            for lane in lanes.indices {
                while !lanes[lane].idle.isEmpty, case .start(let number) = lanes[lane].share?.step(at: now) {
                    let caller = takesOldest ? lanes[lane].idle.removeFirst() : lanes[lane].idle.removeLast()
                    caller.resume(returning: number)
                }
            }
            // A copy takes the step, so that no request is claimed.
            let isDone = lanes.allSatisfy { lane in
                var share = lane.share
                return share?.step(at: now) == .done
            }
            // The last stages may ask for no request, and still last.
            if isDone, now - run.start >= run.plan.duration ?? 0 { break }
        }
        hasStoppedWaking = true
        for lane in lanes.indices {
            while let caller = lanes[lane].idle.popLast() { caller.resume(returning: nil) }
        }
    }

    /// Gives the requests that were due and never started: all of a few, and of many an even sample, in which each
    /// stands for `count`.
    func forEachUnsent(in lane: Int, _ body: (Turn, _ count: Int) -> Void) {
        guard let share = lanes[lane].share else { return }
        // What became due after the last tick of a run that was cut short was never offered to a caller.
        let (started, unsent) = share.account(at: Task.isCancelled || run.breach != nil ? lastTick : LoadClock.now)
        let step = (unsent / 100_000) | 1
        for index in stride(from: 0, to: unsent, by: step) {
            body(turn(share.offset + (started + index) * share.stride, of: share.schedule), min(step, unsent - index))
        }
    }

    private func turn(_ number: Int, of schedule: Schedule) -> Turn {
        Turn(position: abs(number) / run.plan.spread, intended: schedule.time(of: number), isMeasured: number >= 0)
    }
}
