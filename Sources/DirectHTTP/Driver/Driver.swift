/// Takes one request to its final response. The whole way is the loop in `run`.
///
/// An attempt passes the cache, hedging and `AttemptInterception`, each if it is on, on its way to the `Router`. What
/// to do next is decided by `Authenticator`, `Retries`, `Redirects` and `CacheVisit`.
struct Driver: Sendable {
    private enum FollowUp {
        case answerChallenge
        case retry(after: Interval)
        case redirect(to: DirectRequest)
    }

    private static let maxRefreshTime = Interval.seconds(60)

    private(set) var router: Router
    /// The loop whose tables and decoders the call uses. Each exchange chooses its own.
    private let worker: Worker
    /// The request of the current hop, and the options in force for it.
    private var request: DirectRequest
    private var settings: Settings
    private var authenticator = Authenticator()
    private(set) var retries: Retries
    /// Nil until the first redirect.
    private var redirects: Redirects?
    private var isRetryOfHop = false

    /// The call's time includes its interceptors', and its retries those of its earlier drivers.
    @inline(__always) init(_ request: DirectRequest, of call: Call, in engine: Engine, observation: Observation?) {
        self.request = request
        retries = call.retries
        worker = engine.transport.nextWorker()
        // An interceptor may send another request first, such as a login.
        let isWebSocket = call.kind == .webSocket && request.headerFields.contains("sec-websocket-version")
        settings = Settings(request: request.ownOptions, client: engine.options, isWebSocket: isWebSocket)
        var record = CallRecord(clock: engine.clock, started: call.started, deadline: call.started + settings.totalTimeout)
        record.serverMayHaveSeenRequest = call.serverMayHaveSeenRequest
        router = Router(call: call, engine: engine, observation: observation, record: record)
    }

    private var engine: Engine { router.engine }

    @inline(__always) mutating func run() async throws -> InterceptedResponse {
        beginTry()
        do {
            var destination = try beginHop()
            while true {
                let attempt = try prepare(for: destination)
                var reply: Reply
                do {
                    reply = settings.usesCache ? try await consultCache(attempt) : try await fetch(attempt)
                } catch let error as DirectError {
                    let delay = retries.delay(
                        after: error, of: request, timeLeft: router.record.deadline - engine.clock.now)
                    router.report(error, of: attempt, retryDelay: delay)
                    if error.serverMayHaveSeenRequest { router.record.serverMayHaveSeenRequest = true }
                    guard let delay else { throw error }
                    try await retry(after: delay)
                    continue
                }
                received(reply, to: attempt)

                guard mayFollowUp(reply.head.status), let followUp = try await judge(&reply, to: attempt) else {
                    return deliver(&reply, to: attempt)
                }
                await reply.discard(by: router.deadline, on: engine.clock)
                switch followUp {
                case .answerChallenge: continue
                case .retry(let delay): try await retry(after: delay)
                case .redirect(let next): destination = try follow(reply, to: next)
                }
            }
        } catch let error as DirectError where error.name == nil {
            router.record.measured.retryEnd = retries.end
            throw router.record.complete(error, for: request.url)
        }
    }

    /// Goes as far as having a connection.
    mutating func preconnect() async throws -> RequestMetrics {
        beginTry()
        do {
            let exchange = try await router.send(prepare(for: beginHop()), isPreconnect: true).body
            return router.record.metrics(from: exchange.summary)
        } catch let error as DirectError {
            throw router.record.complete(error, for: request.url)
        }
    }

    // MARK: Preparing an attempt

    private mutating func beginTry() {
        let timeout = settings.attemptTimeout
        router.deadline =
            timeout == .forever ? router.record.deadline : min(router.record.deadline, engine.clock.now + timeout)
        router.record.endsByAttemptTimeout = router.deadline < router.record.deadline
        router.record.measured.retryCount = retries.count
    }

    private mutating func beginHop() throws(DirectError) -> Destination {
        let destination = engine.destinations[worker.index].destination(of: request.url, in: engine)
        retries.beginHop(request, to: destination.name, under: settings.retries)
        try authenticator.begin(request, settings: settings, firstURL: redirects?.firstURL)
        return destination
    }

    /// Runs for every hop, retry and challenge, so each gets the cookies of its own URL and of that moment.
    private mutating func prepare(for destination: Destination) throws(DirectError) -> Attempt {
        router.record.forgetResolving()
        var headers = request.headerFields
        authenticator.authorize(&headers)
        settings.cookieJar?.addCookies(to: &headers, for: request.url, at: destination.host)
        if let type = request.body?.contentType, !headers.contains(known: .contentType) {
            headers.append("Content-Type", type)
        }
        if settings.decodesContent, headers.contains(known: .acceptEncoding),
            let offer = ContentCoding.narrowing(offer: headers.tokens("accept-encoding"))
        {
            headers["Accept-Encoding"] = offer
        }
        // A range of a coded body cannot be decoded on its own.
        let offersCodings = settings.decodesContent && !headers.contains(known: .range)
        return try Attempt(
            request, headers: headers, defaultHeaders: offersCodings ? engine.decodingHeaders : engine.plainHeaders,
            to: destination, settings: settings, in: engine)
    }

