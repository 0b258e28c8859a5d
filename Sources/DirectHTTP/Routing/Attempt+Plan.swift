/// Turns an attempt's options into the conditions of a `RoutePlan`, and runs the plan's lookups.
extension Attempt {
    /// The origin by way of the request's proxy, if it has one.
    @inline(__always) func proxiedOrigin(in engine: Engine) throws(DirectError) -> Origin {
        settings.usesProxies ? try originThroughProxy(in: engine) : origin
    }

    private func originThroughProxy(in engine: Engine) throws(DirectError) -> Origin {
        guard settings.unixSocket == nil, let rules = settings.proxies, let proxy = try rules.proxy(for: destination)
        else { return origin }
        let proxyOrigin = try rules.origin(of: proxy, beside: origin, trust: engine.trust)
        return destination.origin(origin, through: ProxyHop(proxy, origin: proxyOrigin, purpose: .tunnelToAddress))
    }

    /// The origin for routes on which the proxy finds the server.
    func namingServer(_ origin: Origin) -> Origin {
        guard var hop = origin.proxy else { return origin }
        // Proxies drop the `Upgrade` of a request that they forward (RFC 6455, section 4.1).
        let forwards =
            hop.proxy.kind.speaksHTTP && !origin.isSecure && !destination.isDiverted && settings.protocols != .http2Only
            && !head.isWebSocket
        hop.purpose = forwards ? .forward : .tunnelToName(destination.target, port: destination.targetPort)
        return destination.origin(origin, through: hop)
    }

    func makePlan(to origin: Origin, in engine: Engine) throws(DirectError) -> RoutePlan {
        let (chain, host) = (engine.resolvers, destination.target)
        var server = chain.search(
            for: host, port: destination.targetPort, verifiesPeer: origin.verifiesPeer,
            ech: origin.isSecure ? origin.ech : nil)
        server.allowsQUIC = origin.mayUseQUIC
        server.given = try destination.givenPeers(settings, in: engine)?.unique
        var plan = RoutePlan(to: origin.id, server: server)
        (plan.order, plan.raceDelay, plan.connectTimeout) = (
            engine.addressOrder, engine.raceDelay, settings.connectTimeout
        )
        guard let hop = origin.proxy else { return plan }

        let proxy = hop.proxy
        plan.proxy = chain.search(
            for: proxy.host, port: proxy.port, verifiesPeer: origin.verifiesProxy, ech: nil, isForProxy: true)
        // A diversion is about the URL's host and does not move the proxy.
        plan.proxy?.given =
            proxy.host.address.map { [Endpoint(address: $0, port: proxy.port)] }
            ?? engine.routes.endpoints(for: proxy.host, port: proxy.port)

        // A chosen address is honoured through a tunnel, and so is one that has to pass a filter.
        guard proxy.kind != .socks5, settings.givenRoute == nil, engine.addressFilter == nil,
            destination.fixedPeers == nil || host.address != nil
        else { return plan }
        // The proxy's resolver needs the same protection as the system's.
        let allowsSystem = chain.configuration.allowsSystemResolver(for: host, verifiesPeer: origin.verifiesPeer)
        if proxy.kind == .https { plan.naming.insert(.despiteECH) }
        if origin.verifiesPeer || allowsSystem { plan.naming.insert(.ifAddressRefused) }
        guard settings.addressFamily == nil else { return plan }
        if allowsSystem { plan.naming.insert(.ifUnresolved) }
        if server.resolvers.allSatisfy({ chain.steps[$0.index].resolver is SystemResolver }) {
            plan.naming.insert(.atOnce)
        }
        return plan
    }

    /// Comes before each step of the plan.
    func update(_ plan: inout RoutePlan, in engine: Engine) {
        // The filter is the caller's closure, and must not run under the lock that a step takes.
        let allowed = engine.addressFilter.map { Set(plan.server.addresses.filter($0.allows)) }
        plan.rule = AddressRule(family: settings.addressFamily) { allowed?.contains($0) ?? true }
        // A hedge or another call may have looked the name's records up meanwhile.
        guard plan.server.ech.usesConfigs else { return }
        let known = engine.resolvers.configLists(of: destination.target, port: destination.targetPort)
        plan.server.configLists = (plan.server.configLists + known).unique
    }

    /// `limit` is where the request's own timeout for lookups ends.
    func result(of lookup: Lookup, for origin: Origin, until limit: Instant, in engine: Engine) async throws
        -> Lookup.Result
    {
        let proxy = lookup.isForProxy ? origin.proxy?.proxy : nil
        return try await engine.resolvers.result(
            of: lookup, for: proxy?.host ?? destination.target, port: proxy?.port ?? destination.targetPort,
            verifiesPeer: proxy == nil ? origin.verifiesPeer : origin.verifiesProxy, until: limit)
    }

    /// Adds what the plan does not know to the error for a name without addresses.
    func explain(unresolved error: DirectError, for origin: Origin, in engine: Engine) -> DirectError {
        var error = error
        let resolving = engine.resolvers.configuration
        if error.code == .proxyNotResolved, let proxy = origin.proxy?.proxy {
            error.reason = "for the proxy \(proxy), \(error.reason)"
        } else if error.setting == .addresses, resolving.usesSystemResolver,
            !resolving.allowsSystemResolver(for: destination.target, verifiesPeer: origin.verifiesPeer)
        {
            error.setting = .allowsUnsafeFallback
        }
        return error
    }
}

extension Origin {
    /// The server's TLS protects the request from an impostor of the proxy, but not the proxy's own password.
    fileprivate var verifiesProxy: Bool {
        proxy?.origin?.verifiesPeer == true || (verifiesPeer && proxy?.proxy.hasSecrets == false)
    }
}
