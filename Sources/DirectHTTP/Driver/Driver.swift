/// Takes one request to its final response. The whole way is the loop in `run`.
///
/// An attempt passes the cache, hedging and `AttemptInterception`, each if it is on, on its way to the `Router`. What
/// to do next is decided by `Authenticator`, `Retries`, `Redirects` and `CacheVisit`.
///
/// A waiting call keeps the frames of its async functions, and each has room for all that is inlined into it. So what
/// is rare or needs no waiting is never inlined, and takes the attempt `inout`: each call by value would add a copy.
struct Driver: ~Copyable {
    private enum FollowUp {
        case answerChallenge
        case retry(after: Interval)
        case redirect(to: DirectRequest)
    }

    private static let maxRefreshTime = Interval.seconds(60)

    private var router: Router
    /// The loop whose tables and decoders the call uses. Each exchange chooses its own.
    private let workerIndex: Int
    /// The request of the current hop, and the options in force for it.
    private var request: DirectRequest
    private var settings: Settings
    /// Nil until there are credentials or a challenge.
    private var authenticator: Authenticator?
    /// Nil until the first redirect.
    private var redirects: CopyOnWrite<Redirects>?
    private var isRetryOfHop = false

    /// The call's time includes its interceptors', and its retries those of its earlier drivers.
    @inline(never) init(_ request: DirectRequest, of call: Call, in engine: Engine, observer: Observer?) {
        // An interceptor may send another request first, such as a login.
        let isWebSocket = call.kind == .webSocket && request.headerFields.contains("sec-websocket-version")
        self.request = request.withoutObserver
        settings = Settings(request: self.request.ownOptions, client: engine.options, isWebSocket: isWebSocket)
        workerIndex = engine.transport.nextWorkerIndex()
        router = Router(of: call, in: engine, observer: observer, until: call.started + settings.totalTimeout)
    }

    private var engine: Engine { @inline(__always) _read { yield router.engine } }

    @inline(__always) mutating func run() async throws -> InterceptedResponse {
        defer {
            router.call.serverMayHaveSeenRequest = router.record.serverMayHaveSeenRequest
            router.call.retries.peerCount = router.peerCount
        }
        beginTry()
        do {
            var destination = try beginHop()
            while true {
                if authenticator != nil { try await takeToken() }
                var attempt = try prepare(for: destination)
                var reply: Reply
                do {
                    reply = isDirect() ? try await router.start(&attempt) : try await fetchIndirectly(&attempt)
                } catch {
                    try await recover(from: error, of: &attempt)
                    continue
                }
                guard received(&reply, to: &attempt), try await followUp(&reply, to: &attempt, &destination) else {
                    return deliver(&reply, to: &attempt)
                }
            }
        } catch {
            throw complete(error)
        }
    }

    /// Goes as far as having a connection.
    mutating func preconnect() async throws -> RequestMetrics {
        beginTry()
        do {
            var attempt = try prepare(for: beginHop())
            let summary = try await router.send(&attempt).body.summary
            return router.record.metrics(from: summary)
        } catch {
            throw complete(error)
        }
    }

    /// An error that has a name already is another call's, which the caller's closure has let through.
    @inline(never) private mutating func complete(_ error: any Error) -> any Error {
        guard let error = error as? DirectError, error.name == nil else { return error }
        router.record.measured.retryEnd = router.call.retries.end
        return router.record.complete(error, for: request.url)
    }

    // MARK: Preparing an attempt

    @inline(never) private mutating func beginTry() {
        func deadline(after timeout: Interval, before limit: Instant) -> Instant {
            timeout == .forever ? limit : min(limit, engine.clock.now + timeout)
        }
        router.bodyDeadline = deadline(after: settings.attemptTimeout, before: router.record.deadline)
        router.deadline = deadline(after: settings.headTimeout, before: router.bodyDeadline)
        router.record.endsByAttemptTimeout = router.bodyDeadline < router.record.deadline
        router.record.endsByHeadTimeout = router.deadline < router.bodyDeadline
        router.record.measured.retryCount = router.call.retries.count
    }

    @inline(never) private mutating func beginHop() throws(DirectError) -> Destination {
        let destination = engine.destinations[workerIndex].destination(of: request.url, in: engine)
        router.call.retries.beginHop(request, to: destination.name, under: settings.retries)
        try beginAuthenticating()
        return destination
    }

    private mutating func beginAuthenticating() throws(DirectError) {
        guard
            authenticator != nil || redirects != nil || settings.hasCredentials
                || request.parts.value.url.hasCredentials
        else {
            return
        }
        authenticator = try Authenticator(
            request, settings: settings, firstURL: redirects?.firstURL, after: authenticator)
    }