    // MARK: Running it

    private mutating func consultCache(_ attempt: Attempt) async throws -> Reply {
        guard let cache = settings.cache else { throw DirectError.notInCache }
        var visit = await CacheVisit(to: cache, for: attempt, mode: settings.cacheMode, isRetry: isRetryOfHop)
        defer { router.record.measured.cacheStatus = visit.status }
        guard let reply = try visit.storedReply() else { return try await fetchForCache(attempt, during: &visit) }
        if let name = visit.refreshName { refresh(attempt, during: visit, named: name) }
        return reply
    }

    private mutating func fetchForCache(_ attempt: Attempt, during visit: inout CacheVisit) async throws -> Reply {
        do {
            while true {
                let reply = try await fetch(visit.addingConditions(to: attempt))
                if let reply = await visit.receive(reply, by: router.deadline) { return reply }
            }
        } catch let error as DirectError {
            return try await visit.recover(from: error)
        }
    }

    /// Goes on when the call has returned, with a time of its own and no observers.
    private func refresh(_ attempt: Attempt, during visit: CacheVisit, named name: String) {
        engine.background.start(name) { [self] in
            var driver = self
            var visit = visit
            driver.router.deadline = engine.clock.now + Self.maxRefreshTime
            driver.router.observation = nil
            guard let body = try? await driver.fetchForCache(attempt, during: &visit).body else { return }
            // A body that is not going into the cache is of no use to anyone.
            if body is StoringBody { await body.drain() } else { body.close() }
        }
    }

    @inline(__always) private mutating func fetch(_ attempt: Attempt) async throws -> Reply {
        router.failedPeers = retries.tried
        router.canRecover = retries.hasPolicy && request.canBeSentTwice
        defer { retries.peerCount = router.peerCount }
        let interception = engine.attemptInterceptors.isEmpty ? [] : interceptorsOfHop
        let reply =
            if !settings.isWebSocket, let delay = retries.hedgeDelay(for: request) {
                try await router.hedge(attempt, after: delay, under: retries) {
                    try await $0.start(attempt, through: interception)
                }
            } else {
                try await router.start(attempt, through: interception)
            }
        // Only here, since a cached response must not set its cookies again.
        if reply.head.headers.contains(known: .setCookie) {
            settings.cookieJar?.receive(reply.head.headers, for: request)
        }
        return reply
    }

    /// The indices of the attempt interceptors that may see the current hop.
    private var interceptorsOfHop: [Int] {
        let isAtFirstOrigin = redirects.map { !request.url.crossesOrigin(from: $0.firstURL) } ?? true
        return engine.attemptInterceptors.indices.filter {
            isAtFirstOrigin || $0 == redirects?.fake || engine.attemptInterceptors[$0].seesEveryOrigin
        }
    }

    private mutating func received(_ reply: Reply, to attempt: Attempt) {
        router.record.serverMayHaveSeenRequest = true
        router.observation?.report(
            .responseReceived, of: .attempt(attempt),
            .response(ResponseHead(reply.head, url: request.url), router.record.metrics(from: reply.body.summary)))
    }

    // MARK: Judging the outcome

    private func mayFollowUp(_ status: ResponseStatus) -> Bool {
        status.code == 401 || RedirectRule.mayRedirect(status) || retries.covers(status)
    }

    /// Nil if the response stands.
    private mutating func judge(_ reply: inout Reply, to attempt: Attempt) async throws -> FollowUp? {
        do {
            if reply.head.status.code == 401, try await answerChallenge(in: &reply) { return .answerChallenge }
            if retries.wantsRetry(of: request, after: reply.head), let delay = retryDelay(after: reply, to: attempt) {
                return .retry(after: delay)
            }
            router.record.measured.retryEnd = retries.end
            return try await redirectRequest(after: reply).map(FollowUp.redirect)
        } catch {
            reply.body.close()
            throw error
        }
    }

    private mutating func retryDelay(after reply: Reply, to attempt: Attempt) -> Interval? {
        let peer = reply.body.summary.metrics.connection?.remote
        let delay = retries.delay(
            after: reply.head, from: peer, to: request, timeLeft: router.record.deadline - engine.clock.now)
        router.report(reply.head, from: reply.body, of: attempt, retryDelay: delay)
        return delay
    }

