import DirectHTTP
import Dispatch
import Synchronization

/// A thread beside the loops that tells them when requests are due, draws the progress line and watches for signals
/// and breaches.
///
/// It sleeps in the kernel until the exact time, which is both finer and cheaper than a `Task.sleep` per request.
final class LoadPacer: Sendable {
    /// At high rates one tick starts several requests.
    private static let shortestPause = 250
    private static let longestPause = 20_000

    private let shared: LoadRun
    private let workers: [LoadWorker]
    private let showsProgress: Bool
    private let isOver = Atomic(false)

    init(_ shared: LoadRun, workers: [LoadWorker], showsProgress: Bool) {
        self.shared = shared
        self.workers = workers
        self.showsProgress = showsProgress
    }

    /// Runs the workers, each on its loop, and returns the CPU time that was used while measuring.
    func run(on loops: [any TaskExecutor]) async -> Int {
        Signals.catchStops()
        let cpuAtLaunch = LoadClock.cpuTime
        let work = Task {
            await withDiscardingTaskGroup { group in
                for (worker, loop) in zip(workers, loops) {
                    group.addTask(executorPreference: loop) { await worker.run() }
                }
            }
            isOver.store(true, ordering: .releasing)
        }
        let cpuAtStart: Int? = await withCheckedContinuation { continuation in
            DispatchQueue(label: "dhttp.pacer").async { continuation.resume(returning: self.pace(work)) }
        }
        await work.value
        return LoadClock.cpuTime - (shared.plan.arguments.warmUp == 0 ? cpuAtLaunch : cpuAtStart ?? cpuAtLaunch)
    }

    /// Returns the process's CPU time when measuring started.
    private func pace(_ work: Task<Void, Never>) -> Int? {
        var progress = showsProgress ? ProgressLine(shared) : nil
        var cpuAtStart: Int?
        var nextCheck = shared.start
        while !isOver.load(ordering: .acquiring) {
            if Signals.caught != nil || shared.mistake.withLock({ $0 != nil }) { work.cancel() }
            let now = LoadClock.now
            var next = now + Self.longestPause
            if now < shared.start {
                next = min(next, shared.start)
            } else {
                cpuAtStart = cpuAtStart ?? LoadClock.cpuTime
            }
            if now >= nextCheck {
                shared.stopIfBreached(at: now)
                nextCheck = now + Self.longestPause
            }
            if let schedule = shared.schedule {
                for worker in workers { worker.arrivals.ticks.continuation.yield() }
                let number = schedule.firstNumber(after: now)
                if number < schedule.numbers.upperBound { next = min(next, schedule.time(of: number)) }
            }
            progress?.update(at: now, from: workers.map(\.recorder))
            LoadClock.sleep(until: max(next, now + Self.shortestPause))
        }
        progress?.clear()
        return cpuAtStart
    }
}
