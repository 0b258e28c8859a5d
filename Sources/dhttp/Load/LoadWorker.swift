import DirectHTTP
import Synchronization

/// The callers of one loop. Each takes a turn from `Arrivals` and a request from `RequestSource`, sends it, has the
/// `ResponseCheck` judge the answer, and tells the `Recorder`.
///
/// Unchecked: its variables are touched only by tasks on that loop until `run` returns.
final class LoadWorker: @unchecked Sendable {
    /// The metrics of the redirects and challenges of one caller's current request, and then of its answer.
    private final class Hops: Sendable {
        let metrics = Mutex<[RequestMetrics]>([])

        @Sendable func observe(_ event: ClientEvent) {
            if event.kind == .responseReceived, let hop = event.metrics { metrics.withLock { $0.append(hop) } }
        }

        func take(before last: RequestMetrics?) -> [RequestMetrics] {
            metrics.withLock { exchange(&$0, with: []) }.dropLast(last?.firstByteTime == nil ? 0 : 1)
        }
    }

    let arrivals: Arrivals
    let recorder: Recorder
    private let shared: LoadRun
    private let lanes: [LoadPlan.Lane]
    private var calls = 0

    init(_ shared: LoadRun, lanes: [LoadPlan.Lane]) {
        self.shared = shared
        self.lanes = lanes
        arrivals = Arrivals(shared, lanes: lanes)
        recorder = Recorder(for: shared)
    }

    /// The task must prefer the worker's loop. Cancelling it interrupts the run.
    func run() async {
        await withDiscardingTaskGroup { group in
            // In rounds, so that a few requests still reach every address.
            for round in 0..<(lanes.map(\.callers).max() ?? 0) {
                for lane in lanes.indices where round < lanes[lane].callers {
                    group.addTask { await self.call(in: lane) }
                }
            }
            if shared.schedule != nil { await arrivals.wakeCallers() }
        }
        for lane in lanes.indices {
            arrivals.forEachUnsent(in: lane) { turn, count in
                let choice = shared.source.choose(turn.position, addressIndex: lanes[lane].addressIndex)
                recorder.record(unsent: count, of: choice, intended: turn.intended)
            }
        }
        recorder.flushLog()
    }

    private func call(in lane: Int) async {
        let client = shared.client
        let source = shared.source
        let isOpenLoop = shared.schedule != nil
        let addressIndex = lanes[lane].addressIndex
        let localAddresses = shared.plan.arguments.sources
        let hops = source.mayHop ? Hops() : nil
        var entry = source.entries[0]
        var index = -1
        var now = LoadClock.now
        while !Task.isCancelled {
            let next =
                isOpenLoop ? await arrivals.awaitTurn(in: lane, now: &now) : arrivals.claimTurn(in: lane, at: now)
            guard let turn = next else { return }
            var choice = source.choose(turn.position, addressIndex: addressIndex)
            if choice.entry != index {
                index = choice.entry
                entry = source.entries[index]
                entry.request.options.addresses = [source.endpoints[choice.endpoint].address]
                entry.request.options.observer = hops?.observe
            }
            if !localAddresses.isEmpty {
                entry.request.options.sourceAddress = localAddresses[calls / lanes.count % localAddresses.count]
                calls += 1
            }
            var times = Recorder.Times(intended: turn.intended, called: now)
            do {
                if let template = entry.template {
                    choice.row = try source.fill(
                        template, into: &entry.request, entry: index, addressIndex: addressIndex)
                }
                let check = entry.check
                let answer = try await client.stream(entry.request) { head, body in
                    var search = TextSearch(for: check.texts)
                    for try await chunk in body { search.read(chunk) }
                    return (status: head.status.code, hasTexts: search.hasFoundAll, metrics: body.metrics)
                }
                now = LoadClock.now
                times.ended = now
                let earlier = hops?.take(before: answer.metrics) ?? []
                guard turn.isMeasured else { continue }
                let verdict = check.verdict(status: answer.status, hasTexts: answer.hasTexts)
                recorder.record(status: answer.status, verdict, answer.metrics, after: earlier, of: choice, times)
            } catch {
                let direct = error as? DirectError
                if direct?.code == .invalidRequest || direct?.code == .invalidConfiguration {
                    return shared.mistake.withLock { $0 = Failure(error) }
                }
                times.ended = LoadClock.now
                let earlier = hops?.take(before: direct?.metrics) ?? []
                if turn.isMeasured { recorder.record(error, after: earlier, of: choice, times) }
                // A request can fail without ever suspending, which would keep the loop from all else.
                await Task.yield()
                now = LoadClock.now
            }
        }
    }
}
