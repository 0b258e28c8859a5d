/// Finds the routes of one attempt where that takes a lookup or a proxy, and others when no connection comes of them.
/// Nothing has been sent then, so moving on is safe for any method.
final class RouteFinder {
    private let engine: Engine
    private let settings: Settings
    private let destination: Destination
    private let origin: Origin
    private let proxy: Proxy?
    private let proxyOrigin: Origin?
    private var proxyPeers: [Endpoint]?
    private var search: ResolverChain.Search
    private var tried: [Endpoint] = []
    private var patience: Interval
    /// The ways of one candidate that have not been offered yet.
    private var plan: (candidate: ResolverChain.Candidate, ways: ArraySlice<ServicePlan.Way>)?
    private var lastFailure: DirectError?
    /// Once there is one, every later route has one too.
    private var ech: ECHConfig? { didSet { if ech != nil { search.expectsECH = true } } }
    private var hasSoughtConfig = false

    private var echPolicy: ECHPolicy { origin.isSecure ? origin.trust.policy.echInForce : .off }

    init(for attempt: Attempt, in engine: Engine) throws(DirectError) {
        let settings = attempt.settings
        self.engine = engine
        self.settings = settings
        destination = attempt.destination
        let proxy = try settings.proxies?.proxy(for: destination)
        let proxyOrigin = try proxy.flatMap { proxy throws(DirectError) in
            try settings.proxies?.origin(of: proxy, beside: attempt.origin, trust: engine.trust)
        }
        self.proxy = proxy
        self.proxyOrigin = proxyOrigin
        let hop = proxy.map { ProxyHop($0, origin: proxyOrigin, purpose: .tunnelToAddress) }
        origin = hop.map { attempt.destination.origin(attempt.origin, through: $0) } ?? attempt.origin
        patience = settings.timeForAttempt
        search = ResolverChain.Search(
            for: destination.target, in: engine.resolvers, verifiesPeer: origin.verifiesPeer,
            route: RouteKey([origin.key, RouteKey([settings.connectTimeout, settings.timeForAttempt])]))
        guard origin.isSecure, destination.target.address == nil else { return }
        search.recordPort = destination.targetPort
        search.ech = echPolicy
        search.expectsECH = echPolicy.config != nil || echPolicy.needsRecord
    }

    func next(until deadline: Instant, record: inout CallRecord) async throws -> Routes {
        let limit = Instant.now + settings.lookupTimeout
        do {
            if echPolicy.needsRecord { try await seekConfig(until: min(deadline, limit)) }
            var routes = try await nextRoutes(until: min(deadline, limit), record: &record)
            if routes.demand.service == nil, let ech { routes.demand.service = ServiceHints(ech: ech) }
            return routes
        } catch let error as DirectError where error.code == .timedOut && error.phase == .resolve && limit < deadline {
            throw DirectError.limit(
                .timedOut, "the lookup did not finish within \(settings.lookupTimeout)", "connectTimeout"
            )
            .during(.resolve)
        }
    }

    /// Wherever the addresses come from.
    private func seekConfig(until deadline: Instant) async throws {
        guard !exchange(&hasSoughtConfig, with: true) else { return }
        if let resolver = search.recordResolver { _ = try await records(of: resolver, until: deadline) }
        guard ech == nil else { return }
        guard echPolicy.mode != .required else { throw DirectError.noECHConfig }
        search.expectsECH = false
    }

    /// Takes their config, if they have one.
    private func records(of resolver: Int, until deadline: Instant) async throws -> RecordCache.Known? {
        let known = try await search.records(of: resolver, until: deadline)
        try takeConfig(preferring: known?.services ?? [])
        // RFC 9460, section 3.1: whoever can make this one answer fail must not learn the name by it.
        guard ech == nil, let known, let failure = known.failure, search.insists(on: resolver),
            !search.excuses(known, of: resolver)
        else { return known }
        throw DirectError(
            .echFailed, "the ECH configs could not be looked up: \(failure.reason)",
            advice: "Try again, or turn ECH off to send the name in the clear.", phase: .resolve,
            underlyingError: failure)
    }

