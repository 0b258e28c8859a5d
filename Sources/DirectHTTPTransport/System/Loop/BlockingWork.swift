import CDirectSystem
import DirectHTTPCore
import Dispatch
import Synchronization

/// Runs calls that block on a bounded number of our own threads. Dispatch's would be taken from the host's queues.
///
/// While all threads are stuck, one more starts every 100 ms. A thread that finds no work for two seconds ends.
package final class BlockingWork: Sendable {
    private typealias Job = @Sendable () -> Void

    private struct State {
        var jobs = TicketQueue<Job>()
        var lastTicket = 0
        var startedCount = 0
        var threadCount = 0
        var idleCount = 0
        var isWatched = false
    }

    package static let files = BlockingWork(threads: 8...64, servesNewestFirst: false)
    /// Newest first, so that a name which resolves does not wait behind a backlog of dead ones.
    package static let lookups = BlockingWork(threads: 64...256, servesNewestFirst: true)

    private let threads: ClosedRange<Int>
    private let servesNewestFirst: Bool
    private let state = Mutex(State())
    private let wakeUps = DispatchSemaphore(value: 0)

    private init(threads: ClosedRange<Int>, servesNewestFirst: Bool) {
        self.threads = threads
        self.servesNewestFirst = servesNewestFirst
    }

    /// Each holds a descriptor permit.
    package var threadCount: Int { state.withLock { $0.threadCount } }

    /// A cancelled caller returns at once. Work that has not begun is dropped, and so is the result of work that has.
    package func run<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
        let promise = Promise<Value>()
        let ticket = start { promise.fulfil(with: Result(catching: work)) }
        defer { _ = state.withLock { $0.jobs.remove(ticket) } }
        return try await promise.value
    }

    @discardableResult package func start(_ job: @escaping @Sendable () -> Void) -> Int {
        let (ticket, isTaken) = state.withLock { state in
            state.lastTicket += 1
            state.jobs.append(job, as: state.lastTicket)
            let isTaken = state.idleCount > 0
            if isTaken { state.idleCount -= 1 }
            return (state.lastTicket, isTaken)
        }
        if isTaken {
            wakeUps.signal()
        } else if !addThread(upTo: threads.lowerBound), !state.withLock({ exchange(&$0.isWatched, with: true) }) {
            if !Self.detachThread(watch) { state.withLock { $0.isWatched = false } }
        }
        return ticket
    }

    private func addThread(upTo limit: Int) -> Bool {
        let count = state.withLock { state in
            if state.threadCount >= limit { return 0 }
            state.threadCount += 1
            return state.threadCount
        }
        guard count > 0 else { return false }
        // Each call may have a socket or a file open.
        let budget = DescriptorBudget.shared
        if let permit = count <= 4 ? budget.charge() : budget.take(.shortLived),
            Self.detachThread({ withExtendedLifetime(permit, self.serve) })
        {
            return true
        }
        state.withLock { $0.threadCount -= 1 }
        return false
    }

    private func serve() {
        repeat {
            while let job = takeJobOrRest() { job() }
        } while awaitWakeUp()
    }

    private func takeJobOrRest() -> Job? {
        state.withLock { state in
            let job = state.jobs.remove(servesNewestFirst ? state.jobs.newest : state.jobs.oldest)
            if job == nil { state.idleCount += 1 } else { state.startedCount += 1 }
            return job
        }
    }

    private func awaitWakeUp() -> Bool {
        while wakeUps.wait(timeout: .now() + .seconds(2)) == .timedOut {
            // Unless a wake-up is on its way to every idle thread.
            let ends = state.withLock { state in
                guard state.idleCount > 0 else { return false }
                state.idleCount -= 1
                state.threadCount -= 1
                return true
            }
            if ends { return false }
        }
        return true
    }

    private func watch() {
        while true {
            let before = state.withLock { $0.startedCount }
            blockThread(for: .milliseconds(100))
            let (isWatched, isStuck) = state.withLock { state in
                state.isWatched = state.jobs.count > 0
                return (state.isWatched, state.startedCount == before)
            }
            guard isWatched else { return }
            if isStuck { _ = addThread(upTo: threads.upperBound) }
        }
    }

    private static func detachThread(_ body: @escaping @Sendable () -> Void) -> Bool {
        let box = Unmanaged.passRetained(ThreadBody(body))
        let hasStarted = direct_detach_thread(
            { box in
                if let box { Unmanaged<ThreadBody>.fromOpaque(box).takeRetainedValue().run() }
                return nil
            }, box.toOpaque())
        if !hasStarted { box.release() }
        return hasStarted
    }
}

private final class ThreadBody: Sendable {
    let run: @Sendable () -> Void

    init(_ run: @escaping @Sendable () -> Void) { self.run = run }
}
