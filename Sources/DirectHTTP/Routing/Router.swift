/// Takes an attempt to a response's head. `RoutePlan` decides where it goes, and `ResendRule` whether it goes again.
/// This runs their lookups and exchanges.
struct Router: Sendable {
    /// An attempt whose peer is known, so that a hedge can avoid it.
    struct Started: Sendable {
        let attempt: Attempt
        let origin: Origin
        let peer: Endpoint
    }

    /// What the exchanges of one attempt have used up between them.
    private struct Progress {
        /// Nil while the destination's first step is enough.
        var plan: RoutePlan?
        var mayHaveBeenSeen = false
        /// A failure to connect is an event of its own only if the plan goes on.
        var unreported: DirectError?
        /// Waits that replaced trust has cut off, which still count towards their timeouts.
        var connecting = Interval.zero
        var queueing = Interval.zero
    }

    let engine: Engine
    let call: Call
    var observation: Observation?
    var record: CallRecord
    /// That of the current try. The call's own is in `record`.
    var deadline = Instant.never
    /// The peers that have failed the call's earlier attempts.
    var failedPeers: [Endpoint] = []
    /// Whether the attempt could be retried.
    var canRecover = false
    /// Set for an attempt that may be hedged.
    var started: Promise<Started>?
    /// Set for a hedge.
    var excludedPeer: Endpoint?
    /// How many addresses the last exchange could choose from.
    private(set) var peerCount = 0

    init(call: Call, engine: Engine, observation: Observation?, record: CallRecord) {
        self.engine = engine
        self.call = call
        self.observation = observation
        self.record = record
    }

    private var timeLeft: Interval { deadline == .never ? .forever : deadline - engine.clock.now }

    /// Runs exchanges until one has a head, or for a preconnect, a connection. This is where a call waits for a head.
    mutating func send(_ attempt: Attempt, isPreconnect: Bool = false) async throws -> (
        head: IncomingHead?, body: any BodySource
    ) {
        var attempt = attempt
        var progress = Progress()
        while true {
            var origin = try attempt.proxiedOrigin(in: engine)
            var routes =
                if progress.plan == nil, let step = firstStep(of: attempt, to: origin) { step } else {
                    try await nextStep(of: attempt, to: origin, &progress)
                }
            let isLoaded = routes.isBalanced && engine.addressOrder == .leastLoaded
            if routes.isBalanced {
                engine.transport.health.update { routes.pick(in: &$0, of: origin.id, by: engine.addressOrder, now: $1) }
            }
            if routes.namesServer { origin = attempt.namingServer(origin) }
            let feedback = RouteFeedback(
                to: origin, hasOtherPeers: routes.peerCount > 1, loading: isLoaded ? routes.request.peers.first : nil,
                callersDeadline: call.kind == .collected ? uploadDeadline(of: attempt) : deadline, in: engine)
            let timeLimit = routes.timeLimit(given: timeLeft)
            let exchange = makeExchange(
                of: attempt, to: origin, on: routes, within: timeLimit, progress, isPreconnect: isPreconnect)
            await exchange.run()
            var outcome = exchange.takeOutcome()
            if case .connected = outcome, let started, let peer = exchange.summary.metrics.connection?.remote {
                started.fulfil(with: .success(Started(attempt: attempt, origin: origin, peer: peer)))
                await exchange.awaitHead()
                outcome = exchange.takeOutcome()
            }
            switch outcome {
            case .connected:
                feedback?.report(nil)
                return (nil, exchange)
            case .head(let head):
                let body = feedback?.received(head, from: exchange) ?? exchange
                guard head.status.code >= 400,
                    try resends(attempt, after: head, from: exchange, on: routes, to: origin, &progress)
                else {
                    if attempt.head.isWebSocket { call.noteHandshake(head, from: exchange) }
                    return (head, body)
                }
                body.close()
                report(head, from: exchange, of: attempt, retryDelay: .zero)
            case .failed(let failure):
                var end: ExchangeEnd?
                if let connection = failure.error.metrics?.connection,
                    failure.loss != nil
                        || failure.error.isFaultOfRoute(
                            isPastCallersDeadline: engine.clock.now >= uploadDeadline(of: attempt))
                        || failure.error.code == .invalidResponse
                {
                    end = ExchangeEnd(.unanswered(failure.error, failure.loss), on: connection, to: origin)
                }
                feedback?.report(end)
                try recover(&attempt, from: failure, endingIn: end, on: routes, within: timeLimit, &progress)
            }
        }
    }