    private func takeConfig(preferring services: [RecordCache.Service]) throws(DirectError) {
        guard echPolicy.usesConfigs else { return }
        let lists = echPolicy.config == nil ? services.compactMap(\.record.echConfigs) + search.configLists : []
        ech = try ECHConfig.firstUsable(among: lists) ?? echPolicy.config ?? ech
    }

    /// Whether the proxy may be given the name, since no address was chosen and none has to pass a filter.
    private var mayNameServer: Bool {
        proxy?.kind != .socks5 && settings.givenRoute == nil && engine.addressFilter == nil
            && (destination.fixedPeers == nil || destination.target.address != nil)
            && (!search.hidesName || proxy?.kind == .https)
    }

    /// The proxy's resolver is then a fallback, which needs the same protection as the system's.
    private var mayFallBackToName: Bool {
        mayNameServer
            && (origin.verifiesPeer
                || engine.resolvers.configuration.allowsSystemResolver(for: destination.target, verifiesPeer: false))
    }

    /// A chosen address is honoured through a tunnel. The proxy resolves a name only where nothing on our side has a
    /// say in the address, or it refuses tunnels to addresses.
    private func nextRoutes(until deadline: Instant, record: inout CallRecord) async throws -> Routes {
        guard let proxy else { return try await nextToServer(until: deadline, record: &record) }
        let proxies = try await peers(of: proxy, until: deadline)
        let host = destination.target
        let mayDelegate = mayNameServer && settings.addressFamily == nil
        var needsName: Bool { mayFallBackToName && destination.proxyNeedingName == proxy }
        if needsName, echPolicy.usesConfigs, echPolicy.config == nil { try await seekConfig(until: deadline) }
        if !needsName, !mayDelegate || engine.resolvers.hasOwnResolver(for: host) {
            do {
                var routes = try await nextToServer(until: deadline, record: &record)
                routes.demand.proxies = proxies
                return routes
            } catch let error as DirectError where mayDelegate && error.code == .nameNotResolved {
                // Behind a proxy the system's resolver often knows nothing, so the proxy stands in for it.
                guard mayNameServer, engine.resolvers.allowsSystemResolver(for: host, verifiesPeer: origin.verifiesPeer)
                else { throw error }
            }
        }
        try takeConfig(preferring: [])
        let forwards =
            proxy.kind.speaksHTTP && !origin.isSecure && !destination.isDiverted && settings.protocols != .http2Only
        let hop = ProxyHop(
            proxy, origin: proxyOrigin, purpose: forwards ? .forward : .tunnelToName(host, port: destination.targetPort)
        )
        return Routes(origin: destination.origin(origin, through: hop), demand: Demand(peers: proxies))
    }

    func succeeded(on routes: Routes) {
        if let candidate = routes.candidate { search.succeeded(with: candidate) }
    }

    func failed(on routes: Routes, _ error: DirectError) {
        ech = ech ?? routes.demand.service?.ech
        guard error.code != .proxyFailed || !error.isAboutName || !mayFallBackToName else {
            destination.proxyNeedingName = proxy
            return
        }
        patience = min(patience, routes.patience)
        tried += routes.demand.peers
        guard let candidate = routes.candidate else { return }
        lastFailure = lastFailure.map { .combining($0.attempts + error.attempts) } ?? error
        // The routes may have been kept ones, whose candidate's other ways this finder has not seen.
        if plan == nil, routes.demand.service == nil { failed(with: candidate) }
    }

    private func failed(with candidate: ResolverChain.Candidate) {
        plan = nil
        if let error = lastFailure.take() { search.failed(with: candidate, error) }
    }

