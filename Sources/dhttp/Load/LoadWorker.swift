import DirectHTTP
import Synchronization

/// The callers of one loop. Each takes a turn from `Arrivals` and a request from `RequestSource`, sends it, has the
/// `ResponseCheck` judge the answer, and tells the `Recorder`. With steps, a turn is a round of a `VirtualUser`.
///
/// Unchecked: its variables are touched only by tasks on that loop until `run` returns.
final class LoadWorker: @unchecked Sendable {
    /// The metrics of the redirects and challenges of one caller's current request, and then of its answer.
    private final class Hops: Sendable {
        let metrics = Mutex<[RequestMetrics]>([])

        @Sendable func observe(_ event: ClientEvent) {
            if event.kind == .responseReceived, let hop = event.metrics { metrics.withLock { $0.append(hop) } }
        }

        var isEmpty: Bool { metrics.withLock { $0.isEmpty } }

        func take(before last: RequestMetrics?) -> [RequestMetrics] {
            metrics.withLock { exchange(&$0, with: []) }.dropLast(last?.firstByteTime == nil ? 0 : 1)
        }
    }

    /// What a caller keeps from one request to the next.
    private struct Caller {
        let lane: Int
        let addressIndex: Int
        let hops: Hops?
        var entry: RequestSource.Entry
        var entryIndex = -1
        /// Whether the entry has a template. Asking the entry would copy it.
        var varies = false
        var hasReusedConnection = false
        var now = LoadClock.now
    }

    let arrivals: Arrivals
    let recorder: Recorder
    /// By address index. Those that were due and never began count too.
    private(set) var scheduledRounds: [Int: Int] = [:]
    private(set) var completedRounds = 0
    private(set) var lastRoundStart = 0
    private let shared: LoadRun
    private let lanes: [LoadPlan.Lane]
    private let localAddresses: [IPAddress]
    /// By lane. Empty with a schedule, which no request may be held back from.
    private let slowStarts: [SlowStart]
    private var calls = 0

    init(_ shared: LoadRun, lanes: [LoadPlan.Lane]) {
        self.shared = shared
        self.lanes = lanes
        localAddresses = shared.plan.arguments.sources
        slowStarts = (shared.schedule == nil ? lanes : []).map { _ in
            SlowStart(connections: SlowStart.maxConnecting / lanes.count, streams: shared.plan.arguments.streams)
        }
        arrivals = Arrivals(shared, lanes: lanes)
        recorder = Recorder(for: shared)
    }

    /// The task must prefer the worker's loop. Cancelling it interrupts the run.
    func run() async {
        let hasSteps = !shared.source.steps.isEmpty
        let cookies = hasSteps ? shared.client.configuration.options.cookieJar?.fileContents : nil
        await withDiscardingTaskGroup { group in
            // Lane after lane in turn, so that a few requests still reach every address.
            for place in 0..<(lanes.map(\.callers).max() ?? 0) {
                for lane in lanes.indices where place < lanes[lane].callers {
                    if hasSteps {
                        group.addTask { await self.visit(as: place, in: lane, cookies: cookies) }
                    } else {
                        group.addTask { await self.call(in: lane) }
                    }
                }
            }
            if shared.schedule != nil { await arrivals.wakeCallers() }
        }
        for lane in lanes.indices {
            let addressIndex = lanes[lane].addressIndex
            arrivals.forEachUnsent(in: lane) { turn, count in
                let choice = shared.source.choose(turn.position, addressIndex: addressIndex)
                recorder.record(unsent: count, of: choice, intended: turn.intended)
                if hasSteps { scheduledRounds[addressIndex, default: 0] += count }
            }
        }
        recorder.flushLog()
    }

    private func call(in lane: Int) async {
        var caller = makeCaller(in: lane)
        while let turn = await nextTurn(of: &caller) {
            let choice = shared.source.choose(turn.position, addressIndex: caller.addressIndex)
            _ = await send(choice, by: &caller, intended: turn.intended, in: turn, as: nil)
        }
    }

