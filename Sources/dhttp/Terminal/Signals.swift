import Glibc
import Synchronization

private let postponedSignal = Atomic<Int32>(0)

enum Signals {
    /// Lets `work` end before a request to stop takes effect. A mask would not do, as it holds for one thread only.
    static func postponed(during work: () throws -> Void) rethrows {
        // Its first use initialises the global, which a handler must not do.
        postponedSignal.store(0, ordering: .relaxed)
        let handlers = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].map { number in
            (number, signal(number) { postponedSignal.store($0, ordering: .relaxed) })
        }
        defer {
            for (number, handler) in handlers { signal(number, handler) }
            if case let number = postponedSignal.load(ordering: .relaxed), number != 0 { kill(getpid(), number) }
        }
        try work()
    }
}
