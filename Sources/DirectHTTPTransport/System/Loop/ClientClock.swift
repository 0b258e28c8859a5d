import DirectHTTPCore
import Dispatch
import Synchronization

/// The one source of time for a client's calls, loops, routes and answers. Tests inject one that moves when they say.
package struct ClientClock: Sendable {
    /// Nil for the system's monotonic clock.
    private let manual: Alarms?

    package static var system: ClientClock { ClientClock(manual: nil) }

    /// Stands still but for `advance`. `onSleep` hears of each backoff and each wait for a hedge, once it is under way.
    package static func manual(onSleep: @escaping @Sendable (ClientClock, Interval) -> Void = { _, _ in })
        -> ClientClock
    {
        ClientClock(manual: Alarms(onSleep: onSleep))
    }

    var isManual: Bool { manual != nil }

    package var now: Instant { manual?.time ?? .now }

    package func advance(by interval: Interval) { manual?.advance(by: interval) }

    /// A manual clock has to wake the loops whose timers it moves.
    func onAdvance(_ wake: @escaping @Sendable () -> Void) { manual?.state.withLock { $0.loops.append(wake) } }

    /// How many waits are set that are not on a loop.
    package var alarmCount: Int { alarms.state.withLock { $0.actions.count } }

    private var alarms: Alarms { manual ?? .system }

    /// Throws `cancelled` if the task is, and `clientShutDown` once `shutdown` is fulfilled.
    package func sleep(for delay: Interval, shutdown: Promise<Void>? = nil) async throws {
        let end = Promise<Void>()
        try await wait(for: end, until: now + delay, then: .success(()), shutdown: shutdown) {
            manual?.onSleep?(self, delay)
        }
    }

    /// Waits no longer than `deadline`, or until `shutdown` is fulfilled.
    package func wait<Value>(
        for promise: Promise<Value>, until deadline: Instant, orThrow timeout: DirectError = .deadlinePassed,
        shutdown: Promise<Void>? = nil
    )
        async throws -> Value
    {
        let own = Promise<Value>()
        let ticket = promise.observe(own.fulfil)
        defer { promise.forget(ticket) }
        return try await wait(for: own, until: deadline, then: .failure(timeout), shutdown: shutdown) {}
    }

    /// Runs `operation` in a task of its own, so that the wait ends in time even if it ignores being cancelled.
    package func run<Value: Sendable>(
        until deadline: Instant, orThrow timeout: DirectError = .deadlinePassed, shutdown: Promise<Void>? = nil,
        _ operation: @escaping @Sendable () async throws -> Value
    ) async throws -> Value {
        let result = Promise<Value>()
        let task = Task {
            do { result.fulfil(with: .success(try await operation())) } catch { result.fulfil(with: .failure(error)) }
        }
        defer { task.cancel() }
        return try await wait(for: result, until: deadline, then: .failure(timeout), shutdown: shutdown) {}
    }

    private func wait<Value>(
        for promise: Promise<Value>, until deadline: Instant, then late: Result<Value, any Error>,
        shutdown: Promise<Void>?,
        onceSet: () -> Void
    ) async throws -> Value {
        let observer = shutdown?.observe { _ in promise.fulfil(with: .failure(DirectError.shutDown)) }
        let alarm = deadline == .never ? nil : alarms.set(at: deadline) { promise.fulfil(with: late) }
        defer {
            if let alarm { alarms.remove(alarm) }
            if let observer { shutdown?.forget(observer) }
        }
        onceSet()
        return try await promise.value
    }
}

/// The deadlines of tasks. Each is removed when its wait ends, whereas a cancelled `Task.sleep` keeps its memory until
/// the time that it was set for.
///
/// Unchecked: a Dispatch source may be used from any thread.
private final class Alarms: @unchecked Sendable {
    struct State {
        var deadlines = DeadlineHeap()
        /// By ticket, since the heap reuses the handle of an alarm that has rung.
        var actions: [Int: (handle: TimerHandle, ring: @Sendable () -> Void)] = [:]
        var tickets: [TimerHandle: Int] = [:]
        var lastTicket = 0
        var loops: [@Sendable () -> Void] = []
        var isInGrace = false
    }

    static let system = Alarms(onSleep: nil)

    let state = Mutex(State())
    /// Nil for the system's clock.
    let onSleep: (@Sendable (ClientClock, Interval) -> Void)?
    private let manualTime = Atomic(Instant.now.nanoseconds)
    private let timer: (any DispatchSourceTimer)?

    init(onSleep: (@Sendable (ClientClock, Interval) -> Void)?) {
        self.onSleep = onSleep
        timer = onSleep == nil ? DispatchSource.makeTimerSource(queue: DispatchQueue(label: "DirectHTTP.alarms")) : nil
        timer?.setEventHandler { [unowned self] in ring() }
        timer?.activate()
    }

    var time: Instant { timer == nil ? Instant(nanoseconds: manualTime.load(ordering: .acquiring)) : .now }

    func advance(by interval: Interval) {
        manualTime.add(interval.nanoseconds, ordering: .releasing)
        ring()
        for wake in state.withLock({ $0.loops }) { wake() }
    }

    func set(at deadline: Instant, _ action: @escaping @Sendable () -> Void) -> Int {
        let ticket = state.withLock { state in
            if deadline < state.deadlines.earliest, !state.isInGrace { schedule(at: deadline) }
            let handle = state.deadlines.insert(deadline)
            state.lastTicket += 1
            (state.actions[state.lastTicket], state.tickets[handle]) = ((handle, action), state.lastTicket)
            return state.lastTicket
        }
        if timer == nil { ring() }
        return ticket
    }

    func remove(_ ticket: Int) { _ = state.withLock { Self.take(ticket, from: &$0) } }

    private static func take(_ ticket: Int, from state: inout State) -> (@Sendable () -> Void)? {
        guard let (handle, ring) = state.actions.removeValue(forKey: ticket) else { return nil }
        state.deadlines.remove(handle)
        state.tickets[handle] = nil
        return ring
    }

    private func ring() {
        let due = state.withLock { state in
            let now = time
            state.isInGrace = timer != nil && !state.isInGrace && state.deadlines.earliest + EventLoop.stallGrace < now
            var due: [@Sendable () -> Void] = []
            while !state.isInGrace, state.deadlines.earliest <= now,
                let ticket = state.deadlines.earliestHandle.flatMap({ state.tickets[$0] }),
                let action = Self.take(ticket, from: &state)
            {
                due.append(action)
            }
            schedule(at: state.isInGrace ? now + EventLoop.stallGrace : state.deadlines.earliest)
            return due
        }
        for action in due { action() }
    }

    private func schedule(at deadline: Instant) { timer?.schedule(after: deadline - .now) }
}

extension DispatchSourceTimer {
    func schedule(after delay: Interval) {
        schedule(deadline: delay.nanoseconds < 1 << 60 ? .now() + .nanoseconds(Int(delay.nanoseconds)) : .distantFuture)
    }
}
