/// One call of `send` or `stream`: through the interceptors to the driver, and back to whoever reads the response.
/// It lives in the caller's task.
struct Call {
    private let engine: Engine
    private let started = Instant.now
    private let observation: Observation?
    /// The body that the driver delivered last. It is freed even if no interceptor hands it on.
    private var opened: ResponseBody?

    init(_ request: DirectRequest, engine: Engine) {
        self.engine = engine
        observation = Observation(engine.observers, and: request.ownOptions?.value.observer)
    }

    /// Lends the response to `read`, and frees it afterwards.
    @inline(__always) mutating func perform<Result>(
        _ request: DirectRequest, read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        observation?.report(.callStarted, .request(request))
        do {
            defer { opened?.close() }
            let response = try await open(request, from: 0)
            defer { if response.body.reader !== opened { response.body.reader.close() } }
            let result = try await read(response.head, response.body)
            observation?.report(.callFinished, .response(response.head, response.body.metrics))
            return result
        } catch {
            observation?.report(.callFailed, .error(error))
            throw error
        }
    }

    /// Hands a request to the interceptor at `index`, or after the last one to a driver.
    private mutating func open(_ request: DirectRequest, from index: Int) async throws -> InterceptedResponse {
        guard index < engine.interceptors.count else {
            opened.take()?.close()
            var driver = Driver(request, engine: engine, started: started, observation: observation)
            let response = try await driver.run()
            opened = response.body.reader
            return response
        }
        let interceptor = engine.interceptors[index]
        var response = try await interceptor.intercept(request) { try await open($0, from: index + 1) }
        guard !response.body.reader.isBegun else { throw response.body.explain(DirectError.secondReader) }
        if response.body.reader !== opened { response.body.replaced = opened }
        return response
    }
}