    @inline(never) private mutating func takeToken() async throws {
        guard let authenticator, let tokens = authenticator.tokens else { return }
        if let token = tokens.current { return authenticator.use(token, isNew: false) }
        authenticator.use(try await runCallback { try await tokens.refreshed() }, isNew: true)
    }

    /// Runs for every hop, retry and challenge, so each gets the cookies of its own URL and of that moment.
    @inline(never) private mutating func prepare(for destination: Destination) throws(DirectError) -> Attempt {
        router.record.forgetResolving()
        router.current = Router.CurrentAttempt()
        var headers = request.headerFields
        if let authenticator { authenticator.authorize(&headers) }
        settings.cookieJar?.addCookies(to: &headers, for: request.url, at: destination.host)
        if !headers.contains(known: .contentType), let type = request.parts.value.body?.contentType {
            headers.append("Content-Type", type)
        }
        if headers.contains(known: .acceptEncoding), settings.decodesContent,
            let offer = ContentCoding.narrowing(offer: headers.tokens("accept-encoding"))
        {
            headers["Accept-Encoding"] = offer
        }
        // A range of a coded body cannot be decoded on its own.
        let offersCodings = settings.decodesContent && !headers.contains(known: .range)
        return try Attempt.make(
            request, headers: consume headers,
            defaultHeaders: offersCodings ? engine.decodingHeaders : engine.plainHeaders, to: destination,
            settings: settings, in: engine)
    }

    // MARK: Running it

    /// Whether nothing stands between an attempt and the router.
    @inline(never) private func isDirect() -> Bool {
        !settings.usesCache && engine.attemptInterceptors.isEmpty && router.call.retries.hedgeDelay == nil
    }