    /// The deadline, if the caller's code sets the pace of the upload.
    private func uploadDeadline(of attempt: Attempt) -> Instant {
        attempt.request.body?.source.isStreamed == true ? deadline : .never
    }

    // MARK: Choosing

    private func firstStep(of attempt: Attempt, to origin: Origin) -> Routes? {
        guard failedPeers.isEmpty, excludedPeer == nil else { return nil }
        return attempt.destination.firstStep(to: origin, settings: attempt.settings, in: engine)
    }

    /// Whether a hedge would have somewhere to go.
    mutating func hasRoute(for slow: Started) async -> Bool {
        var progress = Progress()
        guard let origin = try? slow.attempt.proxiedOrigin(in: engine) else { return false }
        return (try? await nextStep(of: slow.attempt, to: origin, &progress)) != nil
    }

    private func makePlan(for attempt: Attempt, to origin: Origin) throws(DirectError) -> RoutePlan {
        var plan = try attempt.makePlan(to: origin, in: engine)
        (plan.failedPeers, plan.canRecover, plan.excludedPeer) = (failedPeers, canRecover, excludedPeer)
        plan.timeAllowed = timeLeft
        return plan
    }

    private mutating func nextStep(of attempt: Attempt, to origin: Origin, _ progress: inout Progress) async throws
        -> Routes
    {
        var conditions = Destination.Conditions(origin, attempt.settings, in: engine)
        var plan = try takePlan(of: attempt, from: &progress)
        defer { progress.plan = plan }
        let limit = engine.clock.now + attempt.settings.lookupTimeout
        while true {
            let step = engine.transport.health.update { [timeLeft] health, now in
                conditions.health = health.version
                return plan.next(health: &health, now: now, timeLeft: timeLeft)
            }
            switch step {
            case .connect(let routes):
                if engine.clock.now < routes.validUntil { attempt.destination.keep(routes, under: conditions) }
                if let error = progress.unreported.take() { report(error, of: attempt, retryDelay: .zero) }
                return routes
            case .fail(var error):
                error.serverMayHaveSeenRequest = progress.mayHaveBeenSeen
                record.measured.routes = engine.transport.health.update { plan.report(health: $0, now: $1) }
                throw attempt.explain(unresolved: error, for: origin, in: engine)
            case .lookUp(let lookup):
                let began = engine.clock.now
                defer { record.measured.resolveTime = record.measured.resolveTime + (engine.clock.now - began) }
                do {
                    plan.learn(
                        try await attempt.result(of: lookup, for: origin, until: min(deadline, limit), in: engine),
                        from: lookup)
                } catch var error as DirectError {
                    record.measured.routes = engine.transport.health.update { plan.report(health: $0, now: $1) }
                    if error.code == .timedOut, limit < deadline {
                        let reason = "the lookup did not finish within \(attempt.settings.lookupTimeout)"
                        error = DirectError.limit(.timedOut, reason, .connectTimeout).during(.resolve)
                    }
                    error.serverMayHaveSeenRequest = progress.mayHaveBeenSeen
                    throw error
                }
            }
        }
    }

    private mutating func makeExchange(
        of attempt: Attempt, to origin: Origin, on routes: Routes, within timeLimit: Interval, _ progress: Progress,
        isPreconnect: Bool
    ) -> Exchange {
        record.measured.routes = routes.report
        peerCount = routes.peerCount
        var head = attempt.head
        if let hop = origin.proxy, hop.purpose == .forward { head = head.addressed(toProxyWith: hop.proxy.headers) }
        var request = routes.request
        if !attempt.settings.reusesConnections { request.freshness = .exclusive }
        var options = attempt.settings.exchangeOptions
        options.deadline = deadline
        options.connectTimeout = min(options.connectTimeout, timeLimit) - progress.connecting
        options.queueTimeout = options.queueTimeout.map { $0 - progress.queueing }
        options.canBeSentTwice = origin.mayUseQUIC && attempt.request.canBeSentTwice
        options.isCollected = call.kind == .collected
        options.isPreconnect = isPreconnect
        if let started {
            options.reportsConnection = request.peers.count > 1
            if request.peers.count == 1 {
                started.fulfil(with: .success(Started(attempt: attempt, origin: origin, peer: request.peers[0])))
            }
        }
        let body = attempt.request.body?.source
        return Exchange(
            head, body: body, to: origin, needing: request, options: options, on: engine.transport.worker(for: origin),
            onUpload: body == nil ? nil : observation?.uploadReporter(for: .attempt(attempt)))
    }

