/// Takes one request to its final response. The whole way is the loop in `run`.
///
/// An attempt passes the cache, `Hedging` and `AttemptInterception`, each if it is on, on its way to an exchange.
/// What to do next is decided by `Authenticator`, `Retries`, `Redirects` and
/// `CacheVisit`, and where to connect by `Destination`, `RouteFinder` and `Outliers`.
struct Driver: Sendable {
    private enum FollowUp {
        case answerChallenge
        case retry(after: Interval)
        case redirect(to: DirectRequest)
    }

    private static let maxRefreshTime = Interval.seconds(60)

    private let engine: Engine
    /// The loop whose tables and decoders the call uses. Each exchange chooses its own.
    private let worker: Worker
    private var observation: Observation?
    /// That of the current try. The call's own is in `record`.
    private var deadline = Instant.never
    /// The request of the current hop, and the options in force for it.
    private var request: DirectRequest
    private var settings: Settings
    private(set) var record: CallRecord
    private var authenticator = Authenticator()
    private(set) var retries: Retries
    /// Nil until the first redirect.
    private var redirects: Redirects?
    private var isRetryOfHop = false
    private let isCollected: Bool
    /// Set in the copy whose attempt is hedged, and fulfilled when that attempt's peer is known.
    private var hedgedPeer: Promise<Endpoint>?
    private var isHedge = false

