/// Finds the routes of one attempt where that takes a lookup or a proxy, and others when no connection comes of them.
/// Nothing has been sent then, so moving on is safe for any method.
final class RouteFinder {
    private let engine: Engine
    private let settings: Settings
    private let destination: Destination
    private let origin: Origin
    private let proxy: Proxy?
    private var proxyPeers: [Endpoint]?
    private var search: ResolverChain.Search
    private var tried: [IPAddress] = []
    private var patience: Interval

    init(for attempt: Attempt, settings: Settings, in engine: Engine) {
        self.engine = engine
        self.settings = settings
        destination = attempt.destination
        proxy = settings.proxies?.proxy(for: destination)
        origin =
            proxy.map { attempt.destination.origin(attempt.origin, through: ProxyHop($0, purpose: .tunnelToAddress)) }
            ?? attempt.origin
        patience = settings.totalTimeout
        search = ResolverChain.Search(
            for: destination.target, in: engine.resolvers, verifiesPeer: origin.verifiesPeer,
            route: RouteKey([origin.key, RouteKey([settings.connectTimeout, settings.totalTimeout])]))
    }

    /// A chosen address is honoured through a tunnel. The proxy is left to resolve a name only where nothing on our
    /// side has a say in the address.
    func next(until deadline: Instant, record: inout CallRecord) async throws -> Routes {
        guard let proxy else { return try await nextToServer(until: deadline, record: &record) }
        let proxies = try await peers(of: proxy, until: deadline)
        let host = destination.target
        let mayDelegate =
            proxy.kind != .socks5 && settings.addresses == nil
            && (destination.fixedAddresses == nil || host.address != nil)
            && engine.addressFilter == nil && settings.addressFamily == nil
        if !mayDelegate || engine.resolvers.hasOwnResolver(for: host) {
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
            proxy.kind == .http && !origin.isSecure && !destination.isDiverted && settings.protocols != .http2Only
        let hop = ProxyHop(proxy, purpose: forwards ? .forward : .tunnelToName(host, port: destination.targetPort))
        return Routes(origin: destination.origin(origin, through: hop), demand: Demand(peers: proxies))
    }

    func succeeded(on routes: Routes) {
        if let candidate = routes.candidate { search.succeeded(with: candidate) }
    }

    func failed(on routes: Routes, _ error: DirectError) {
        patience = min(patience, routes.patience)
        if let candidate = routes.candidate { failed(with: candidate, error) }
    }

    private func failed(with candidate: ResolverChain.Candidate, _ error: DirectError) {
        tried += candidate.addresses
        search.failed(with: candidate, error)
    }

    private func nextToServer(until deadline: Instant, record: inout CallRecord) async throws -> Routes {
        if let addresses = settings.addresses ?? destination.fixedAddresses {
            return try destination.routes(to: origin, at: addresses, settings: settings, in: engine)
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
            let untried = candidate.addresses.filter { !tried.contains($0) }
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
        let mapped = engine.routes.destination(for: proxy.host, port: proxy.port)
        var addresses = proxy.host.address.map { [$0] } ?? (mapped.host == proxy.host ? mapped.addresses : nil)
        if addresses == nil {
            // TLS protects the request from an impostor of the proxy, but not the proxy's own password.
            var search = ResolverChain.Search(
                for: proxy.host, in: engine.resolvers, verifiesPeer: origin.verifiesPeer && !proxy.hasSecrets,
                route: RouteKey(proxy))
            guard let candidate = try await search.next(until: deadline) else {
                throw DirectError(
                    .proxyNotResolved, "for the proxy \(proxy), \(search.failure.reason)", phase: .resolve)
            }
            addresses = candidate.addresses
        }
        proxyPeers = addresses?.map { Endpoint(address: $0, port: proxy.port) }
        return proxyPeers ?? []
    }
}

extension DirectError {
    /// Whether other addresses might do better, and no byte of the request has gone to these.
    var blamesAddresses: Bool {
        !serverMayHaveSeenRequest && !attempts.isEmpty
            && ![.cancelled, .clientShutDown, .localResourcesExhausted].contains(code)
    }
}

extension Interval {
    var half: Interval { self == .forever ? self : Interval(nanoseconds: nanoseconds / 2) }
}
