import Synchronization

/// An HTTP client that connects to the address you choose and keeps the name for everything else.
///
///     let client = DirectClient()
///     var request = try DirectRequest(url: "https://api.example.com/v1/items")
///     request.options.addresses = [try IPAddress("203.0.113.7")]
///     let response = try await client.send(request)
///
/// Make one and share it: it holds the connections. Cancelling a task cancels its request. The client's own failures
/// are `DirectError`s; what your closures throw comes back unchanged.
public final class DirectClient: Sendable {
    /// The configuration that the client was made with. Later changes of trust do not show here.
    public let configuration: Configuration
    let trust: TrustStore
    private let started = Mutex<Engine?>(nil)
    /// Reaches the engine without the lock. `AtomicLazyReference` would go through unspecialised generics.
    private let running = Atomic<Unmanaged<Engine>?>(nil)
    private let gate = Gate()

    /// Makes a client. Nothing is opened until the first request, which also reports a fault in the configuration.
    public init(configuration: Configuration = Configuration()) {
        self.configuration = configuration
        trust = TrustStore(configuration.trust, policyOfAll: configuration.options.trust)
    }

    /// Sends a request and collects its body, up to `options.maxBodyBytes`. A status such as 404 is no error.
    public func send(_ request: DirectRequest) async throws -> DirectResponse {
        let (call, engine) = try begin(.collected, request)
        defer { leave(call) }
        // Nobody has seen a body that was being collected.
        return try await call.perform(request, in: engine) {
            Restart(request)
        } read: { head, body in
            let limit =
                body.reader.maxBodyBytes ?? Settings(request: request.ownOptions, client: engine.options).maxBodyBytes
            return body.reader.response(head, try await body.collect(upTo: limit))
        }
    }

    /// Sends a request and lends its response to `read`. Leaving `read` frees the stream, read to its end or not.
    ///
    ///     try await client.stream(request) { head, body in
    ///         for try await chunk in body { try file.write(contentsOf: chunk) }
    ///     }
    public func stream<Result>(
        _ request: DirectRequest, _ read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        try await stream(request, rewind: { nil }, read)
    }

    /// Sends a request and returns when the response's head has come. The body is yours, to read or to hand on.
    ///
    ///     let response = try await client.open(request)
    ///     for try await line in response.body.lines { print(line) }
    ///
    /// The stream is freed when the body ends or fails, at `close()`, or when the response and its body are dropped.
    /// It keeps working if the client is dropped. Only `shutdown(gracePeriod:)` waits for it.
    public func open(_ request: DirectRequest) async throws -> InterceptedResponse {
        try await withCall(.streamed, request) { try await $0.open(request, in: $1) }
    }

    /// If the body breaks and `rewind` says how to go on, the retry policy may call `read` again.
    @inline(__always) package func stream<Result>(
        _ request: DirectRequest, rewind: () async -> Restart?,
        _ read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        try await withCall(.streamed, request) { call, engine in
            try await call.perform(request, in: engine, rewind: rewind) { head, body in
                do { return try await call.runningCallersCode { try await read(head, body) } } catch {
                    throw await body.adding(to: error, after: head)
                }
            }
        }
    }

    @inline(__always) func withCall<Result>(
        _ kind: Call.Kind, _ request: DirectRequest, _ run: (Call, Engine) async throws -> Result
    ) async throws -> Result {
        let (call, engine) = try begin(kind, request)
        defer { leave(call) }
        return try await run(call, engine)
    }

    /// The call's time runs, and a shutdown waits for it, from now on.
    @inline(never) private func begin(_ kind: Call.Kind, _ request: DirectRequest) throws -> (Call, Engine) {
        try gate.enter { Call.isRunningCurrentTask(in: startedEngine) }
        do {
            let engine = try engine
            return (Call(kind, of: request, in: engine), engine)
        } catch {
            gate.leave()
            throw error
        }
    }

    @inline(never) private func leave(_ call: Call) {
        call.returned()
        gate.leave()
    }

    /// Makes sure that the pool holds a trusted connection that `request` could use. Nothing is sent.
    @discardableResult public func preconnect(for request: DirectRequest) async throws -> RequestMetrics {
        try await withCall(.preconnect, request) { try await $0.preconnect(request, in: $1) }
    }

    /// The client's event loops. A task that runs on a loop sends its requests without changing threads, and must not
    /// block.
    ///
    ///     try await withTaskExecutorPreference(client.taskExecutors[0]) { try await client.send(request) }
    public var taskExecutors: [any TaskExecutor] {
        get throws(DirectError) { try engine.transport.workers.map(\.loop) }
    }

    /// Refuses new requests, waits for the calls in flight, and closes the connections.
    ///
    /// Cancelling the task fails those calls instead. Their interceptors, handlers and readers may still send requests,
    /// such as for a token. Bodies from ``open(_:)`` and the cache's refreshes are not waited for. Dropping a client
    /// without a shutdown is safe too.
    ///
    /// Inside one of this client's calls, such as in the closure of `stream`, it cannot wait: it returns at once, and
    /// the connections close when the calls have ended.
    public func shutdown() async {
        if gate.close(), Call.isRunningCurrentTask(in: startedEngine) {
            Task.detached { await self.shutdown() }
            return
        }
        await gate.waitUntilEmpty()
        await startedEngine?.shutdown()
    }

    /// Refuses new requests, and waits up to `gracePeriod` for those under way, for the bodies that `open` has returned
    /// and for WebSockets. Then it closes the connections, which fails whatever is left with `clientShutDown`.
    ///
    ///     await client.shutdown(gracePeriod: .seconds(20))
    ///
    /// Cancelling the task ends the grace period. Inside one of this client's calls, it returns at once.
    public func shutdown(gracePeriod: Duration) async {
        if gate.close(), Call.isRunningCurrentTask(in: startedEngine) {
            Task.detached { await self.shutdown(gracePeriod: gracePeriod) }
            return
        }
        try? await configuration.clock.run(until: configuration.clock.now + Interval(gracePeriod)) { [self] in
            await gate.waitUntilEmpty()
            guard !Task.isCancelled, let engine = startedEngine else { return }
            engine.openBodies.close()
            await engine.openBodies.waitUntilEmpty()
        }
        await startedEngine?.shutdown()
    }

    /// Waits for the refreshes of stale responses, which a shutdown would cancel.
    package func finishRefreshing() async { await startedEngine?.background.finish() }

    var startedEngine: Engine? { started.withLock { $0 } }

    var engine: Engine {
        @inline(__always) get throws(DirectError) {
            if let engine = running.load(ordering: .acquiring) { return engine.takeUnretainedValue() }
            return try start()
        }
    }

    private func start() throws(DirectError) -> Engine {
        let (engine, isNew) = try started.withLock { started throws(DirectError) in
            if let started { return (started, false) }
            let engine = try Engine(configuration, trust: trust)
            started = engine
            running.store(.passUnretained(engine), ordering: .releasing)
            return (engine, true)
        }
        if isNew, let warning = engine.resolvers.loadWarning { configuration.warningHandler(warning) }
        return engine
    }
}
