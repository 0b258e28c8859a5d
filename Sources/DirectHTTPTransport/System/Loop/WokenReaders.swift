import CDirectSystem
import DirectHTTPCore
import Dispatch
import Synchronization

/// A task that waits for an event from a loop.
typealias Reader = UnsafeContinuation<WakeReason, Never>

enum WakeReason {
    case byLoop
    /// There was an event already, or the task was cancelled.
    case withoutLoop
    /// Another task is waiting already.
    case refused
}

/// Counts the readers that a loop has woken and that have not run yet.
///
/// If they queue for the loop's own processor, each response that comes would preempt them, only to join their queue.
/// So the loop then gives way until they have run, and finds their requests and the responses in batches. Without this, a
/// service's GET over HTTP/2 on one core takes a fifth more CPU.
struct WokenReaders: ~Copyable, Sendable {
    /// Giving way costs a change of threads itself.
    private static let shortestQueue = 4
    static let longestWait = Interval.milliseconds(1)

    private let count = Atomic(0)
    /// Where the last one ran.
    private let processor = Atomic<Int32>(.min)
    private let isAwaited = Atomic(false)
    private let allRan = DispatchSemaphore(value: 0)

    /// For the reader, in its own task. Returns false if it was refused.
    func note(_ reason: WakeReason) -> Bool {
        guard reason == .byLoop else { return reason != .refused }
        processor.store(direct_processor(), ordering: .relaxed)
        if count.subtract(1, ordering: .sequentiallyConsistent).newValue == 0, stopWaiting() { allRan.signal() }
        return true
    }

    // MARK: On the loop

    func wake(_ readers: [Reader]) {
        // Below zero if those that were given up on have run after all.
        count.add(readers.count - min(0, count.load(ordering: .relaxed)), ordering: .relaxed)
        for reader in readers { reader.resume(returning: .byLoop) }
    }

    var areQueueingHere: Bool {
        count.load(ordering: .relaxed) >= Self.shortestQueue && processor.load(ordering: .relaxed) == direct_processor()
    }

    /// Those that take longer are forgotten, so that a busy actor's tasks hold the loop up only once.
    func giveWay(for limit: Interval) {
        isAwaited.store(true, ordering: .sequentiallyConsistent)
        if count.load(ordering: .sequentiallyConsistent) > 0,
            allRan.wait(timeout: .now() + .nanoseconds(Int(limit.nanoseconds))) == .success
        {
            return
        }
        count.store(0, ordering: .relaxed)
        // Otherwise a reader has just signalled, or is about to.
        if !stopWaiting() { allRan.wait() }
    }

    private func stopWaiting() -> Bool { isAwaited.exchange(false, ordering: .sequentiallyConsistent) }
}
