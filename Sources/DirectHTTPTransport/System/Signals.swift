import CDirectSystem
import Synchronization

private let postponedSignal = Atomic<Int32>(0)
private let caughtSignal = Atomic<Int32>(0)

/// For the command alone: the libraries change no signal's disposition.
package enum Signals {
    private typealias Handler = @convention(c) (Int32) -> Void

    private static let stops = [SIGHUP, SIGINT, SIGQUIT, SIGTERM]
    /// Parallel transfers overlap: the first takes the handlers away, and the last gives them back.
    private static let postponing = Mutex<(count: Int, handlers: [Handler?])>((0, []))

    /// The last signal to have come since `catchStops`.
    package static var caught: Int32? {
        let number = caughtSignal.load(ordering: .relaxed)
        return number == 0 ? nil : number
    }

    /// Makes a closed output pipe, or a limit on file sizes, an error and not a silent death.
    package static func ignoreFailedWrites() {
        for number in [SIGPIPE, SIGXFSZ] { direct_ignore_signal(number) }
    }

    /// SIGINT and SIGTERM then only set `caught`, but a second Ctrl-C ends the process.
    package static func catchStops() {
        // Its first use initialises the global, which a handler must not do.
        caughtSignal.store(0, ordering: .relaxed)
        for number in [SIGINT, SIGTERM] {
            signal(number) { number in
                caughtSignal.store(number, ordering: .relaxed)
                if number == SIGINT { direct_restore_signal(number) }
            }
        }
    }

    /// Lets `work` end before a request to stop takes effect. A mask would not do, as it holds for one thread only.
    package static func postponed(during work: () throws -> Void) rethrows {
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
