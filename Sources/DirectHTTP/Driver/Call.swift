/// One call of `send`, `stream` or `open`: through the interceptors to the driver, and back to whoever reads the response.
/// It lives in the caller's task.
struct Call {
    private let engine: Engine
    private let isCollected: Bool
    private let started: Instant
    private let observation: Observation?
    /// The body that the driver delivered last. It is freed even if no interceptor hands it on.
    private var opened: ResponseBody?
    /// Of all its drivers together, so that a restart repeats no request that any of them must not.
    private var retries = Retries()
    private var serverMayHaveSeenRequest = false

    init(_ request: DirectRequest, engine: Engine, isCollected: Bool) {
        self.engine = engine
        started = engine.clock.now
        self.isCollected = isCollected
        observation = Observation(of: request, in: engine)
    }

    /// Lends the response to `read`, and frees it afterwards. If the body breaks, `rewind` undoes what `read` has done
    /// and returns the request with which the retry policy may start over, or nil if it cannot.
    @inline(__always) mutating func perform<Result>(
        _ request: DirectRequest, rewind: () async -> DirectRequest?,
        read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        observation?.report(.callStarted, of: .caller(request))
        do {
            defer { opened?.close() }
            var restarted: DirectRequest?
            while true {
                do {
                    let response = try await respond(to: restarted ?? request)
                    defer { if response.body.reader !== opened { response.body.reader.close() } }
                    let result = try await read(response.head, response.body)
                    observation?.report(
                        .callFinished, of: .caller(request), .response(response.head, response.body.metrics))
                    return result
                } catch let error as DirectError where error.phase == .body && error.isTransient && retries.hasPolicy {
                    restarted = await rewind()
                    guard let restarted else { throw error }
                    try await awaitRestart(of: restarted, after: error)
                }
            }
        } catch {
            observation?.report(.callFailed, of: .caller(request), .error(error))
            throw error
        }
    }

    /// Hands the response over. The call ends when its body does.
    mutating func open(_ request: DirectRequest) async throws -> InterceptedResponse {
        observation?.report(.callStarted, of: .caller(request))
        do {
            var response = try await respond(to: request)
            response.body.call = OpenCall(response, to: request, engine: engine, observation: observation)
            return response
        } catch {
            opened?.close()
            observation?.report(.callFailed, of: .caller(request), .error(error))
            throw error
        }
    }

    @inline(__always) private mutating func respond(to request: DirectRequest) async throws -> InterceptedResponse {
        engine.interceptors.isEmpty
            ? try await drive(request)
            : try await engine.runningCallersCode { try await intercept(request, at: 0) }
    }

    private mutating func intercept(_ request: DirectRequest, at index: Int) async throws -> InterceptedResponse {
        let isLast = index + 1 == engine.interceptors.count
        var response = try await engine.interceptors[index].intercept(request) { request in
            try checkTime(until: started + Settings(request: request.ownOptions, client: engine.options).totalTimeout)
            return isLast ? try await drive(request) : try await intercept(request, at: index + 1)
        }
        let reader = response.body.reader
        guard !reader.isBegun else { throw response.body.explain(DirectError.secondReader) }
        if reader !== opened {
            response.body.replaced = opened
        } else {
            do { try checkTime(until: reader.deadline) } catch { throw reader.explain(error) }
        }
        return response
    }

    @inline(__always) private mutating func drive(_ request: DirectRequest) async throws -> InterceptedResponse {
        opened.take()?.close()
        var driver = Driver(
            request, engine: engine, started: started, retries: retries, isCollected: isCollected,
            serverMayHaveSeenRequest: serverMayHaveSeenRequest, observation: observation)
        defer {
            retries = driver.retries
            serverMayHaveSeenRequest = driver.router.record.serverMayHaveSeenRequest
        }
        let response = try await driver.run()
        opened = response.body.reader
        return response
    }

    /// Throws unless the call is to start over.
    private mutating func awaitRestart(of request: DirectRequest, after error: DirectError) async throws {
        guard let opened else { throw error }
        opened.close()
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
