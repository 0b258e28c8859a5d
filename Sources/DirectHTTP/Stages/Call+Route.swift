extension Call {
    /// The given addresses, if no proxy or route map has a say.
    var directAddresses: [IPAddress]? { settings.proxies == nil && engine.routes.isEmpty ? settings.addresses : nil }

    /// Finds addresses for a request and runs its exchange there.
    @inline(__always) mutating func route(_ plan: ExchangePlan, of request: DirectRequest) async throws -> Started {
        guard let addresses = directAddresses else { return try await findRoute(plan, of: request) }
        // A request that has left is past refusing, and the filter may have changed its mind.
        if begun == nil { plan.demand.addresses = try permitted(addresses) }
        return try await exchange(plan, of: request)
    }

    private mutating func findRoute(_ plan: ExchangePlan, of request: DirectRequest) async throws -> Started {
        var host = request.url.parts.host
        var fixed = settings.addresses
        if !engine.routes.isEmpty {
            let destination = engine.routes.destination(for: host, port: request.url.port)
            (host, plan.origin.dialPort, fixed) = (destination.host, destination.port, fixed ?? destination.addresses)
        }
        guard let proxy = settings.proxies?.proxy(for: request.url) else {
            return try await dial(plan, of: request, host: host, fixed: fixed)
        }
        return try await route(plan, of: request, through: proxy, to: host, fixed: fixed)
    }

    @inline(__always) mutating func dial(
        _ plan: ExchangePlan, of request: DirectRequest, host: Host, fixed: [IPAddress]?
    )
        async throws -> Started
    {
        guard let addresses = fixed ?? host.address.map({ [$0] }) else {
            return try await resolveAndRun(plan, of: request, host: host)
        }
        plan.demand.addresses = try permitted(addresses)
        return try await exchange(plan, of: request)
    }

    /// Moves on to the next resolver's addresses for as long as no connection comes of the last. Nothing has been
    /// sent then, so this is safe for any method.
    private mutating func resolveAndRun(_ plan: ExchangePlan, of request: DirectRequest, host: Host) async throws
        -> Started
    {
        var search = ResolverChain.Search(for: host, in: engine.resolvers, verifiesPeer: plan.origin.verifiesPeer) {
            [origin = plan.origin, settings] in
            RouteKey([RouteKey(origin), RouteKey([settings.connectTimeout, settings.totalTimeout])])
        }
        var tried: [IPAddress] = []
        var connectTimeout = settings.totalTimeout
        while true {
            let began = Instant.now
            let candidate = try await search.next(until: deadline)
            record.resolveInterval = Interval(
                nanoseconds: record.resolveInterval.nanoseconds + (.now - began).nanoseconds)
            record.resolverFailures = search.failures
            guard let candidate else { throw search.failure }
            let untried = tried.isEmpty ? candidate.addresses : candidate.addresses.filter { !tried.contains($0) }
            guard !untried.isEmpty else { continue }
            do {
                // A silent address must not use up the time that the next resolver's would need.
                if candidate.hasFallbackResolver, deadline != .never { connectTimeout = connectTimeout.scaled(by: 0.5) }
                plan.demand.connectTimeout = min(
                    settings.connectTimeout, candidate.hasFallbackResolver ? connectTimeout : .forever)
                plan.demand.addresses = try permitted(untried)
                record.resolver = candidate.resolverName
                let started = try await exchange(plan, of: request)
                search.succeeded(with: candidate)
                return started
            } catch let error as DirectError where error.blamesAddresses && Instant.now < deadline {
                record.resolver = nil
                tried += untried
                search.failed(with: candidate, error)
            }
        }
    }

    /// Every address on every hop passes here.
    func permitted(_ addresses: [IPAddress]) throws(DirectError) -> [IPAddress] {
        var addresses = addresses
        if let family = settings.addressFamily { addresses.removeAll { $0.family != family } }
        guard !addresses.isEmpty else {
            let kind = settings.addressFamily.map { $0 == .ipv4 ? "IPv4 " : "IPv6 " } ?? ""
            throw DirectError(.nameNotResolved, "there is no \(kind)address to dial", phase: .resolve)
        }
        guard let filter = engine.addressFilter else { return addresses }
        let allowed = addresses.filter(filter.allows)
        guard allowed.isEmpty else { return allowed }
        throw DirectError(
            .addressRefused,
            "the address filter refuses \(addresses.prefix(8).map(\.description).joined(separator: ", "))",
            phase: .resolve)
    }
}

extension DirectError {
    /// Whether other addresses might do better, and no byte of the request has gone to these.
    fileprivate var blamesAddresses: Bool {
        guard !serverMayHaveSeenRequest, ![.cancelled, .clientShutDown, .localResourcesExhausted].contains(code) else {
            return false
        }
        return phase == .resolve || !attempts.isEmpty
    }
}