    private func nextToServer(until deadline: Instant, record: inout CallRecord) async throws -> Routes {
        if let peers = destination.givenPeers(settings) {
            return try destination.routes(to: origin, at: peers, settings: settings, in: engine)
        }
        let began = Instant.now
        defer {
            record.measured.resolveTime = Interval(
                nanoseconds: record.measured.resolveTime.nanoseconds + (.now - began).nanoseconds)
            record.measured.resolverFailures = search.failures
        }
        while true {
            if let routes = nextWay() { return routes }
            guard let candidate = try await search.next(until: deadline) else { throw search.failure }
            try await makePlan(for: candidate, until: deadline)
        }
    }

    private func makePlan(for candidate: ResolverChain.Candidate, until deadline: Instant) async throws {
        let resolver = candidate.key.resolver
        let known = try await records(of: resolver, until: deadline)
        let ways = ServicePlan(
            addresses: candidate.addresses, services: known?.services ?? [], port: destination.targetPort, ech: ech,
            protocols: origin.options.protocols
        ).ways
        plan = (candidate, ways[...])
        let hasRecords = search.recordPort != nil && engine.resolvers.records.hasRecords(resolver)
        let recordsEnd = known.map { $0.end + ($0.failure == nil ? .zero : .seconds(60)) } ?? .zero
        guard search.failures.isEmpty, tried.isEmpty, !echPolicy.needsRecord || hasRecords,
            let answer = engine.resolvers.keep(
                candidate, for: origin, recordsEnd: hasRecords ? recordsEnd : ech.map { _ in .never })
        else { return }
        destination.keep(answer, way: ways[0])
    }

    /// Nil once the candidate has no untried way left.
    private func nextWay() -> Routes? {
        guard let candidate = plan?.candidate else { return nil }
        while let way = plan?.ways.popFirst() {
            let untried = way.peers.filter { !tried.contains($0) }
            guard !untried.isEmpty else { continue }
            do {
                var routes = try destination.routes(to: origin, at: untried, settings: settings, in: engine)
                routes.candidate = candidate
                routes.demand.service = way.hints
                // A silent address must not use up the time that the next ones would need.
                let hasOtherWay = plan?.ways.contains { !Set($0.peers).isSubset(of: way.peers) } == true
                if candidate.hasFallbackResolver || hasOtherWay { routes.patience = patience.half }
                return routes
            } catch {
                tried += untried
                lastFailure = lastFailure ?? error
            }
        }
        failed(with: candidate)
        return nil
    }

    /// The address filter does not apply: a proxy is the operator's choice, and is usually on a private network.
    private func peers(of proxy: Proxy, until deadline: Instant) async throws -> [Endpoint] {
        if let proxyPeers { return proxyPeers }
        // A diversion is about the URL's host and does not move the proxy.
        var addresses =
            proxy.host.address.map { [Endpoint($0)] } ?? engine.routes.endpoints(for: proxy.host, port: proxy.port)
        if addresses == nil {
            // The server's TLS protects the request from an impostor of the proxy, but not the proxy's own password.
            var search = ResolverChain.Search(
                for: proxy.host, in: engine.resolvers,
                verifiesPeer: proxyOrigin?.verifiesPeer == true || (origin.verifiesPeer && !proxy.hasSecrets),
                route: RouteKey(proxy))
            guard let candidate = try await search.next(until: deadline) else {
                throw DirectError(
                    .proxyNotResolved, "for the proxy \(proxy), \(search.failure.reason)", phase: .resolve)
            }
            addresses = candidate.addresses
        }
        proxyPeers = addresses?.map { $0.defaulting(toPort: proxy.port) }
        return proxyPeers ?? []
    }
}

extension DirectError {
    /// Whether other addresses might do better. Only an exchange that never had a connection has `attempts`.
    var blamesAddresses: Bool {
        !attempts.isEmpty && ![.cancelled, .clientShutDown, .localResourcesExhausted].contains(code)
    }

    /// One address's bad certificate is no verdict on those that never had their turn.
    var leavingNoTimeForOthers: DirectError {
        guard !isTransient else { return self }
        var error = DirectError.deadlinePassed.during(phase)
        error.attempts = attempts
        return error
    }
}
