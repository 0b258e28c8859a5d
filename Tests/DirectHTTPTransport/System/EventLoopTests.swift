import DirectHTTPCore
import Synchronization
import Testing

@testable import DirectHTTPTransport

@Suite(.takesTurns) struct EventLoopTests {
    /// Unchecked: `timer` is touched only on the loop.
    private final class Work: LoopWork, TimerTarget, @unchecked Sendable {
        let loop: EventLoop
        let followed = Promise<Void>()
        let runs = Atomic(0)
        var timer = LoopTimer()
        let body: (Work) -> Void

        init(on loop: EventLoop, _ body: @escaping (Work) -> Void) { (self.loop, self.body) = (loop, body) }

        func runOnLoop() {
            #expect(loop.isCurrent)
            runs.add(1, ordering: .relaxed)
            body(self)
        }

        func timerFired() {
            timer.cancel(on: loop)
            followed.fulfil(with: .success(()))
        }
    }

    @Test func aCallerRunsWorkForASleepingLoopWhichThenKeepsItsDeadline() async throws {
        let work = Work(on: try EventLoop()) { $0.timer.set(at: .now + .milliseconds(1), for: $0, on: $0.loop) }
        work.loop.run(work, mayRunInline: true)
        let (runs, isSeated) = (work.runs.load(ordering: .relaxed), work.loop.isCurrent)
        #expect(runs == 1)
        #expect(!isSeated)
        try await work.followed.value
    }

    @Test func whatSuchWorkLeavesBehindWakesTheLoop() async throws {
        let work = Work(on: try EventLoop()) { work in
            work.loop.submit { work.followed.fulfil(with: .success(())) }
        }
        work.loop.run(work, mayRunInline: true)
        try await work.followed.value
    }

    @Test func workFromManyThreadsRunsOnceEachAndNeverAtTheSameTime() async throws {
        let (loop, finished) = (try EventLoop(), Promise<Void>())
        nonisolated(unsafe) var count = 0
        let work = Work(on: loop) { _ in count += 1 }
        await withDiscardingTaskGroup { group in
            for _ in 0..<8 { group.addTask { for _ in 0..<2000 { loop.run(work, mayRunInline: true) } } }
        }
        loop.submit { finished.fulfil(with: .success(())) }
        try await finished.value
        #expect(count == 16000)
    }
}
