/// Takes an attempt to a response's head. `RoutePlan` decides where it goes, and `ResendRule` whether it goes again.
/// This runs their lookups and exchanges.
struct Router: Sendable {
    /// An attempt's plan, and what its exchanges have used up between them. An attempt that the destination's first
    /// step serves has none.
    private final class Progress {
        var plan: RoutePlan
        var mayHaveBeenSeen = false
        /// A failure to connect is an event of its own only if the plan goes on.
        var unreported: DirectError?
        /// Waits that replaced trust has cut off, which still count towards their timeouts.
        var connecting = Interval.zero
        var queueing = Interval.zero

        init(_ plan: RoutePlan) { self.plan = plan }
    }

    /// One exchange, and the step of the plan that it takes.
    private struct RoutedExchange {
        let exchange: Exchange
        let routes: CopyOnWrite<Routes>
        let timeLimit: Interval
        let feedback: RouteFeedback?
    }

    let engine: Engine
    let call: Call
    let observer: Observer?
    var record: CallRecord
    /// Those of the current try, for its head and for its body. The call's own is in `record`.
    var deadline = Instant.never
    var bodyDeadline = Instant.never
    var current = CurrentAttempt()
    var role = Role.alone
    /// How many addresses the last exchange could choose from.
    private(set) var peerCount = 0

    @inline(__always) init(of call: Call, in engine: Engine, observer: Observer?, until deadline: Instant) {
        self.engine = engine
        self.call = call
        self.observer = observer
        record = CallRecord(
            clock: engine.clock, started: call.started, deadline: deadline,
            serverMayHaveSeenRequest: call.serverMayHaveSeenRequest)
    }

    private var timeLeft: Interval { deadline == .never ? .forever : deadline - engine.clock.now }

    /// Runs exchanges until one has a head, or for a preconnect, a connection. This is where a call waits for a head.
    mutating func send(_ attempt: inout Attempt) async throws -> Reply {
        var progress: Progress?
        while true {
            let routed =
                if progress == nil, let routed = try firstExchange(of: &attempt) { routed } else {
                    try await nextExchange(of: &attempt, &progress)
                }
            await routed.exchange.run()
            if case .first(let started) = role { await awaitHead(of: routed.exchange, for: &attempt, telling: started) }
            if let reply = try conclude(routed, of: &attempt, &progress) { return reply }
        }
    }

    @inline(never) private func awaitHead(
        of exchange: Exchange, for attempt: inout Attempt, telling started: Promise<Started>
    )
        async
    {
        guard let peer = exchange.takeNewConnection()?.remote else { return }
        started.fulfil(
            with: .success(Started(attempt: attempt, number: current.number, origin: exchange.origin, peer: peer)))
        await exchange.awaitHead()
    }

    /// Nil if another exchange is to follow.
    @inline(never) private mutating func conclude(
        _ routed: RoutedExchange, of attempt: inout Attempt, _ progress: inout Progress?
    )
        throws(DirectError) -> Reply?
    {
        let exchange = routed.exchange
        guard let head = exchange.takeHead() else {
            if let failure = exchange.failure {
                try recover(&attempt, from: failure, on: routed, self.progress(of: attempt, &progress))
                return nil
            }
            routed.feedback?.report(nil)
            guard call.kind == .preconnect else {
                throw DirectError(.emptyReply, "the exchange ended without a response")
            }
            // A preconnect has no response, and only its metrics are read.
            return Reply(head: IncomingHead(version: .http11, status: 0, headers: [:]), body: exchange)
        }
        let body = routed.feedback?.received(head) ?? exchange
        if head.status.code >= 400, try resends(attempt, after: head, on: routed, &progress) {
            body.close()
            report(head, from: exchange, of: attempt, retryDelay: .zero)
            return nil
        }
        if attempt.head.isWebSocket { call.noteHandshake(head, from: exchange) }
        return Reply(head: consume head, body: body)
    }

    /// Whether the caller's code sets the pace of the upload.
    private func streamsUpload(of attempt: Attempt) -> Bool { attempt.request.body?.source.isStreamed == true }

    // MARK: Choosing

    @inline(never) private mutating func firstExchange(of attempt: inout Attempt) throws(DirectError) -> RoutedExchange?
    {
        if case .hedge = role { return nil }
        guard call.retries.tried.isEmpty else { return nil }
        let origin = try attempt.proxiedOrigin(in: engine)
        guard let routes = attempt.destination.firstStep(to: origin, settings: attempt.settings, in: engine) else {
            return nil
        }
        return makeExchange(of: attempt, to: origin, on: routes, nil)
    }