    // MARK: Going again

    /// Throws unless another exchange is to follow.
    private mutating func recover(
        _ attempt: inout Attempt, from failure: ExchangeFailure, endingIn end: ExchangeEnd?, on routes: Routes,
        within timeLimit: Interval,
        _ progress: inout Progress
    ) throws(DirectError) {
        var error = failure.error
        progress.mayHaveBeenSeen = progress.mayHaveBeenSeen || error.serverMayHaveSeenRequest
        error.serverMayHaveSeenRequest = progress.mayHaveBeenSeen
        switch failure.kind {
        case .trustReplaced:
            let waited = error.metrics?.exchange.queueTime ?? .zero
            if error.phase == .queue {
                progress.queueing = progress.queueing + waited
            } else {
                progress.connecting = progress.connecting + waited
            }
            try attempt.renew(in: engine)
            if let earlier = progress.plan {
                progress.plan = try makePlan(for: attempt, to: attempt.proxiedOrigin(in: engine))
                progress.plan?.continueAfter(earlier)
            }
        case .notConnected(let causes):
            var plan = try takePlan(of: attempt, from: &progress)
            plan.failed(routes, causes, error, timeLimit: timeLimit)
            (progress.plan, progress.connecting, progress.unreported) = (plan, .zero, error)
            if let resolver = routes.report?.resolver {
                engine.resolvers.refreshSoon(attempt.destination.target, from: resolver)
            }
        case .lost, .other:
            guard let end, timeLeft > .zero, try resends(attempt, after: end, on: routes, &progress) else {
                throw error
            }
            report(error, of: attempt, retryDelay: .zero)
        }
    }

    /// Some statuses speak of the connection and not of the request.
    private mutating func resends(
        _ attempt: Attempt, after head: IncomingHead, from exchange: Exchange, on routes: Routes, to origin: Origin,
        _ progress: inout Progress
    ) throws(DirectError) -> Bool {
        let (code, metrics) = (head.status.code, exchange.summary.metrics)
        var loss: ResendRule.Loss?
        if code == 408, metrics.isConnectionReused, head.headers.tokens("connection").contains("close") {
            // A server's idle timeout has crossed our request on the wire.
            loss = .staleConnection
        } else if attempt.head.isWebSocket, head.version == .http2, [400, 405, 426, 501, 505].contains(code),
            origin.options.protocols.allowsHTTP1
        {
            // Some fronts offer WebSockets over HTTP/2, and have them only over HTTP/1.1.
            engine.transport.health.update { $0.http1Required(by: origin.id, now: $1) }
            engine.transport.retireConnections { $0 == origin && $1.version == .http2 }
            loss = .http1Required
        }
        guard let connection = metrics.connection, loss != nil || code == 421 else { return false }
        let end = ExchangeEnd(.answered(status: code), on: connection, to: origin)
        return try resends(attempt, after: end, on: routes, loss: loss, &progress)
    }

    private mutating func resends(
        _ attempt: Attempt, after end: ExchangeEnd, on routes: Routes, loss: ResendRule.Loss? = nil,
        _ progress: inout Progress
    ) throws(DirectError) -> Bool {
        var plan = try takePlan(of: attempt, from: &progress)
        defer { progress.plan = plan }
        let request = attempt.request
        guard
            plan.resends(
                after: end, on: routes, loss: loss, isIdempotent: request.isIdempotent,
                canReplayBody: request.body?.canBeSent ?? true)
        else { return false }
        record.measured.resendCount += 1
        return true
    }

    private func takePlan(of attempt: Attempt, from progress: inout Progress) throws(DirectError) -> RoutePlan {
        if let plan = progress.plan.take() { return plan }
        return try makePlan(for: attempt, to: attempt.proxiedOrigin(in: engine))
    }

    // MARK: Events

    func report(_ error: DirectError, of attempt: Attempt, retryDelay: Interval?) {
        guard let observation, error.code != .cancelled else { return }
        let failure = ClientEvent.Subject.failure(
            record.complete(error, for: attempt.request.url), retryDelay: retryDelay)
        observation.report(.attemptFailed, of: .attempt(attempt), failure)
    }

    func report(_ head: IncomingHead, from body: any BodySource, of attempt: Attempt, retryDelay: Interval?) {
        var error = ResponseHead(head, url: attempt.request.url).refusal
        error.metrics = RequestMetrics(body.summary.metrics)
        report(error, of: attempt, retryDelay: retryDelay)
    }
}
