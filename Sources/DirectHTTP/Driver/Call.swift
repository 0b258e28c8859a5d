import Synchronization

/// One call, from `send`, `stream`, `open` or `openWebSocket` to the end of its body: through the interceptors to the
/// driver, and back to whoever reads the response. It ends in `end`, exactly once.
///
/// Unchecked: each `var` is touched only by the caller's task, and after `open` by the one end of the body.
final class Call: @unchecked Sendable {
    enum Kind {
        case collected, streamed, webSocket
    }

    private struct Shared {
        /// The call whose interceptor, handler or reader made this one.
        var parent: Call?
        var acceptedHandshake: (IncomingHead, Exchange)?
    }

    /// The call that is running the current task's code.
    @TaskLocal private static var current: Call?

    let kind: Kind
    let started: Instant
    /// Of all its drivers together, so that a restart repeats no request that any of them must not.
    var retries = Retries()
    var serverMayHaveSeenRequest = false
    /// Used only while the call is in flight. A task that has inherited `current` must not keep the loops running.
    private unowned(unsafe) let engine: Engine
    private let engineID: ObjectIdentifier
    private var observation: Observation?
    /// The body that the driver delivered last. It is freed even if no interceptor hands it on.
    private var opened: ResponseBody?
    private let isInFlight = Atomic(true)
    private let shared: Mutex<Shared>

    init(_ kind: Kind, in engine: Engine) {
        self.kind = kind
        self.engine = engine
        engineID = ObjectIdentifier(engine)
        started = engine.clock.now
        shared = Mutex(Shared(parent: Self.current))
    }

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
    /// and returns the request with which the retry policy may start over, or nil if it cannot.
    @inline(__always) func perform<Result>(
        _ request: DirectRequest, rewind: () async -> DirectRequest?,
        read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        start(request)
        var restarted: DirectRequest?
        while true {
            var body: ResponseBody?
            do {
                let response = try await respond(to: restarted ?? request)
                body = response.body.reader
                let result = try await read(response.head, response.body)
                end(request, with: response)
                return result
            } catch {
                body?.close(after: error)
                restarted = try await restart(request, after: error, rewind: rewind)
            }
        }
    }

    /// Hands the response over. The call ends when its body does, and keeps the client's loops running until then.
    func open(_ request: DirectRequest) async throws -> InterceptedResponse {
        start(request)
        do {
            let response = try await respond(to: request)
            opened = nil
            response.onEnd { [engine, head = response.head] metrics, error in
                withExtendedLifetime(engine) { self.end(request, error: error) { .response(head, metrics) } }
            }
            return response
        } catch {
            end(request, error: error)
            throw error
        }
    }

    @inline(never) private func start(_ request: DirectRequest) {
        observation = Observation(of: request, in: engine)
        observation?.report(.callStarted, of: .caller(request))
    }

    @inline(never) private func end(_ request: DirectRequest, with response: InterceptedResponse) {
        response.close()
        end(request, error: nil) { .response(response.head, response.body.metrics) }
    }

    @inline(never) private func end(
        _ request: DirectRequest, error: (any Error)?, response: () -> ClientEvent.Subject = { .nothing }
    ) {
        opened.take()?.close(after: error)
        guard observation != nil else { return }
        observation.take()?.reportEnd(error == nil ? .callFinished : .callFailed, of: request, error.map { .error($0) } ?? response())
    }

    // MARK: Getting a response

    @inline(__always) private func respond(to request: DirectRequest) async throws -> InterceptedResponse {
        engine.interceptors.isEmpty
            ? try await drive(request) : try await runningCallersCode { try await intercept(request, at: 0) }
    }

    private func intercept(_ request: DirectRequest, at index: Int) async throws -> InterceptedResponse {
        let isLast = index + 1 == engine.interceptors.count
        let response = try await engine.interceptors[index].intercept(request) { request in
            try checkTime(until: deadline(of: request))
            return isLast ? try await drive(request) : try await intercept(request, at: index + 1)
        }
        try adopt(response.body.reader, for: request)
        return response
    }

    @inline(never) private func adopt(_ body: ResponseBody, for request: DirectRequest) throws {
        do {
            guard body === opened, !body.isBegun else {
                return try body.adopt(inPlaceOf: opened, until: opened?.deadline ?? deadline(of: request), on: engine.clock)
            }
            try checkTime(until: body.deadline)
        } catch {
            throw body.explain(error)
        }
    }

    private func deadline(of request: DirectRequest) -> Instant {
        started + Settings(request: request.ownOptions, client: engine.options).totalTimeout
    }

    @inline(__always) private func drive(_ request: DirectRequest) async throws -> InterceptedResponse {
        opened.take()?.close()
        observe(request)
        var driver = Driver(request, of: self, in: engine, observation: observation)
        defer {
            retries = driver.retries
            serverMayHaveSeenRequest = driver.router.record.serverMayHaveSeenRequest
        }
        let response = try await driver.run()
        opened = response.body.reader
        return response
    }

    /// An interceptor may have given the request an observer or a label.
    @inline(never) private func observe(_ request: DirectRequest) {
        guard !engine.interceptors.isEmpty else { return }
        observation = Observation(of: request, in: engine, continuing: observation)
    }

    /// Returns the request with which to start over, or else ends the call.
    @inline(never) private func restart(
        _ request: DirectRequest, after error: any Error, rewind: () async -> DirectRequest?
    ) async throws -> DirectRequest {
        do {
            guard let error = error as? DirectError, error.phase == .body, error.isTransient, retries.hasPolicy,
                let restarted = await rewind()
            else { throw error }
            try await awaitRestart(of: restarted, after: error)
            return restarted
        } catch {
            end(request, error: error)
            throw error
        }
    }

    /// Throws unless the call is to start over.
    private func awaitRestart(of request: DirectRequest, after error: DirectError) async throws {
        guard let opened else { throw error }
        opened.close(after: error)
        let delay = retries.delay(afterBrokenBody: error, of: request, timeLeft: opened.deadline - engine.clock.now)
        opened.reportFailure(error, retryDelay: delay)
        guard let delay else {
            var error = error
            error.metrics?.call.retryEnd = retries.end
            throw error
        }
        try await engine.clock.sleep(for: delay, shutdown: engine.closed)
    }

    /// Stopping an interceptor would take a task of its own for every call.
    private func checkTime(until deadline: Instant) throws(DirectError) {
        guard deadline != .never, engine.clock.now >= deadline else { return }
        var error = DirectError(
            .timedOut, "the time allowed ran out in an interceptor, which cannot be interrupted",
            advice: "Limit the interceptor's own waits.", setting: .totalTimeout)
        error.serverMayHaveSeenRequest = serverMayHaveSeenRequest
        throw error
    }
}
