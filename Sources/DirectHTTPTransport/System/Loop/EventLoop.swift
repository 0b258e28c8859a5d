import DirectHTTPCore
import Dispatch
import Synchronization

protocol LoopWork: AnyObject {
    func runOnLoop()
}

protocol Watcher: AnyObject {
    func descriptorBecameReady(_ readiness: Readiness)
}

/// A serial queue with one Dispatch read source over its own poller and one timer source over its own deadlines.
///
/// Both sources live as long as the loop: libdispatch is slow, and has crashed, when sources come and go per socket.
///
/// Unchecked: `inbox`, `runningThread`, `wokenReaders` and `Poller.wake` are for any thread; all else needs the `runLock`.
package final class EventLoop: TaskExecutor, @unchecked Sendable {
    /// Returning to Dispatch costs two thread hops at the next event, so the handler waits this long for one.
    private static let linger = Interval.milliseconds(10)

    /// Timers that are this late show that the process was stopped. Its peers get as long again to be heard.
    static let stallGrace = Interval.milliseconds(100)

    private enum Item {
        case job(UnownedJob)
        case work(any LoopWork)
        case call(@Sendable () -> Void)
    }

    /// Unchecked: the submitter has given the item up, and it runs only on the loop.
    private struct Inbox: @unchecked Sendable {
        var items: [Item] = []
        var needsWake = true
        /// The loop went to sleep with no exchange in flight, and nobody has run one inline since.
        var isIdle = true
    }

    private enum Pause {
        case poll(Interval)
        case giveWay(Interval)
        /// Leaves the waiting to Dispatch.
        case sleep
    }

    let clock: ClientClock
    let buffers = LoopBuffers()
    let wokenReaders = WokenReaders()
    /// When the current turn began.
    private(set) var now: Instant

    var exchangeCount = 0

    private let poller: SystemPoller
    private let readSource: any DispatchSourceRead
    private let timerSource: any DispatchSourceTimer
    private let inbox = Mutex(Inbox())
    /// Held by the thread that is being the loop. Only the queue ever waits for it.
    private let runLock = Mutex(())
    private let runningThread = Atomic<UInt>(0)
    private var ready: [Item] = []
    private var spare: [Item] = []
    private var watchers: [(token: UInt64, watcher: any Watcher)?] = []
    private var deadlines = DeadlineHeap()
    private var timerTargets: [(any TimerTarget)?] = []
    private var readersToWake: [Reader] = []
    private var lastActivity = Instant.zero
    /// The latest time at which the queue takes its next turn.
    private var sleepsUntil = Instant.never
    /// Set from noticing a stall until the timers have run.
    private var graceEnd: Instant?
    private var watchCount: UInt32 = 0

    package init(clock: ClientClock = .system) throws(DirectError) {
        self.clock = clock
        now = clock.now
        do { poller = try makePoller() } catch {
            throw error.explained(.localResourcesExhausted, "start an event loop")
        }
        let queue = DispatchQueue(label: "DirectHTTP.loop")
        readSource = DispatchSource.makeReadSource(fileDescriptor: poller.descriptor, queue: queue)
        timerSource = DispatchSource.makeTimerSource(queue: queue)
        readSource.setEventHandler { [weak self] in self?.takeTurns() }
        timerSource.setEventHandler { [weak self] in self?.takeTurns() }
        // The descriptor must stay open until Dispatch has stopped watching it.
        readSource.setCancelHandler { [poller] in withExtendedLifetime(poller) {} }
        clock.onAdvance { [weak self] in self?.poller.wake() }
        readSource.activate()
        timerSource.activate()
    }

    deinit {
        readSource.cancel()
        timerSource.cancel()
    }

    // MARK: From any thread

    package var isCurrent: Bool { runningThread.load(ordering: .relaxed) == currentThread() }

    package func enqueue(_ job: consuming ExecutorJob) { submit(.job(UnownedJob(job))) }

    /// Runs `work` inline if the loop is idle. That spares waking a thread only to have it send a request and sleep
    /// again. With other exchanges in flight, the loop would wake to a held lock.
    ///
    /// Called on the loop, it queues `work` behind the tasks that are ready, since their code stays in the
    /// processor's cache only while no system call comes between them.
    func run(_ work: some LoopWork & Sendable, mayRunInline: Bool) {
        guard mayRunInline, !isCurrent, inbox.withLock({ $0.needsWake && exchange(&$0.isIdle, with: false) }) else {
            return submit(.work(work))
        }
        let leavesWork = runLock.withLockIfAvailable { _ in
            withRunLock {
                work.runOnLoop()
                return hasWork || nextTimer < sleepsUntil
            }
        }
        guard let leavesWork else { return submit(.work(work)) }
        if leavesWork, inbox.withLock({ exchange(&$0.needsWake, with: false) }) { poller.wake() }
    }

    func submit(_ call: @escaping @Sendable () -> Void) { submit(.call(call)) }

    private func submit(_ item: Item) {
        guard !isCurrent else { return ready.append(item) }
        nonisolated(unsafe) let item = item
        let needsWake = inbox.withLock { inbox in
            inbox.items.append(item)
            return exchange(&inbox.needsWake, with: false)
        }
        if needsWake { poller.wake() }
    }

    /// How many timers are set, and how many exchanges are in flight. An open connection keeps up to three timers.
    package var counts: (timers: Int, exchanges: Int) {
        get async { await read { [self] in (timerTargets.count { $0 != nil }, exchangeCount) } }
    }

    func read<Value: Sendable>(_ value: @escaping @Sendable () -> Value) async -> Value {
        await withCheckedContinuation { reply in submit { reply.resume(returning: value()) } }
    }

    // MARK: On the loop

    @inline(__always) func assertIsCurrent() { assert(isCurrent, "a loop's state is touched off the loop") }

    /// Runs `work` after the current events, outside any callback that is now on the stack.
    func schedule(_ work: some LoopWork) {
        assertIsCurrent()
        ready.append(.work(work))
    }

    /// Readers are woken together once the events are handled. One by one, each would rouse a thread of its own and
    /// come back with its next request alone, in a write of its own.
    func wake(_ reader: Reader?) {
        assertIsCurrent()
        if let reader { readersToWake.append(reader) }
    }

    func watch(_ descriptor: Int32, _ watcher: some Watcher) throws(SystemError) {
        assertIsCurrent()
        // The count tells a late event for a closed descriptor from one for its successor.
        watchCount &+= 1
        let token = UInt64(watchCount) << 32 | UInt64(descriptor)
        try poller.watch(descriptor, token: token)
        while watchers.count <= descriptor { watchers.append(nil) }
        watchers[Int(descriptor)] = (token, watcher)
    }

    /// Comes before the descriptor is closed.
    func forget(_ descriptor: Int32) {
        assertIsCurrent()
        poller.forget(descriptor)
        if descriptor < watchers.count { watchers[Int(descriptor)] = nil }
    }

    func addTimer(at deadline: Instant, for target: any TimerTarget) -> TimerHandle {
        assertIsCurrent()
        let handle = deadlines.insert(deadline)
        if handle == timerTargets.count { timerTargets.append(target) } else { timerTargets[handle] = target }
        return handle
    }

    func removeTimer(_ handle: TimerHandle) {
        assertIsCurrent()
        deadlines.remove(handle)
        timerTargets[handle] = nil
    }

    // MARK: Turning

    private func takeTurns() {
        var timeout = Interval.zero
        while true {
            let eventCount = poller.wait(for: exchange(&timeout, with: .zero))
            switch runLock.withLock({ _ in withRunLock { turn(eventCount) } }) {
            case .poll(let limit): timeout = limit
            case .giveWay(let limit): wokenReaders.giveWay(for: limit)
            case .sleep: return
            }
        }
    }

    @inline(__always) private func withRunLock<Result>(_ body: () -> Result) -> Result {
        runningThread.store(currentThread(), ordering: .relaxed)
        defer { runningThread.store(0, ordering: .relaxed) }
        now = clock.now
        return body()
    }

    private var hasWork: Bool { !ready.isEmpty || !readersToWake.isEmpty }

    private func turn(_ eventCount: Int) -> Pause {
        dispatchEvents(eventCount)
        // The sockets and the inbox are emptied before the timers run, so that none expires on events it has not seen.
        let hasDueTimers = nextTimer <= now
        if hasDueTimers { drainEvents() }
        let hadWork = runReady()
        if hasDueTimers { fireTimers() }
        if eventCount > 0 || hadWork { lastActivity = now }
        guard !hasWork else { return .poll(.zero) }
        if eventCount < pollBatchSize, wokenReaders.areQueueingHere {
            return .giveWay(min(WokenReaders.longestWait, nextTimer - now))
        }
        guard prepareToSleep() else { return .poll(.zero) }
        guard now - lastActivity >= Self.linger || clock.isManual else {
            sleepsUntil = min(now + Self.linger, nextTimer)
            return .poll(sleepsUntil - now)
        }
        sleepsUntil = nextTimer
        timerSource.schedule(after: clock.isManual ? .forever : sleepsUntil - .now)
        return .sleep
    }

    private func dispatchEvents(_ count: Int) {
        for index in 0..<count {
            guard let (token, readiness) = poller.event(at: index),
                let entry = watchers[Int(token & 0xFFFF_FFFF)], entry.token == token
            else { continue }
            entry.watcher.descriptorBecameReady(readiness)
        }
    }

    private func drainEvents() {
        for _ in 0...2 * watchers.count / pollBatchSize {
            let count = poller.wait(for: .zero)
            dispatchEvents(count)
            if count < pollBatchSize { return }
        }
    }

    private var nextTimer: Instant { graceEnd ?? deadlines.earliest }

    private func fireTimers() {
        if graceEnd.take() == nil, deadlines.earliest + Self.stallGrace < now, !clock.isManual {
            graceEnd = now + Self.stallGrace
            return
        }
        while deadlines.earliest <= now, let handle = deadlines.earliestHandle { timerTargets[handle]?.timerFired() }
    }

    /// Runs what is ready and, a few times over, what that makes ready: a response wakes a task, whose next request
    /// schedules a flush. The bound keeps a busy task from starving the sockets.
    private func runReady() -> Bool {
        var batch = exchange(&spare, with: [])
        defer { spare = batch }
        if !readersToWake.isEmpty {
            wokenReaders.wake(readersToWake)
            readersToWake.removeAll(keepingCapacity: true)
        }
        takeInbox(into: &batch)
        var hadWork = runAll(&batch)
        for _ in 0..<4 where !ready.isEmpty {
            swap(&batch, &ready)
            hadWork = runAll(&batch)
        }
        return hadWork
    }

    private func takeInbox(into batch: inout [Item]) {
        var taken = Inbox(items: exchange(&batch, with: []), needsWake: false)
        inbox.withLock { swap(&$0, &taken) }
        batch = taken.items
    }

    private func runAll(_ batch: inout [Item]) -> Bool {
        defer { batch.removeAll(keepingCapacity: true) }
        for item in batch {
            switch item {
            case .job(let job): job.runSynchronously(on: asUnownedTaskExecutor())
            case .work(let work): work.runOnLoop()
            case .call(let call): call()
            }
        }
        return !batch.isEmpty
    }

    /// False if something has arrived meanwhile. Otherwise the next submitter wakes the loop.
    private func prepareToSleep() -> Bool {
        inbox.withLock { inbox in
            inbox.needsWake = inbox.items.isEmpty
            inbox.isIdle = exchangeCount == 0
            return inbox.needsWake
        }
    }
}
