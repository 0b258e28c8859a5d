#if canImport(FoundationNetworking)
    /// A load's only access to its `URLSessionTask`. Foundation reads its table of tasks without a lock and traps on
    /// a task that has left it, so every step runs on the task's work queue and none runs once the task has ended.
    ///
    /// Unchecked: the variables are touched only on that queue, and the constants are never changed.
    final class TaskLink: @unchecked Sendable {
        typealias Step = @Sendable (URLProtocol) -> Void

        let task: URLSessionTask
        let internals: TaskInternals
        /// The task's delegate, or else the session's.
        let taskDelegate: (any URLSessionTaskDelegate)?
        /// The delegate for progress. Foundation tells a task's own delegate nothing of the response or its end, so this is
        /// the session's unless an async call has one.
        let listener: (any URLSessionTaskDelegate)?
        private var owner: URLProtocol?
        private var work: Task<Void, Never>?
        /// Steps wait here while the task is suspended. They are few, since the load waits for their replies.
        private var held: [Step] = []

        init(_ owner: URLProtocol, task: URLSessionTask, internals: TaskInternals) {
            self.owner = owner
            self.task = task
            self.internals = internals
            taskDelegate = task.delegate
            listener = internals.callDelegate ?? internals.session.delegate as? any URLSessionTaskDelegate
        }

        var session: URLSession { internals.session }
        var streamSupplier: (any URLSessionTaskDelegate)? { internals.callDelegate ?? taskDelegate }

        /// The delegates, in the order they are asked. An async call's delegate that lacks a method gives its default
        /// answer, so it cannot be the only one.
        var delegates: [any URLSessionTaskDelegate] {
            [internals.callDelegate === taskDelegate ? nil : internals.callDelegate, taskDelegate].compactMap(\.self)
        }

        // MARK: On the work queue

        func start(_ load: Load) { work = Task { await load.run() } }

        func catchUp() {
            while let owner, task.state == .running, !held.isEmpty { held.removeFirst()(owner) }
        }

        func end() {
            work?.cancel()
            owner = nil
            work = nil
            held = []
        }

        // MARK: From anywhere

        func post(_ step: @escaping Step) {
            internals.workQueue.async { [self] in
                guard owner != nil else { return }
                held.append(step)
                catchUp()
            }
        }

        /// Runs the last step. Throws if the task was cancelled first.
        func conclude(_ step: @escaping Step) async throws {
            try await waitForReply { [self] owner, reply in
                step(owner)
                reply(())
                end()
            }
        }

        func postToDelegateQueue(_ call: @escaping @Sendable () -> Void) {
            post { [self] _ in session.delegateQueue.addOperation(call) }
        }

        /// Waits until the delegate has returned, so that a slow one holds the server back instead of filling the queue.
        func tellDelegate(_ call: @escaping @Sendable () -> Void) async throws {
            try await askDelegate { reply in reply(call()) }
        }

        /// Asks the delegates about a 401, as Foundation would. An async call's comes first, and may leave it to the next.
        func credentials(for challenge: AuthenticationChallenge, response: HTTPURLResponse) async throws -> Credentials?
        {
            guard let offer = ChallengeOffer(challenge, response: response) else { return nil }
            for delegate in delegates {
                let answer: ChallengeSender.Answer = try await askDelegate { [self] reply in
                    let sender = ChallengeSender(reply)
                    delegate.urlSession(
                        session, task: task, didReceive: offer.challenge(answering: sender),
                        completionHandler: sender.answer)
                }
                if answer.disposition != .performDefaultHandling { return try answer.credentials }
            }
            return nil
        }

        /// Only the first reply counts.
        func askDelegate<Value: Sendable>(_ call: @escaping @Sendable (@escaping Reply<Value>) -> Void) async throws
            -> Value
        {
            try await waitForReply { [self] _, reply in session.delegateQueue.addOperation { call(reply) } }
        }

        /// A step that never runs leaves nobody waiting: `end` cancels the load.
        private func waitForReply<Value: Sendable>(
            _ step: @escaping @Sendable (URLProtocol, @escaping Reply<Value>) -> Void
        ) async throws -> Value {
            let promise = Promise<Value>()
            post { owner in step(owner) { promise.fulfil(with: .success($0)) } }
            return try await promise.value
        }
    }

    extension URLSessionTask {
        var hasEnded: Bool { [.canceling, .completed].contains(state) }
    }
#endif
