import Synchronization

/// Work that outlives the call that started it, such as refreshing a stale response.
final class BackgroundTasks: Sendable {
    private static let maxAtOnce = 64

    private let running = Mutex<[String: Task<Void, Never>]>([:])

    /// Does nothing if work of that name is running, or too much is.
    func start(_ name: String, _ work: @escaping @Sendable () async -> Void) {
        running.withLock { running in
            guard running[name] == nil, running.count < Self.maxAtOnce else { return }
            running[name] = Task.detached {
                await work()
                self.running.withLock { $0[name] = nil }
            }
        }
    }

    /// Waits for what is running now. Cancelling the wait cancels that work.
    func finish(cancelling: Bool = false) async {
        let tasks = running.withLock { Array($0.values) }
        for task in tasks where cancelling { task.cancel() }
        await withTaskCancellationHandler {
            for task in tasks { await task.value }
        } onCancel: {
            for task in tasks { task.cancel() }
        }
    }
}
