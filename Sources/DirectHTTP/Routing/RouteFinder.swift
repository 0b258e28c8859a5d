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
    }

    func next(until deadline: Instant, record: inout CallRecord) async throws -> Routes {
        let limit = Instant.now + settings.lookupTimeout
        do {
            return try await nextRoutes(until: min(deadline, limit), record: &record)
        } catch let error as DirectError where error.code == .timedOut && error.phase == .resolve && limit < deadline {
            throw DirectError.limit(
                .timedOut, "the lookup did not finish within \(settings.lookupTimeout)", "connectTimeout"
            )
            .during(.resolve)
        }
    }

    /// Whether the proxy may be given the name, since no address was chosen and none has to pass a filter.
    private var mayNameServer: Bool {
        proxy?.kind != .socks5 && settings.givenRoute == nil && engine.addressFilter == nil
            && (destination.fixedPeers == nil || destination.target.address != nil)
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
        let needsName = mayFallBackToName && destination.proxyNeedingName == proxy
        if !needsName, !mayDelegate || engine.resolvers.hasOwnResolver(for: host) {
            do {
                var routes = try await nextToServer(until: deadline, record: &record)
                routes.demand.proxies = proxies
                return routes
            } catch let error as DirectError where mayDelegate && error.code == .nameNotResolved {
                // Behind a proxy the system's resolver often knows nothing, so the proxy stands in for it.
                guard engine.resolvers.configuration.allowsSystemResolver(for: host, verifiesPeer: origin.verifiesPeer)
                else { throw error }
            }
        }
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
        guard error.code != .proxyFailed || !error.isAboutName || !mayFallBackToName else {
            destination.proxyNeedingName = proxy
            return
        }
        patience = min(patience, routes.patience)
        if let candidate = routes.candidate { failed(with: candidate, error) }
    }

    private func failed(with candidate: ResolverChain.Candidate, _ error: DirectError) {
        tried += candidate.addresses
        search.failed(with: candidate, error)
    }

    private func nextToServer(until deadline: Instant, record: inout CallRecord) async throws -> Routes {
        if let peers = destination.givenPeers(settings) {
            return try destination.routes(to: origin, at: peers, settings: settings, in: engine)
        }
        let began = Instant.now
        defer {
            record.resolveInterval = Interval(
                nanoseconds: record.resolveInterval.nanoseconds + (.now - began).nanoseconds)
            record.resolverFailures = search.failures
        }
        while let candidate = try await search.next(until: deadline) {
            if search.failures.isEmpty, let answer = engine.resolvers.keep(candidate, for: origin) {
                destination.keep(answer)
            }
            let untried = destination.peers(at: candidate.addresses.filter { !tried.contains($0) })
            guard !untried.isEmpty else { continue }
            do {
                var routes = try destination.routes(to: origin, at: untried, settings: settings, in: engine)
                routes.candidate = candidate
                // A silent address must not use up the time that the next resolver's would need.
                if candidate.hasFallbackResolver { routes.patience = patience.half }
                return routes
            } catch {
                failed(with: candidate, error)
            }
        }
        throw search.failure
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
}