    @inline(never) private mutating func nextExchange(of attempt: inout Attempt, _ progress: inout Progress?)
        async throws
        -> RoutedExchange
    {
        let origin = try attempt.proxiedOrigin(in: engine)
        let progress = try self.progress(of: attempt, &progress)
        let routes = try await nextStep(of: attempt, to: origin, progress)
        return makeExchange(of: attempt, to: origin, on: routes, progress)
    }

    /// Whether a hedge would have somewhere to go.
    mutating func hasRoute(for attempt: Attempt) async -> Bool {
        guard let origin = try? attempt.proxiedOrigin(in: engine), let plan = try? makePlan(for: attempt) else {
            return false
        }
        return (try? await nextStep(of: attempt, to: origin, Progress(plan))) != nil
    }

    @inline(never) private func progress(of attempt: Attempt, _ progress: inout Progress?) throws(DirectError)
        -> Progress
    {
        let current = if let progress { progress } else { Progress(try makePlan(for: attempt)) }
        progress = current
        return current
    }

    private func makePlan(for attempt: Attempt) throws(DirectError) -> RoutePlan {
        var plan = try attempt.makePlan(to: attempt.proxiedOrigin(in: engine), in: engine)
        (plan.failedPeers, plan.excludedPeer, plan.timeAllowed) = (call.retries.tried, role.avoidedPeer, timeLeft)
        plan.canRecover = call.retries.hasPolicy && attempt.request.canBeSentTwice
        return plan
    }

    private mutating func nextStep(of attempt: Attempt, to origin: Origin, _ progress: Progress) async throws
        -> CopyOnWrite<Routes>
    {
        var conditions = Destination.Conditions(origin, attempt.settings, in: engine)
        let limit = engine.clock.now + attempt.settings.lookupTimeout
        while true {
            attempt.update(&progress.plan, in: engine)
            switch step(of: progress, &conditions) {
            case .connect(let step):
                let routes = CopyOnWrite(step)
                if engine.clock.now < routes.validUntil { attempt.destination.keep(routes, under: conditions) }
                if let error = progress.unreported.take() { report(error, of: attempt, retryDelay: .zero) }
                return routes
            case .fail(let error):
                throw attempt.explain(unresolved: giveUp(progress, with: error), for: origin, in: engine)
            case .lookUp(let lookup):
                let began = engine.clock.now
                defer { record.measured.resolveTime = record.measured.resolveTime + (engine.clock.now - began) }
                do {
                    let result = try await attempt.result(
                        of: lookup, for: origin, until: min(deadline, limit), in: engine)
                    progress.plan.learn(result, from: lookup)
                } catch var error as DirectError {
                    if error.code == .timedOut, limit < deadline {
                        let reason = "the lookup did not finish within \(attempt.settings.lookupTimeout)"
                        error = DirectError.limit(.timedOut, reason, .connectTimeout).during(.resolve)
                    }
                    throw giveUp(progress, with: error)
                }
            }
        }
    }

    @inline(never) private func step(of progress: Progress, _ conditions: inout Destination.Conditions)
        -> RoutePlan.Step
    {
        engine.transport.health.update { [timeLeft] health, now in
            conditions.health = health.version
            return progress.plan.next(health: &health, now: now, timeLeft: timeLeft)
        }
    }

    @inline(never) private mutating func giveUp(_ progress: Progress, with error: DirectError) -> DirectError {
        record.measured.routes = engine.transport.health.update { progress.plan.report(health: $0, now: $1) }
        var error = error
        error.serverMayHaveSeenRequest = progress.mayHaveBeenSeen
        return error
    }

