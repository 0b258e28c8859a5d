extension Call {
    /// A chosen address is honoured through a tunnel. The proxy is left to resolve a name only where nothing on our
    /// side has a say in the address.
    mutating func route(
        _ plan: ExchangePlan, of request: DirectRequest, through proxy: Proxy, to host: Host, fixed: [IPAddress]?
    ) async throws -> Started {
        let proxyAddresses = try await addresses(of: proxy, verifiesPeer: plan.origin.verifiesPeer)
        let mayDelegate =
            proxy.kind != .socks5 && fixed == nil && engine.addressFilter == nil && settings.addressFamily == nil
        let resolvers = engine.resolvers.steps.filter { host.address == nil && $0.serves(host) }.map(\.resolver)
        if !mayDelegate || resolvers.contains(where: { !($0 is SystemResolver) }) {
            plan.origin.proxy = ProxyHop(proxy, purpose: .tunnelToAddress)
            plan.demand.proxyAddresses = proxyAddresses
            do {
                return try await dial(plan, of: request, host: host, fixed: fixed)
            } catch let error as DirectError where mayDelegate && error.code == .nameNotResolved {
                // Behind a proxy the system's resolver often knows nothing, so the proxy stands in for it.
                let resolving = engine.resolvers.configuration
                guard resolving.allowsSystemResolver(for: host, verifiesPeer: plan.origin.verifiesPeer) else {
                    throw error
                }
            }
        }

        let isDiverted = host != request.url.parts.host || plan.origin.dialPort != request.url.port
        if proxy.kind == .http, !request.url.isSecure, !isDiverted, settings.protocols != .http2Only {
            plan.origin.proxy = ProxyHop(proxy, purpose: .forward)
            plan.head.address(toProxyWith: proxy.headers)
        } else {
            plan.origin.proxy = ProxyHop(proxy, purpose: .tunnelToName(host, port: plan.origin.dialPort))
        }
        plan.origin.dialPort = proxy.port
        plan.demand = Demand(
            addresses: proxyAddresses, connectTimeout: settings.connectTimeout, freshness: plan.demand.freshness)
        return try await exchange(plan, of: request)
    }

    /// The address filter does not apply: a proxy is the operator's choice, and is usually on a private network.
    private mutating func addresses(of proxy: Proxy, verifiesPeer: Bool) async throws -> [IPAddress] {
        if let known = proxy.host.address.map({ [$0] }) ?? engine.routes.addresses(ofProxy: proxy) { return known }
        // TLS protects the request from an impostor in the proxy's place, but not the proxy's own password.
        var search = ResolverChain.Search(
            for: proxy.host, in: engine.resolvers, verifiesPeer: verifiesPeer && !proxy.hasSecrets
        ) { RouteKey(proxy) }
        if let candidate = try await search.next(until: deadline) { return candidate.addresses }
        throw DirectError(.proxyNotResolved, "for the proxy \(proxy), \(search.failure.reason)", phase: .resolve)
    }
}

extension RouteMap {
    /// A diversion is about the URL's host and does not move the proxy.
    fileprivate func addresses(ofProxy proxy: Proxy) -> [IPAddress]? {
        let found = destination(for: proxy.host, port: proxy.port)
        return found.host == proxy.host ? found.addresses : nil
    }
}
