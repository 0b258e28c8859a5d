extension Call {
    /// An exchange whose head has come. A preconnect has none.
    struct Started {
        let exchange: Exchange
        let head: IncomingHead?
    }

    mutating func fetch(_ request: DirectRequest) async throws -> Reply {
        let plan = try begun?.plan ?? plan(for: request)
        if let observation {
            observation.reportStart(of: request, as: plan.head)
            plan.onUploadProgress = { [length = request.body?.length] in
                observation.reportProgress(.uploadProgressed, $0, of: length)
            }
        }
        let started = try await route(plan, of: request)
        guard let head = started.head else { throw DirectError(.emptyReply, "the exchange ended without a response") }
        keepCookies(of: head, from: request.url)
        return Reply(head: head, body: started.exchange)
    }

    /// Everything about the exchange but where to dial.
    func plan(for request: DirectRequest) throws(DirectError) -> ExchangePlan {
        // A range of a coded body cannot be decoded on its own.
        let offersCodings =
            settings.decodesContent && (request.headerFields.isEmpty || !request.headerFields.contains("range"))
        var headers = request.headerFields
        if let type = request.body?.contentType, !headers.contains("content-type") { headers["Content-Type"] = type }
        let head = try OutgoingHead(
            method: request.method, url: request.url, headers: headers,
            defaultHeaders: offersCodings ? engine.decodingHeaders : engine.plainHeaders,
            content: request.body.map { $0.length.map(OutgoingHead.Content.length) ?? .unknownLength } ?? .none)

        let trust = try engine.trust.profile(for: request.url, override: settings.trust)
        let plan = ExchangePlan(
            head: head, body: request.body?.source,
            origin: Origin(of: request.url, trust: trust, options: try settings.connection()),
            demand: Demand(
                addresses: [], connectTimeout: settings.connectTimeout,
                freshness: settings.reusesConnections ? .any : .exclusive))
        if request.options.identity == nil, let identity = engine.identities.identity(for: request.url) {
            plan.origin.options.identity = identity
        }
        plan.limits = settings.limits
        plan.deadline = deadline
        plan.silenceTimeout = settings.silenceTimeout
        plan.continueTimeout = settings.continueTimeout
        plan.requiresCloseNotify = settings.requiresCloseNotify
        plan.decodesContent = settings.decodesContent
        return plan
    }

    /// Runs the exchange, and again where `ResendRule` allows.
    mutating func exchange(_ plan: ExchangePlan, of request: DirectRequest) async throws -> Started {
        var rule = ResendRule()
        var mayHaveBeenSeen = false
        func decide(_ loss: ResendRule.Loss?) -> Bool {
            guard let loss,
                case .resend(let freshness) = rule.decide(
                    after: loss, isIdempotent: request.method.isIdempotent,
                    canReplayBody: request.body?.canBeSent ?? true)
            else { return false }
            plan.demand.freshness = max(plan.demand.freshness, freshness)
            return true
        }
        while true {
            let exchange = begun ?? Exchange(plan, on: worker)
            if begun.take() == nil { await exchange.run() }
            do {
                let head = try exchange.takeHead()
                guard let head, decide(Self.loss(in: head, from: exchange)) else {
                    return Started(exchange: exchange, head: head)
                }
                exchange.close()
            } catch var error {
                mayHaveBeenSeen = mayHaveBeenSeen || error.serverMayHaveSeenRequest
                error.serverMayHaveSeenRequest = mayHaveBeenSeen
                guard decide(error.loss) else { throw error }
            }
            record.resendCount += 1
        }
    }

    /// Two statuses speak of the connection and not of the request. A 408 that closes a reused connection is a
    /// server's idle timeout crossing our request on the wire.
    private static func loss(in head: IncomingHead, from exchange: Exchange) -> ResendRule.Loss? {
        if head.status.code == 421 { return .misdirected }
        guard head.status.code == 408, head.headers.tokens("connection").contains("close") else { return nil }
        return exchange.summary.metrics.isConnectionReused ? .staleConnection : nil
    }
}