    /// `cookies` is the file that each round's jar starts from.
    private func visit(as place: Int, in lane: Int, cookies: [UInt8]?) async {
        let source = shared.source
        let user = VirtualUser(number: lanes[lane].firstCaller + place, steps: source.steps)
        let slowStart = slowStarts.isEmpty ? nil : slowStarts[lane]
        var caller = makeCaller(in: lane)
        while let turn = await nextTurn(of: &caller) {
            do { try user.beginRound(withCookies: cookies) } catch {
                return shared.mistake.withLock { $0 = Failure(error) }
            }
            for (index, step) in source.steps.enumerated() {
                let choice = source.choice(of: index, addressIndex: caller.addressIndex)
                if let slowStart {
                    await slowStart.enter()
                    guard shared.goesOn else { return slowStart.leave(hasOpenedConnection: false) }
                    caller.now = LoadClock.now
                }
                // A round counts once it is sure to have a request.
                if index == 0, turn.isMeasured {
                    scheduledRounds[caller.addressIndex, default: 0] += 1
                    lastRoundStart = caller.now
                }
                caller.hasReusedConnection = false
                let intended = index == 0 && shared.schedule != nil ? turn.intended : caller.now
                let isSuccess = await send(choice, by: &caller, intended: intended, in: turn, as: user)
                slowStart?.leave(hasOpenedConnection: !caller.hasReusedConnection)
                if let problem = user.takeProblem(), turn.isMeasured { recorder.record(problem, of: choice) }
                let isLast = !isSuccess || index == source.steps.count - 1
                var pause = step.pause.map { Int.random(in: $0) } ?? 0
                if isLast {
                    if turn.isMeasured {
                        if isSuccess { completedRounds += 1 }
                        recorder.endedRounds.add(1, ordering: .relaxed)
                    }
                    // Nobody waits for a round that will not come.
                    pause = min(pause, arrivals.lastStart(in: lane) - caller.now + 1)
                }
                // Otherwise a user would spend measured time on a round that does not count.
                let endsWithWarmUp = !turn.isMeasured && shared.schedule == nil
                if endsWithWarmUp { pause = min(pause, shared.start - caller.now + 1) }
                guard await shared.pause(for: pause) else { return }
                caller.now = LoadClock.now
                if isLast || (endsWithWarmUp && caller.now >= shared.start) { break }
            }
        }
    }

    private func makeCaller(in lane: Int) -> Caller {
        Caller(
            lane: lane, addressIndex: lanes[lane].addressIndex, hops: shared.source.mayHop ? Hops() : nil,
            entry: shared.source.entries[0])
    }

    @inline(__always) private func nextTurn(of caller: inout Caller) async -> Arrivals.Turn? {
        guard !Task.isCancelled else { return nil }
        return shared.schedule == nil
            ? arrivals.claimTurn(in: caller.lane, at: caller.now)
            : await arrivals.awaitTurn(in: caller.lane, now: &caller.now)
    }

    /// Returns whether the request succeeded.
    @inline(__always) private func send(
        _ choice: RequestSource.Choice, by caller: inout Caller, intended: Int, in turn: Arrivals.Turn,
        as user: VirtualUser?
    ) async -> Bool {
        var choice = choice
        var times = Recorder.Times(turn: turn.intended, intended: intended, called: caller.now)
        do {
            try prepare(&choice, of: &caller, as: user)
            let response = try await shared.client.open(caller.entry.request)
            let verdict =
                if let user {
                    try await user.read(
                        response, check: caller.entry.check, captures: shared.source.steps[choice.entry].captures)
                } else {
                    try await caller.entry.check.verdict(reading: response)
                }
            caller.now = LoadClock.now
            times.ended = caller.now
            let metrics = response.body.metrics
            if user != nil { caller.hasReusedConnection = metrics.isConnectionReused }
            let earlier = caller.hops?.take(before: metrics)
            if turn.isMeasured {
                recorder.record(status: response.status.code, verdict, metrics, after: earlier, of: choice, times)
            }
            return verdict == .success
        } catch {
            times.ended = LoadClock.now
            record(error, of: choice, by: caller, times, isMeasured: turn.isMeasured)
            // A request can fail without ever suspending, which would keep the loop from all else.
            await Task.yield()
            caller.now = LoadClock.now
            return false
        }
    }

    @inline(__always) private func prepare(
        _ choice: inout RequestSource.Choice, of caller: inout Caller, as user: VirtualUser?
    ) throws(DirectError) {
        let source = shared.source
        if choice.entry != caller.entryIndex {
            caller.entryIndex = choice.entry
            caller.entry = source.entries[choice.entry]
            caller.varies = caller.entry.template != nil
            caller.entry.request.options.addresses = [source.endpoints[choice.endpoint].address]
            caller.entry.request.options.observer = caller.hops?.observe
        }
        if !localAddresses.isEmpty {
            caller.entry.request.options.sourceAddress = localAddresses[calls / lanes.count % localAddresses.count]
            calls += 1
        }
        if let user {
            caller.entry.request.options.cookieJar = user.jar
            choice.row = source.rows.map { Int($0.numbers[user.number]) }
        }
        guard caller.varies, let template = caller.entry.template else { return }
        try source.fill(
            template, into: &caller.entry.request, for: &choice, addressIndex: caller.addressIndex, user: user)
    }

    private func record(
        _ error: any Error, of choice: RequestSource.Choice, by caller: Caller, _ times: Recorder.Times,
        isMeasured: Bool
    ) {
        let direct = error as? DirectError
        // A value or a redirect that a server has chosen can make one request invalid, and must not end the run.
        let isServersChoice = caller.entry.template?.usesCaptures == true || caller.hops?.isEmpty == false
        let isMistake = direct?.code == .invalidConfiguration || (direct?.code == .invalidRequest && !isServersChoice)
        if isMistake { shared.mistake.withLock { $0 = Failure(error) } }
        let earlier = caller.hops?.take(before: direct?.metrics) ?? []
        if isMeasured { recorder.record(error, after: earlier, of: choice, times) }
    }
}
