import Synchronization

/// One call, from `send`, `stream`, `open` or `openWebSocket` to the end of its body: through the interceptors to the
/// driver, and back to whoever reads the response. It ends in `end`, exactly once.
///
/// Events and tasks may keep it for long. So it holds no engine, and after its end no observer and no body.
///
/// Unchecked: each `var` is written only by the caller's task, and after `open` by the one end of the body. Other tasks
/// read `id`, which is set before the first event, and `retries`, while the caller's task waits for them.
final class Call: @unchecked Sendable {
    enum Kind {
        case collected, streamed, webSocket, preconnect
    }

    private struct Shared {
        /// The call whose interceptor, handler or reader made this one.
        var parent: Call?
        var acceptedHandshake: (IncomingHead, Exchange)?
    }

    /// The call that is running the current task's code.
    @TaskLocal private static var current: Call?
    private static let lastID = Atomic(0)

    let kind: Kind
    let started: Instant
    /// The caller's, without its observer.
    let request: DirectRequest
    let label: String?
    /// Zero while nobody observes the call.
    private(set) var id = 0
    /// Of all its drivers together, so that a restart repeats no request that any of them must not.
    var retries = Retries()
    var serverMayHaveSeenRequest = false
    private let engineID: ObjectIdentifier
    private var observation: Observation?
    /// The body that the driver delivered last. It is freed even if no interceptor hands it on.
    private var opened: ResponseBody?
    private let isInFlight = Atomic(true)
    private let attemptCount = Atomic(0)
    private let shared: Mutex<Shared>

    init(_ kind: Kind, of request: DirectRequest, in engine: Engine) {
        self.kind = kind
        label = request.ownOptions?.label ?? engine.options.label
        self.request = request.withoutObserver
        engineID = ObjectIdentifier(engine)
        started = engine.clock.now
        shared = Mutex(Shared(parent: Self.current))
    }

    func nextAttemptNumber() -> Int { attemptCount.wrappingAdd(1, ordering: .relaxed).newValue }

    // MARK: What shutting down has to know

    /// Whether a call of `engine` that is in flight runs the current task's code, itself or through calls that it made.
    static func isRunningCurrentTask(in engine: Engine?) -> Bool {
        guard let current, let engine else { return false }
        return sequence(first: current) { $0.shared.withLock { $0.parent } }.contains {
            $0.isInFlight.load(ordering: .sequentiallyConsistent) && $0.engineID == ObjectIdentifier(engine)
        }
    }

    @inline(__always) func runningCallersCode<Result>(_ code: () async throws -> Result) async rethrows -> Result {
        try await Self.$current.withValue(self) { try await code() }
    }

    /// The method that was called is about to return, and a shutdown waits no longer.
    func returned() {
        isInFlight.store(false, ordering: .sequentiallyConsistent)
        shared.withLock { $0 = Shared() }
    }

    // MARK: A WebSocket's handshake

    func noteHandshake(_ head: IncomingHead, from exchange: Exchange) {
        shared.withLock { $0.acceptedHandshake = head.acceptsWebSocket ? (head, exchange) : nil }
    }

    var acceptedHandshake: (IncomingHead, Exchange)? { shared.withLock { $0.acceptedHandshake } }

    // MARK: From start to end

    /// Lends the response to `read`, and frees it afterwards. If the body breaks, `rewind` undoes what `read` has done
    /// and says how the retry policy may go on, or returns nil if it cannot.
    @inline(__always) func perform<Result>(
        _ request: DirectRequest, in engine: Engine, rewind: () async -> Restart?,
        read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        start(request, in: engine)
        do { return try await lendResponse(to: request, in: engine, to: read) } catch {
            return try await startOver(after: error, in: engine, rewind: rewind, read: read)
        }
    }

    @inline(__always) private func lendResponse<Result>(
        to request: DirectRequest, in engine: Engine, to read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        let response = try await respond(to: request, in: engine)
        do {
            let result = try await read(response.head, response.body)
            end(with: response, in: engine)
            return result
        } catch {
            response.body.reader.close(after: error)
            throw error
        }
    }

    @inline(never) private func startOver<Result>(
        after error: any Error, in engine: Engine, rewind: () async -> Restart?,
        read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        var last = error
        while true {
            let request = try await restart(after: last, in: engine, rewind: rewind)
            do { return try await lendResponse(to: request, in: engine, to: read) } catch { last = error }
        }
    }

    /// Hands the response over. The call ends when its body does, and keeps the client's loops running until then.
    func open(_ request: DirectRequest, in engine: Engine) async throws -> InterceptedResponse {
        start(request, in: engine)
        do {
            let response = try await respond(to: request, in: engine)
            end(after: response, in: engine)
            return response
        } catch {
            end(in: engine, error: error)
            throw error
        }
    }

    /// Only its failed attempts are events.
    func preconnect(_ request: DirectRequest, in engine: Engine) async throws -> RequestMetrics {
        observation = Observation(by: engine.observer)
        defer { observation = nil }
        var driver = Driver(request, of: self, in: engine, observer: observe(request, in: engine))
        return try await driver.preconnect()
    }