    private mutating func answerChallenge(in reply: inout Reply) async throws -> Bool {
        switch try authenticator.answer(reply.head, to: request) {
        case .ready: return true
        case .giveUp: return false
        case .ask(let challenge):
            guard let handler = settings.challengeHandler else { return false }
            // The handler may need this very connection, to fetch a token.
            let isKept = await reply.releaseConnection(by: router.deadline, on: engine.clock)
            let credentials = try await runCallback { try await handler(challenge) }
            if try authenticator.answer(challenge, to: request, with: credentials) { return true }
            // The caller is owed a 401 with its body, which the server has to send again.
            if !isKept { authenticator.giveUp() }
            return !isKept
        }
    }

    private mutating func redirectRequest(after reply: Reply) async throws -> DirectRequest? {
        let redirects = redirects ?? Redirects(from: request, policy: settings.redirects)
        self.redirects = redirects
        do {
            guard let proposed = try redirects.redirectRequest(for: request, after: reply.head) else { return nil }
            var next = proposed
            if let handler = redirects.policy.handler {
                let head = responseHead(of: reply)
                guard let chosen = try await runCallback({ try await handler(head, proposed) }) else { return nil }
                next = redirects.confine(chosen, madeFrom: proposed)
            }
            try redirects.check(next, from: request.url, after: reply.head.status)
            return next
        } catch var error as DirectError where error.name == nil {
            error.metrics = RequestMetrics(reply.body.summary.metrics)
            throw error.during(.redirect)
        }
    }

    /// Runs the caller's own async code, which the deadline, cancellation and a shutdown must be able to end.
    private func runCallback<Value: Sendable>(_ callback: @escaping @Sendable () async throws -> Value) async throws
        -> Value
    {
        try await engine.clock.run(until: router.deadline, shutdown: engine.closed) { [call = router.call] in
            try await call.runningCallersCode { try await callback() }
        }
    }

    // MARK: Following up, or delivering

    private mutating func retry(after delay: Interval) async throws {
        try await engine.clock.sleep(for: delay, shutdown: engine.closed)
        isRetryOfHop = true
        beginTry()
        try authenticator.begin(request, settings: settings, firstURL: redirects?.firstURL)
    }

    private mutating func follow(_ reply: Reply, to next: DirectRequest) throws(DirectError) -> Destination {
        let metrics = router.record.metrics(from: reply.body.summary)
        redirects?.history.append(
            ResponseHead.Redirect(head: ResponseHead(reply.head, url: request.url), metrics: metrics))
        redirects?.fake = reply.fake
        request = next
        settings = Settings(
            request: next.ownOptions, client: redirects?.confine(engine.options, to: next.url) ?? engine.options,
 isWebSocket: settings.isWebSocket)
        isRetryOfHop = false
        return try beginHop()
    }

    private func deliver(_ reply: inout Reply, to attempt: Attempt) -> InterceptedResponse {
        var decoder: BodyDecoder?
        if settings.decodesContent, let codings = ContentCoding.applied(to: reply.head) {
            decoder = BodyDecoder(codings, settings: settings, pool: worker.decoders)
            reply.head.headers.remove(.contentEncoding, .contentLength)
        }
        let head = responseHead(of: reply)
        let body = ResponseBody(
            reply.body, length: reply.head.bodyLength, from: request.url, record: router.record, decoder: decoder,
            maxBodyBytes: settings.maxBodyBytes, observation: router.observation.map { ($0, .attempt(attempt)) })
        return InterceptedResponse(head: head, stream: StreamedBody(body))
    }

    @inline(__always) private func responseHead(of reply: Reply) -> ResponseHead {
        ResponseHead(reply.head, url: request.url, redirects: redirects?.history ?? [])
    }
}

extension Router {
    @inline(__always) fileprivate mutating func start(_ attempt: Attempt, through interceptors: [Int]) async throws
        -> Reply
    {
        observation?.report(.requestStarted, of: .attempt(attempt))
        return interceptors.isEmpty ? try await transmit(attempt) : try await intercept(attempt, with: interceptors)
    }

    private mutating func intercept(_ attempt: Attempt, with interceptors: [Int]) async throws -> Reply {
        var interception = AttemptInterception(of: attempt, by: interceptors, until: deadline, in: engine)
        return try await call.runningCallersCode { try await interception.run { try await transmit($0) } }
    }

    @inline(__always) private mutating func transmit(_ attempt: Attempt) async throws -> Reply {
        let (head, body) = try await send(attempt)
        guard let head else { throw DirectError(.emptyReply, "the exchange ended without a response") }
        return Reply(head: head, body: body)
    }
}
