/// One call of `send` or `stream`, over all its hops. It lives in the caller's task.
///
/// Each stage is an extension in this folder, and calls the next: interceptors, redirects, retries, authentication,
/// cookies, cache, route, exchange. Decoding wraps what comes back.
struct Call {
    let engine: Engine
    let worker: Worker
    let firstURL: DirectURL
    private(set) var deadline: Instant
    private(set) var observation: Observation?
    /// The settings of the current hop.
    var settings: Settings
    var record: CallRecord
    /// What the first URL's origin last took, so that a redirect within it need not ask the handler again.
    var acceptedCredentials: Credentials?
    /// The first exchange, if the shortcut has run it.
    var begun: Exchange?

    init(_ request: DirectRequest, engine: Engine) {
        self.engine = engine
        worker = engine.transport.nextWorker()
        firstURL = request.url
        record = CallRecord(url: request.url)
        settings = Settings(request: request.sharedOptions, client: engine.options)
        deadline = record.started + settings.totalTimeout
        observation = settings.makeObservation()
    }

    /// For the request that the interceptors have made of the caller's. Their time counts too.
    init(_ request: DirectRequest, continuing outer: Call) {
        self.init(request, engine: outer.engine)
        record.started = outer.record.started
        deadline = record.started + settings.totalTimeout
        observation = outer.observation ?? observation
    }

    /// A copy for work that goes on when this call has returned, with a time of its own and no observers.
    func inBackground(for time: Interval) -> Call {
        var call = self
        (call.deadline, call.observation) = (.now + time, nil)
        return call
    }

    @inline(never) mutating func collect(_ request: DirectRequest) async throws -> DirectResponse {
        let givenLimit = settings.maxBodyBytes
        return try await perform(request) { head, body in
            let limit = body.record.maxBodyBytes ?? givenLimit
            try body.claim()
            if let (bytes, summary) = body.source.takeIfWhole(upTo: limit) {
                return body.response(head, bytes, summary)
            }
            return body.response(head, try await body.collectClaimed(upTo: limit), body.source.summary)
        }
    }

    /// Lends the response to `read`, and frees it afterwards.
    @inline(__always) mutating func perform<Result>(
        _ request: DirectRequest, read: (ResponseHead, StreamedBody) async throws -> Result
    ) async throws -> Result {
        observation?.report(.callStarted) { $0.request = request }
        do {
            var opened: (any BodySource)?
            defer { opened?.close() }
            let response =
                engine.interceptors.isEmpty ? try await open(request) : try await intercept(request, opened: &opened)
            defer { response.body.source.close() }
            let result = try await read(response.head, response.body)
            observation?.report(.callFinished) { ($0.response, $0.metrics) = (response.head, response.body.metrics) }
            return result
        } catch {
            observation?.report(.callFailed) { $0.error = error }
            throw error
        }
    }

    @inline(__always) mutating func open(_ request: DirectRequest) async throws -> InterceptedResponse {
        do {
            var reply = try await hop(request)
            var head = ResponseHead(reply.head, url: request.url)
            if RedirectRule.isRedirect(head.status) {
                try await followRedirects(from: request, head: &head, reply: &reply)
            }
            record.maxBodyBytes = settings.maxBodyBytes
            if let observation {
                reply.body = ObservedBody(reply.body, length: reply.head.bodyLength, observation: observation)
            }
            if needsDecoding(reply.head) {
                reply.body = DecodedBody(
                    reply.body, head: reply.head, settings: settings, deadline: deadline, pool: worker.decoders)
                record.codedHead = reply.head
                head.headerFields["Content-Encoding"] = nil
                head.headerFields["Content-Length"] = nil
            }
            return InterceptedResponse(head: head, body: StreamedBody(source: reply.body, record: record))
        } catch let error as DirectError where error.name == nil {
            throw record.complete(error)
        }
    }

    /// Even a stage that only passes a request on costs an async call, so they are skipped together if all are off.
    @inline(__always) mutating func hop(_ request: DirectRequest) async throws -> Reply {
        usesStages(for: request) ? try await retry(request) : try await fetch(request)
    }

    func usesStages(for request: DirectRequest) -> Bool {
        settings.usesStages || observation != nil || request.url.hasCredentials || firstURL.hasCredentials
    }

    /// Runs for every hop, retry and challenge, so each gets the cookies of its own URL and of that moment.
    mutating func ask(_ request: DirectRequest) async throws -> Reply {
        record.forgetResolving()
        let reply = try await consultCache(addingCookies(to: request))
        observation?.report(.responseReceived) { event in
            event.response = ResponseHead(reply.head, url: request.url)
            event.metrics = record.metrics(from: reply.body.summary)
        }
        return reply
    }

    mutating func preconnect(for request: DirectRequest) async throws -> RequestMetrics {
        do {
            let plan = try plan(for: request)
            plan.isPreconnect = true
            return record.metrics(from: try await route(plan, of: request).exchange.summary)
        } catch let error as DirectError {
            throw record.complete(error)
        }
    }

    func needsDecoding(_ head: IncomingHead) -> Bool {
        settings.decodesContent && ContentCoding.isApplied(to: head)
    }

    /// Runs the caller's own async code, which the call's deadline and cancellation must be able to end.
    func runCallback<Value: Sendable>(_ callback: @escaping @Sendable () async throws -> Value) async throws -> Value {
        guard deadline != .never else { return try await callback() }
        return try await withDeadline(deadline, orThrow: .deadlinePassed, callback)
    }
}