    @inline(never) private mutating func makeExchange(
        of attempt: Attempt, to origin: Origin, on step: CopyOnWrite<Routes>, _ progress: Progress?
    ) -> RoutedExchange {
        var routes = step
        if step.isBalanced {
            engine.transport.health.update {
                routes.value.pick(in: &$0, of: origin.id, by: engine.addressOrder, now: $1)
            }
        }
        if !attempt.settings.reusesConnections { routes.value.request.freshness = .exclusive }
        let origin = routes.namesServer ? attempt.namingServer(origin) : origin
        record.measured.routes = routes.report
        peerCount = routes.peerCount
        let timeLimit = routes.wait.timeLimit(given: timeLeft)

        var options = attempt.settings.exchangeOptions
        (options.deadline, options.bodyDeadline) = (deadline, bodyDeadline)
        options.connectTimeout = min(options.connectTimeout, timeLimit) - (progress?.connecting ?? .zero)
        options.queueTimeout = options.queueTimeout.map { $0 - (progress?.queueing ?? .zero) }
        options.canBeSentTwice = origin.mayUseQUIC && attempt.request.canBeSentTwice
        options.isCollected = call.kind == .collected
        options.isPreconnect = call.kind == .preconnect
        if case .first(let started) = role, peerCount > 1 {
            let peers = routes.request.peers
            options.reportsConnection = peers.count > 1
            if peers.count == 1 {
                started.fulfil(
                    with: .success(Started(attempt: attempt, number: current.number, origin: origin, peer: peers[0])))
            }
        }
        let isForwarded = origin.proxy?.purpose == .forward
        let exchange = Exchange(
            isForwarded ? attempt.head.addressed(toProxyWith: origin.proxy?.proxy.headers ?? [:]) : attempt.head,
            body: attempt.request.parts.value.body?.source, to: origin, needing: routes.request, options: options,
            on: engine.transport.worker(for: origin), onUpload: uploadObserver(for: attempt))
        var feedback: RouteFeedback?
        if peerCount > 1 || origin.mayUseQUIC {
            let isLoaded = step.isBalanced && engine.addressOrder == .leastLoaded
            feedback = RouteFeedback(
                on: exchange, hasOtherPeers: peerCount > 1, loading: isLoaded ? routes.request.peers.first : nil,
                callersDeadline: call.kind != .collected || streamsUpload(of: attempt) ? bodyDeadline : .never,
                in: engine)
        }
        return RoutedExchange(exchange: exchange, routes: routes, timeLimit: timeLimit, feedback: feedback)
    }

    // MARK: Going again

    /// Throws unless another exchange is to follow.
    private mutating func recover(
        _ attempt: inout Attempt, from failure: ExchangeFailure, on routed: RoutedExchange, _ progress: Progress
    )
        throws(DirectError)
    {
        var error = failure.error
        let isFaultOfRoute =
            failure.loss != nil || error.code == .invalidResponse
            || error.isFaultOfRoute(isPastCallersDeadline: streamsUpload(of: attempt) && engine.clock.now >= deadline)
        let end = error.metrics?.connection.flatMap {
            isFaultOfRoute ? ExchangeEnd(.unanswered(error, failure.loss), on: $0, to: routed.exchange.origin) : nil
        }
        routed.feedback?.report(end)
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
            var plan = try makePlan(for: attempt)
            plan.continueAfter(progress.plan)
            progress.plan = plan
        case .notConnected(let causes):
            progress.plan.failed(routed.routes.value, causes, error, timeLimit: routed.timeLimit)
            (progress.connecting, progress.unreported) = (.zero, error)
            if let resolver = routed.routes.report?.resolver {
                engine.resolvers.refreshSoon(attempt.destination.target, from: resolver)
            }
        case .lost, .other:
            guard let end, timeLeft > .zero, resends(attempt, after: end, on: routed, progress) else { throw error }
            report(error, of: attempt, retryDelay: .zero)
        }
    }

    /// Some statuses speak of the connection and not of the request.
    private mutating func resends(
        _ attempt: Attempt, after head: IncomingHead, on routed: RoutedExchange, _ progress: inout Progress?
    )
        throws(DirectError) -> Bool
    {
        let (code, metrics, origin) = (head.status.code, routed.exchange.summary.metrics, routed.exchange.origin)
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
        return resends(attempt, after: end, on: routed, loss: loss, try self.progress(of: attempt, &progress))
    }

    private mutating func resends(
        _ attempt: Attempt, after end: ExchangeEnd, on routed: RoutedExchange, loss: ResendRule.Loss? = nil,
        _ progress: Progress
    ) -> Bool {
        let resends = progress.plan.resends(
            after: end, on: routed.routes.value, loss: loss, isIdempotent: attempt.request.isIdempotent,
            canReplayBody: attempt.request.body?.canBeSent ?? true)
        if resends { record.measured.resendCount += 1 }
        return resends
    }
}