    @inline(never) private func start(_ request: DirectRequest, in engine: Engine) {
        observation = Observation(by: engine.observer)
        observe(request, in: engine)?
            .tell(ClientEvent(kind: .callStarted, call: self, sender: .caller, subject: .nothing))
    }

    /// Takes in the request's observer and label, and returns who is to hear of its events.
    @inline(never) private func observe(_ request: DirectRequest, in engine: Engine) -> Observer? {
        if let options = request.ownOptions { observation?.add(from: options, to: self, beside: engine.observer) }
        guard let observer = observation?.observer else { return nil }
        if id == 0 { id = Self.lastID.wrappingAdd(1, ordering: .relaxed).newValue }
        return observer
    }

    @inline(never) private func end(with response: InterceptedResponse, in engine: Engine) {
        response.close()
        end(in: engine, error: nil) { .response(response.head, response.body.metrics) }
    }

    @inline(never) private func end(after response: InterceptedResponse, in engine: Engine) {
        opened.take()?.handOver()
        engine.openBodies.enter()
        response.body.reader.onEnd { [head = response.head] metrics, error in
            self.end(in: engine, error: error) { .response(head, metrics()) }
            engine.openBodies.leave()
        }
    }

    @inline(__always) private func end(
        in engine: Engine, error: (any Error)?, response: () -> ClientEvent.Subject = { .nothing }
    ) {
        opened.take()?.close(after: error)
        guard let observation = observation.take(), id != 0 else { return }
        let elapsed = engine.clock.now - started
        guard let error else { return observation.reportEnd(.callFinished, of: self, response(), after: elapsed) }
        observation.reportEnd(.callFailed, of: self, .error(error), after: elapsed)
    }

    // MARK: Getting a response

    @inline(__always) private func respond(to request: DirectRequest, in engine: Engine) async throws
        -> InterceptedResponse
    {
        guard !engine.interceptors.isEmpty else { return try await drive(request, in: engine) }
        return try await runningCallersCode { try await intercept(request, at: 0, in: engine) }
    }

    private func intercept(_ request: DirectRequest, at index: Int, in engine: Engine) async throws
        -> InterceptedResponse
    {
        let response = try await engine.interceptors[index].intercept(request) { request in
            try checkTime(until: deadline(of: request, in: engine), in: engine)
            guard index + 1 < engine.interceptors.count else { return try await drive(request, in: engine) }
            return try await intercept(request, at: index + 1, in: engine)
        }
        try adopt(response.body.reader, for: request, in: engine)
        return response
    }

    @inline(never) private func adopt(_ body: ResponseBody, for request: DirectRequest, in engine: Engine) throws {
        do {
            guard body !== opened || body.isBegun else { return try checkTime(until: body.deadline, in: engine) }
            let deadline = opened?.deadline ?? deadline(of: request, in: engine)
            try body.adopt(inPlaceOf: opened, until: deadline, on: engine.clock)
        } catch {
            throw body.explain(error)
        }
    }

    @inline(never) private func deadline(of request: DirectRequest, in engine: Engine) -> Instant {
        started + ((request.ownOptions?.totalTimeout ?? engine.options.totalTimeout).map(Interval.init) ?? .forever)
    }

    @inline(never) private func drive(_ request: DirectRequest, in engine: Engine) async throws -> InterceptedResponse {
        opened.take()?.close()
        var driver = Driver(request, of: self, in: engine, observer: observe(request, in: engine))
        let response = try await driver.run()
        opened = response.body.reader
        return response
    }

    /// Returns the request with which to start over, or else ends the call.
    @inline(never) private func restart(after error: any Error, in engine: Engine, rewind: () async -> Restart?)
        async throws -> DirectRequest
    {
        do {
            guard var error = error as? DirectError, error.phase == .body, error.isNetworkFailure, retries.hasPolicy,
                let opened, let restart = await rewind()
            else { throw error }
            opened.close(after: error)
            let timeLeft = opened.deadline - engine.clock.now
            let delay = retries.delay(afterBrokenBody: error, by: restart, timeLeft: timeLeft)
            opened.reportFailure(error, retryDelay: delay)
            guard let delay else {
                error.metrics?.call.retryEnd = retries.end
                throw error
            }
            do { try await engine.clock.sleep(for: delay, shutdown: engine.closed) } catch {
                throw opened.explain(error)
            }
            return restart.request
        } catch {
            end(in: engine, error: error)
            throw error
        }
    }

    /// Stopping an interceptor would take a task of its own for every call.
    @inline(never) private func checkTime(until deadline: Instant, in engine: Engine) throws(DirectError) {
        guard deadline != .never, engine.clock.now >= deadline else { return }
        var error = DirectError(
            .timedOut, "the time allowed ran out before the interceptors had returned",
            advice: "An interceptor cannot be interrupted, so limit any waits of its own.", setting: .totalTimeout)
        error.serverMayHaveSeenRequest = serverMayHaveSeenRequest
        error.metrics = RequestMetrics(totalTime: engine.clock.now - started)
        throw error
    }
}