    /// The call has `started` before its interceptors ran, since their time counts too. `retries` and
    /// `serverMayHaveSeenRequest` are those of its earlier drivers.
    @inline(__always) init(
        _ request: DirectRequest, engine: Engine, started: Instant, retries: Retries = Retries(), isCollected: Bool,
        serverMayHaveSeenRequest: Bool = false, observation: Observation?
    ) {
        self.engine = engine
        self.request = request
        self.retries = retries
        self.isCollected = isCollected
        self.observation = Observation(of: request, in: engine, continuing: observation)
        worker = engine.transport.nextWorker()
        settings = Settings(request: request.ownOptions, client: engine.options)
        record = CallRecord(started: started, deadline: started + settings.totalTimeout)
        record.serverMayHaveSeenRequest = serverMayHaveSeenRequest
    }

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
                    let delay = retries.delay(after: error, of: request, timeLeft: record.deadline - .now)
                    report(error, of: attempt, retryDelay: delay)
                    if error.serverMayHaveSeenRequest { record.serverMayHaveSeenRequest = true }
                    guard let delay else { throw error }
                    try await retry(after: delay)
                    continue
                }
                received(reply, to: attempt)

                guard mayFollowUp(reply.head.status), let followUp = try await judge(reply, to: attempt) else {
                    return deliver(&reply, to: attempt)
                }
                await reply.discard(by: deadline)
                switch followUp {
                case .answerChallenge: continue
                case .retry(let delay): try await retry(after: delay)
                case .redirect(let next): destination = try follow(reply, to: next)
                }
            }
        } catch let error as DirectError where error.name == nil {
            record.measured.retryEnd = retries.end
            throw record.complete(error, for: request.url)
        }
    }

    /// Goes as far as having a connection.
    mutating func preconnect() async throws -> RequestMetrics {
        beginTry()
        do {
            let exchange = try await exchange(prepare(for: beginHop()), isPreconnect: true).exchange
            return record.metrics(from: exchange.summary)
        } catch let error as DirectError {
            throw record.complete(error, for: request.url)
        }
    }

    // MARK: Preparing an attempt

    private mutating func beginTry() {
        let timeout = settings.attemptTimeout
        deadline = timeout == .forever ? record.deadline : min(record.deadline, .now + timeout)
        record.endsByAttemptTimeout = deadline < record.deadline
        record.measured.retryCount = retries.count
    }

    private mutating func beginHop() throws(DirectError) -> Destination {
        let destination = engine.destinations[worker.index].destination(of: request.url, in: engine)
        retries.beginHop(request, to: destination.key, under: settings.retries)
        try authenticator.begin(request, settings: settings, firstURL: redirects?.firstURL)
        return destination
    }

    /// Runs for every hop, retry and challenge, so each gets the cookies of its own URL and of that moment.
    private mutating func prepare(for destination: Destination) throws(DirectError) -> Attempt {
        record.forgetResolving()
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
        defer { record.measured.cacheStatus = visit.status }
        guard let reply = try visit.storedReply() else { return try await fetchForCache(attempt, during: &visit) }
        if let name = visit.refreshName { refresh(attempt, during: visit, named: name) }
        return reply
    }

    private mutating func fetchForCache(_ attempt: Attempt, during visit: inout CacheVisit) async throws -> Reply {
        do {
            while true {
                let reply = try await fetch(visit.addingConditions(to: attempt))
                if let reply = await visit.receive(reply, by: deadline) { return reply }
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
            driver.deadline = .now + Self.maxRefreshTime
            driver.observation = nil
            guard let body = try? await driver.fetchForCache(attempt, during: &visit).body else { return }
            // A body that is not going into the cache is of no use to anyone.
            if body is StoringBody { await body.drain() } else { body.close() }
        }
    }

    @inline(__always) private mutating func fetch(_ attempt: Attempt) async throws -> Reply {
        let reply =
            if let delay = retries.hedgeDelay(for: request) { try await hedge(attempt, after: delay) } else {
                try await start(attempt)
            }
        // Only here, since a cached response must not set its cookies again.
        if reply.head.headers.contains(known: .setCookie) {
            settings.cookieJar?.receive(reply.head.headers, for: request)
        }
        return reply
    }

    /// The delay runs from when the attempt's peer is known, since the hedge has to avoid that one.
    private mutating func hedge(_ attempt: Attempt, after delay: Interval) async throws -> Reply {
        let slowPeer = Promise<Endpoint>()
        let (winner, loser) = await Hedging.race { [self] in
            var driver = self
            driver.hedgedPeer = slowPeer
            return await driver.outcome(of: attempt)
        } awaitTurn: { [self] in
            var driver = self
            driver.isHedge = true
            guard let peer = try? await slowPeer.value, (try? await engine.clock.sleep(delay)) != nil,
                !Task.isCancelled,
                driver.retries.affordHedge(beside: peer)
            else { return nil }
            observation?.report(.hedgeStarted, of: .attempt(attempt), .peer(peer))
            return { [driver] in await driver.outcome(of: attempt) }
        }
        guard let winner else { throw DirectError.cancelled }
        record = winner.driver.record
        retries = winner.driver.retries
        if let loser {
            record.measured.hedgeCount += 1
            record.serverMayHaveSeenRequest = true
            if case .failure(let error as DirectError) = loser.result { report(error, of: attempt, retryDelay: nil) }
        }
        return try winner.result.get()
    }

    private func outcome(of attempt: Attempt) async -> Hedging.Outcome {
        var driver = self
        do {
            let reply = try await driver.start(attempt)
            return Hedging.Outcome(
                driver: driver, result: .success(reply), isAnswer: !retries.coversByDefault(reply.head.status))
        } catch {
            return Hedging.Outcome(driver: driver, result: .failure(error), isAnswer: false)
        }
    }

    @inline(__always) private mutating func start(_ attempt: Attempt) async throws -> Reply {
        observation?.report(.requestStarted, of: .attempt(attempt))
        return engine.attemptInterceptors.isEmpty ? try await transmit(attempt) : try await runInterceptors(attempt)
    }

    private mutating func runInterceptors(_ attempt: Attempt) async throws -> Reply {
        let isAtFirstOrigin = redirects.map { !request.url.crossesOrigin(from: $0.firstURL) } ?? true
        guard
            var interception = AttemptInterception(
                of: attempt, isAtFirstOrigin: isAtFirstOrigin, fake: redirects?.fake, in: engine)
        else {
            return try await transmit(attempt)
        }
        return try await interception.run { try await transmit($0) }
    }

    @inline(__always) private mutating func transmit(_ attempt: Attempt) async throws -> Reply {
        let (exchange, head) = try await exchange(attempt, isPreconnect: false)
        guard let head else { throw DirectError(.emptyReply, "the exchange ended without a response") }
        if attempt.head.isWebSocket { attempt.request.ownOptions?.upgrade?.note(head, from: exchange) }
        return Reply(head: head, body: exchange)
    }

    /// Runs exchanges until one has a head: again where `Resends` allows, and on other routes for as long as no
    /// connection comes of the last. This is where a call waits for a head.
    @inline(__always) private mutating func exchange(_ attempt: Attempt, isPreconnect: Bool) async throws -> (
        exchange: Exchange, head: IncomingHead?
    ) {
        var attempt = attempt
        var finder: RouteFinder?
        var routes =
            if let known = try attempt.knownRoutes(in: engine) { known } else {
                try await findRoutes(of: attempt, with: &finder)
            }
        var resends = Resends(reusesConnections: attempt.settings.reusesConnections)
        var avoidsPeers = true
        while true {
            retries.peers = routes.demand.peers
            let hasChoice = avoidsPeers && routes.demand.peers.count > 1
            let exchange: Exchange
            var isNarrowed = false
            if hasChoice, let narrowed = engine.narrow(routes, for: attempt.request, retries: retries) {
                exchange = makeExchange(of: attempt, on: narrowed, resends.freshness, isPreconnect: isPreconnect)
                isNarrowed = true
            } else {
                exchange = makeExchange(of: attempt, on: routes, resends.freshness, isPreconnect: isPreconnect)
            }
            await exchange.run()
            do throws(DirectError) {
                let head = try exchange.takeHead()
                guard let head, resends.allows(attempt.request, after: head, from: exchange) else {
                    finder?.succeeded(on: routes)
                    return (exchange, head)
                }
                exchange.close()
                record.measured.resendCount += 1
                report(head, from: exchange, of: attempt, retryDelay: .zero)
            } catch  where error.isTrustReplaced {
                try attempt.renew(in: engine)
                finder = nil
                routes =
                    if let known = try attempt.knownRoutes(in: engine) { known } else {
                        try await findRoutes(of: attempt, with: &finder)
                    }
            } catch var error {
                if resends.allows(attempt.request, after: &error) {
                    record.measured.resendCount += 1
                } else if !error.blamesAddresses || isHedge {
                    throw error
                } else if Instant.now >= deadline {
                    throw isNarrowed || routes.candidate != nil ? error.leavingNoTimeForOthers : error
                } else if isNarrowed {
                    // The peers that were avoided are better than none.
                    avoidsPeers = false
                } else {
                    guard routes.candidate != nil else { throw error }
                    record.measured.resolver = nil
                    avoidsPeers = true
                    routes = try await findRoutes(of: attempt, with: &finder, after: (routes, error))
                }
                report(error, of: attempt, retryDelay: .zero)
            }
        }
    }

    private mutating func findRoutes(
        of attempt: Attempt, with kept: inout RouteFinder?, after failure: (routes: Routes, error: DirectError)? = nil
    ) async throws -> Routes {
        let finder = try kept ?? RouteFinder(for: attempt, in: engine)
        kept = finder
        if let failure { finder.failed(on: failure.routes, failure.error) }
        return try await finder.next(until: deadline, record: &record)
    }

    private mutating func makeExchange(
        of attempt: Attempt, on routes: Routes, _ freshness: Demand.Freshness, isPreconnect: Bool
    ) -> Exchange {
        record.measured.resolver = routes.candidate?.resolverName
        var head = attempt.head
        if let hop = routes.origin.proxy, hop.purpose == .forward {
            head = head.addressed(toProxyWith: hop.proxy.headers)
        }
        var demand = routes.demand
        demand.freshness = freshness
        var options = attempt.settings.exchangeOptions
        options.deadline = deadline
        options.connectTimeout = min(options.connectTimeout, routes.patience)
        if retries.peers.count > 1 {
            options.peerRecorder = engine.outliers
            options.chosenPeer = hedgedPeer
            if demand.peers.count == 1 { hedgedPeer?.fulfil(with: .success(demand.peers[0])) }
        }
        options.isCollected = isCollected
        options.isPreconnect = isPreconnect
        let body = attempt.request.body?.source
        return Exchange(
            head, body: body, to: routes.origin, demand: demand, options: options,
            on: engine.transport.worker(for: routes.origin), peerLease: routes.lease,
            onUpload: body == nil ? nil : observation?.uploadReporter(for: .attempt(attempt)))
    }

    private mutating func received(_ reply: Reply, to attempt: Attempt) {
        record.serverMayHaveSeenRequest = true
        observation?.report(
            .responseReceived, of: .attempt(attempt),
            .response(ResponseHead(reply.head, url: request.url), record.metrics(from: reply.body.summary)))
    }

    private func report(_ error: DirectError, of attempt: Attempt, retryDelay: Interval?) {
        guard let observation, error.code != .cancelled else { return }
        let failure = ClientEvent.Subject.failure(record.complete(error, for: request.url), retryDelay: retryDelay)
        observation.report(.attemptFailed, of: .attempt(attempt), failure)
    }

    private func report(_ head: IncomingHead, from body: any BodySource, of attempt: Attempt, retryDelay: Interval?) {
        var error = ResponseHead(head, url: request.url).refusal
        error.metrics = RequestMetrics(body.summary.metrics)
        report(error, of: attempt, retryDelay: retryDelay)
    }

    // MARK: Judging the outcome

    private func mayFollowUp(_ status: ResponseStatus) -> Bool {
        status.code == 401 || RedirectRule.mayRedirect(status) || retries.covers(status)
    }

    /// Nil if the response stands.
    private mutating func judge(_ reply: Reply, to attempt: Attempt) async throws -> FollowUp? {
        do {
            if reply.head.status.code == 401, try await answerChallenge(in: reply.head) { return .answerChallenge }
            if retries.wantsRetry(of: request, after: reply.head), let delay = retryDelay(after: reply, to: attempt) {
                return .retry(after: delay)
            }
            record.measured.retryEnd = retries.end
            return try await redirectRequest(after: reply).map(FollowUp.redirect)
        } catch {
            reply.body.close()
            throw error
        }
    }

    private mutating func retryDelay(after reply: Reply, to attempt: Attempt) -> Interval? {
        let peer = reply.body.summary.metrics.connection?.remote
        let delay = retries.delay(after: reply.head, from: peer, to: request, timeLeft: record.deadline - .now)
        report(reply.head, from: reply.body, of: attempt, retryDelay: delay)
        return delay
    }

    private mutating func answerChallenge(in head: IncomingHead) async throws -> Bool {
        switch try authenticator.answer(head, to: request) {
        case .ready: return true
        case .giveUp: return false
        case .ask(let challenge):
            guard let handler = settings.challengeHandler else { return false }
            let credentials = try await runCallback { try await handler(challenge) }
            return try authenticator.answer(challenge, to: request, with: credentials)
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
        try await withDeadline(deadline, orThrow: .deadlinePassed, shutdown: engine.closed) { [engine] in
            try await engine.runningCallersCode { try await callback() }
        }
    }

    // MARK: Following up, or delivering

    private mutating func retry(after delay: Interval) async throws {
        record.deadline = try await engine.wait(delay, before: record.deadline)
        isRetryOfHop = true
        beginTry()
        try authenticator.begin(request, settings: settings, firstURL: redirects?.firstURL)
    }

    private mutating func follow(_ reply: Reply, to next: DirectRequest) throws(DirectError) -> Destination {
        let metrics = record.metrics(from: reply.body.summary)
        redirects?.history.append(
            ResponseHead.Redirect(head: ResponseHead(reply.head, url: request.url), metrics: metrics))
        redirects?.fake = reply.fake
        request = next
        settings = Settings(
            request: next.ownOptions, client: redirects?.confine(engine.options, to: next.url) ?? engine.options)
        isRetryOfHop = false
        return try beginHop()
    }

    private func deliver(_ reply: inout Reply, to attempt: Attempt) -> InterceptedResponse {
        var decoder: BodyDecoder?
        if settings.decodesContent, let codings = ContentCoding.applied(to: reply.head) {
            decoder = BodyDecoder(codings, settings: settings, deadline: deadline, pool: worker.decoders)
            reply.head.headers.remove(.contentEncoding, .contentLength)
        }
        let head = responseHead(of: reply)
        let body = ResponseBody(
            reply.body, length: reply.head.bodyLength, from: request.url, record: record, decoder: decoder,
            maxBodyBytes: settings.maxBodyBytes, observation: observation.map { ($0, .attempt(attempt)) })
        return InterceptedResponse(head: head, stream: StreamedBody(body))
    }

    @inline(__always) private func responseHead(of reply: Reply) -> ResponseHead {
        ResponseHead(reply.head, url: request.url, redirects: redirects?.history ?? [])
    }
}
