import Glibc
import Synchronization

private let postponedSignal = Atomic<Int32>(0)

enum Signals {
    private static let stops = [SIGHUP, SIGINT, SIGQUIT, SIGTERM]
    /// Parallel transfers overlap: the first takes the handlers away, and the last gives them back.
    private static let postponing = Mutex<(count: Int, handlers: [sig_t?])>((0, []))

    /// Lets `work` end before a request to stop takes effect. A mask would not do, as it holds for one thread only.
    static func postponed(during work: () throws -> Void) rethrows {
        postponing.withLock { state in
            state.count += 1
            guard state.count == 1 else { return }
            // Its first use initialises the global, which a handler must not do.
            postponedSignal.store(0, ordering: .relaxed)
            state.handlers = stops.map { signal($0) { postponedSignal.store($0, ordering: .relaxed) } }
        }
        defer { resume() }
        try work()
    }

    private static func resume() {
        postponing.withLock { state in
            state.count -= 1
            guard state.count == 0 else { return }
            for (number, handler) in zip(stops, state.handlers) { signal(number, handler) }
            if case let number = postponedSignal.load(ordering: .relaxed), number != 0 { kill(getpid(), number) }
        }
    }
}