    @inline(never) private mutating func fetchIndirectly(_ attempt: inout Attempt) async throws -> Reply {
        guard settings.usesCache else { return try await fetch(attempt) }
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
                storeCookies(of: reply)
                if let reply = await visit.receive(reply, by: router.deadline) { return reply }
            }
        } catch let error as DirectError {
            return try await visit.recover(from: error)
        }
    }

    /// A call of its own, which goes on when this one has returned, and has its own time and no observers.
    @inline(never) private func refresh(_ attempt: Attempt, during visit: CacheVisit, named name: String) {
        engine.background.start(name) { [engine, redirects] in
            let call = Call(.streamed, of: attempt.request, in: engine)
            call.returned()
            var driver = Driver(attempt.request, of: call, in: engine, observer: nil)
            (driver.settings, driver.redirects) = (attempt.settings, redirects)
            driver.router.deadline = call.started + Self.maxRefreshTime
            driver.router.bodyDeadline = driver.router.deadline
            var visit = visit
            guard let body = try? await driver.fetchForCache(attempt, during: &visit).body else { return }
            // A body that is not going into the cache is of no use to anyone.
            if body is StoringBody { await body.drain() } else { body.close() }
        }
    }

    private func storeCookies(of reply: Reply) {
        guard reply.head.headers.contains(known: .setCookie) else { return }
        settings.cookieJar?.receive(reply.head.headers, for: request)
    }

    private mutating func fetch(_ attempt: Attempt) async throws -> Reply {
        let isAtFirstOrigin = redirects.map { !request.url.crossesOrigin(from: $0.firstURL) } ?? true
        let interceptors = engine.attemptInterceptors.indices.filter {
            isAtFirstOrigin || $0 == redirects?.fake || engine.attemptInterceptors[$0].seesEveryOrigin
        }
        guard let delay = router.call.retries.hedgeDelay, request.canBeSentTwice, !settings.isWebSocket else {
            return try await router.start(attempt, through: interceptors)
        }
        return try await router.hedge(attempt, after: delay) { try await $0.start(attempt, through: interceptors) }
    }

    /// Returns whether the response may need a follow-up.
    @inline(never) private mutating func received(_ reply: inout Reply, to attempt: inout Attempt) -> Bool {
        // The cache has done that for what it fetched, and a stored response must not set its cookies again.
        if !settings.usesCache { storeCookies(of: reply) }
        router.record.serverMayHaveSeenRequest = true
        router.report(reply, to: attempt, isChosen: true)
        let status = reply.head.status
        return status.code == 401 || RedirectRule.mayRedirect(status) || router.call.retries.covers(status)
    }

    // MARK: Judging the outcome

    /// Throws unless another attempt is to follow.
    @inline(never) private mutating func recover(from error: any Error, of attempt: inout Attempt) async throws {
        router.reportEnd(of: attempt, after: error)
        guard let error = error as? DirectError else { throw error }
        router.call.retries.peerCount = router.peerCount
        let delay = router.call.retries.delay(
            after: error, of: request, timeLeft: router.record.deadline - engine.clock.now)
        router.report(error, of: attempt, retryDelay: delay)
        if error.serverMayHaveSeenRequest { router.record.serverMayHaveSeenRequest = true }
        guard let delay else { throw error }
        try await retry(after: delay)
    }

    /// False if the response stands.
    @inline(never) private mutating func followUp(
        _ reply: inout Reply, to attempt: inout Attempt, _ destination: inout Destination
    ) async throws -> Bool {
        guard let followUp = try await judge(&reply, to: attempt) else { return false }
        await reply.discard(by: router.deadline, on: engine.clock)
        switch followUp {
        case .answerChallenge: break
        case .retry(let delay): try await retry(after: delay)
        case .redirect(let next): destination = try follow(reply, to: next)
        }
        return true
    }

    private mutating func judge(_ reply: inout Reply, to attempt: Attempt) async throws -> FollowUp? {
        do {
            if reply.head.status.code == 401, try await answerChallenge(in: &reply) { return .answerChallenge }
            if let delay = retryDelay(after: reply, to: attempt) { return .retry(after: delay) }
            router.record.measured.retryEnd = router.call.retries.end
            return try await redirectRequest(after: reply).map(FollowUp.redirect)
        } catch {
            reply.body.close(after: error)
            throw error
        }
    }

    private mutating func retryDelay(after reply: Reply, to attempt: Attempt) -> Interval? {
        guard let decision = router.call.retries.decision(about: request, after: reply.head) else { return nil }
        let peer = reply.body.summary.metrics.connection?.remote
        router.call.retries.peerCount = router.peerCount
        let delay = router.call.retries.delay(
            after: reply.head, from: peer, to: request, as: decision,
            timeLeft: router.record.deadline - engine.clock.now)
        router.report(reply.head, from: reply.body, of: attempt, retryDelay: delay)
        return delay
    }

    private mutating func answerChallenge(in reply: inout Reply) async throws -> Bool {
        let authenticator = try authenticator ?? Authenticator(request, settings: settings, firstURL: nil, after: nil)
        self.authenticator = authenticator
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
        let redirects = redirects?.value ?? Redirects(from: request, policy: settings.redirects)
        self.redirects = CopyOnWrite(redirects)
        do {
            guard let proposed = try redirects.redirectRequest(for: request, after: reply.head) else { return nil }
            var next = proposed
            if let handler = redirects.policy.handler {
                let head = responseHead(of: reply.head)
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
        try beginAuthenticating()
    }

    private mutating func follow(_ reply: Reply, to next: DirectRequest) throws(DirectError) -> Destination {
        let redirect = ResponseHead.Redirect(
            head: ResponseHead(reply.head, url: request.url), metrics: router.record.metrics(from: reply.body.summary))
        redirects?.value.history.append(redirect)
        redirects?.value.fake = reply.fake
        request = next.withoutObserver
        let client = redirects?.value.confine(engine.options, to: next.url) ?? engine.options
        settings = Settings(request: request.ownOptions, client: client, isWebSocket: settings.isWebSocket)
        isRetryOfHop = false
        return try beginHop()
    }

    @inline(never) private func deliver(_ reply: inout Reply, to attempt: inout Attempt) -> InterceptedResponse {
        let codings = settings.decodesContent ? ContentCoding.applied(to: reply.head) : nil
        if codings != nil { reply.head.headers.remove(.contentEncoding, .contentLength) }
        let body = ResponseBody(
            reply.body, length: reply.head.bodyLength, from: request.url, record: router.record,
            decoder: codings.map {
                BodyDecoder($0, settings: settings, pool: engine.transport.workers[workerIndex].decoders)
            }, maxBodyBytes: settings.maxBodyBytes, reporter: router.reporter(for: attempt))
        return InterceptedResponse(head: responseHead(of: reply.head), stream: StreamedBody(body))
    }

    @inline(__always) private func responseHead(of head: IncomingHead) -> ResponseHead {
        ResponseHead(head, url: request.url, redirects: redirects?.history ?? [])
    }
}

extension Router {
    @inline(__always) fileprivate mutating func start(_ attempt: inout Attempt) async throws -> Reply {
        reportStart(of: &attempt)
        return try await send(&attempt)
    }

    /// `interceptors` are the indices of the attempt interceptors that may see this hop.
    fileprivate mutating func start(_ attempt: Attempt, through interceptors: [Int]) async throws -> Reply {
        var attempt = attempt
        reportStart(of: &attempt)
        do {
            let reply = interceptors.isEmpty ? try await send(&attempt) : try await send(attempt, through: interceptors)
            report(reply, to: attempt, isChosen: false)
            return reply
        } catch {
            reportEnd(of: attempt, after: error)
            throw error
        }
    }

    private mutating func send(_ attempt: Attempt, through interceptors: [Int]) async throws -> Reply {
        let interception = AttemptInterception(of: attempt, by: interceptors, with: self)
        defer { self = interception.router }
        return try await call.runningCallersCode { try await interception.run() }
    }
}
