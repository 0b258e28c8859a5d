/// Decides where one attempt connects, and where it goes next for as long as nothing has been processed.
///
/// `next` works everything out anew from what has been looked up, what has been tried and the `RouteHealth`. So the
/// order of choices is the order of its loops: each `Round`, in it each of the proxy's sources, and in that each of the
/// server's. `AddressSearch` has the rules of privacy.
package struct RoutePlan: Sendable {
    package enum Step: Sendable {
        /// Report the result through `learn`.
        case lookUp(Lookup)
        /// Report through `failed` if no connection comes of it.
        case connect(Routes)
        case fail(DirectError)
    }

    /// Each round allows all that the earlier ones do.
    enum Round: Comparable, CaseIterable {
        /// Given addresses and current answers.
        case current
        /// Expired answers.
        case stale
        /// Addresses that failed lately.
        case avoided
        /// Resolvers that were slow or in backoff.
        case postponed
        /// Addresses that this plan left for others before their connect timeout.
        case again
    }

    /// When a proxy is told the name in place of an address, unless that would undo ECH.
    package struct Naming: OptionSet, Sendable {
        package let rawValue: UInt8

        package init(rawValue: UInt8) { self.rawValue = rawValue }

        /// Nothing on our side has a say in the address.
        package static let atOnce = Naming(rawValue: 1)
        package static let ifUnresolved = Naming(rawValue: 2)
        package static let ifAddressRefused = Naming(rawValue: 4)
        /// The proxy is reached over TLS.
        package static let despiteECH = Naming(rawValue: 8)
    }

    package var origin: OriginID
    package var server: AddressSearch
    /// The address rule does not apply to it: a proxy is the operator's choice, and is usually on a private network.
    package var proxy: AddressSearch?
    package var naming: Naming = []
    package var rule = AddressRule()
    package var order = AddressOrder.inOrder
    package var raceDelay = Interval.milliseconds(250)
    package var connectTimeout = Interval.forever
    /// The time that the attempt had at its start.
    package var timeAllowed = Interval.forever
    /// The peers that have failed the call's earlier requests.
    package var failedPeers: [Endpoint] = []
    /// Whether a retry could rescue the request, which makes it a good probe for an ejected peer.
    package var canRecover = false
    /// For a hedge, the peer of the slow attempt.
    package var excludedPeer: Endpoint?

    /// For each path, whether it is done with. The others were cut short, and get a turn in the last round.
    private var tried: [Route: Bool] = [:]
    private var failures: [RouteFailure] = []
    private var errors: [DirectError] = []
    private var resends = ResendRule()
    private var freshness = ConnectionRequest.Freshness.any
    private var avoidsQUIC = false

    package init(to origin: OriginID, server: AddressSearch) {
        self.origin = origin
        self.server = server
    }

    // MARK: What has happened

    package mutating func learn(_ result: Lookup.Result, from lookup: Lookup) {
        if lookup.isForProxy { proxy?.learn(result, from: lookup) } else { server.learn(result, from: lookup) }
    }

    /// `routes` need not have come from this plan. `timeLimit` is what they were given.
    package mutating func failed(_ routes: Routes, _ causes: [RouteFailure], _ error: DirectError, timeLimit: Interval)
    {
        server.usedConfig = server.usedConfig ?? routes.request.hints?.ech
        let isCutShort = timeLimit < connectTimeout
        let paths =
            isCutShort
            ? causes.map(\.route.path) : Route.paths(to: routes.request.peers, through: routes.request.proxies)
        for path in Set(paths).subtracting(routes.request.lastResorts) {
            let isSilent = causes.contains {
                $0.route.path == path && $0.cause.isSilence && (!$0.route.isQUIC || causes.allSatisfy(\.route.isQUIC))
            }
            tried[path] = !(isCutShort && isSilent && tried[path] == nil)
        }
        failures = failures.filter { old in !causes.contains { $0.route == old.route } } + causes
        errors.append(error)
    }

    /// Returns whether a request that had a connection is sent again. `loss` is what its response says of that
    /// connection, if anything.
    package mutating func resends(
        after end: ExchangeEnd, on routes: Routes, loss: ResendRule.Loss? = nil, isIdempotent: Bool, canReplayBody: Bool
    ) -> Bool {
        server.usedConfig = server.usedConfig ?? routes.request.hints?.ech
        let leavesQUIC = end.reasonToGiveUpQUIC != nil && !avoidsQUIC
        var leavesPeer =
            !leavesQUIC && Set(failedPeers + [end.peer]).count < routes.peerCount && !failedPeers.contains(end.peer)
        var loss = loss
        switch end.kind {
        case .answered(status: 421):
            // Another address, or TCP, is a new chance. The same again is tried once.
            loss = leavesQUIC || leavesPeer ? .unprocessed(connectionMadeProgress: true) : .misdirected
        case .unanswered(_, let own):
            leavesPeer = leavesPeer && routes.isAlternative && end.isFirst
            loss = own ?? (leavesQUIC || leavesPeer ? .alternativeFailed : nil)
        default:
            leavesPeer = false
        }
        guard let loss,
            case .resend(let needed) = resends.decide(
                after: loss, isIdempotent: isIdempotent, canReplayBody: canReplayBody)
        else { return false }
        // Without a new connection, the pool could give it QUIC to another peer.
        freshness = max(freshness, needed, leavesQUIC ? .new : .any)
        if leavesQUIC { avoidsQUIC = true }
        if leavesPeer { failedPeers.append(end.peer) }
        return true
    }

    /// Goes on under other conditions, without trying again what `earlier` has.
    package mutating func continueAfter(_ earlier: RoutePlan) {
        (tried, failures, errors, failedPeers) = (earlier.tried, earlier.failures, earlier.errors, earlier.failedPeers)
        (resends, freshness, avoidsQUIC) = (earlier.resends, earlier.freshness, earlier.avoidsQUIC)
        server.usedConfig = earlier.server.usedConfig
    }

    // MARK: What to do

    package mutating func next(health: inout RouteHealth, now: Instant, timeLeft: Interval) -> Step {
        let step = server.stepForRequiredRecord ?? walk(&health, now: now)
        guard timeLeft == .zero, var error = errors.last else { return step }
        if case .fail = step, errors.last?.code != .timedOut { return step }
        // One address's bad certificate is no verdict on those that never had their turn.
        if !error.isNetworkFailure { error = DirectError.deadlinePassed.during(error.phase) }
        error.attempts = failures.map(\.attempt)
        return .fail(error)
    }

    private mutating func walk(_ health: inout RouteHealth, now: Instant) -> Step {
        // What a group would get if all before it were silent. A failure is compared with that, so that it counts for
        // the next request too, which passes those groups over and has more time left.
        var wait = timeAllowed
        for round in Round.allCases {
            let (hops, afterHops) = proxy?.sources(in: round) ?? ([.init(groups: [])], nil)
            for hop in hops {
                let proxies = hop.groups.flatMap(\.peers)
                let (sources, afterSources) = namesAtOnce ? ([], nil) : serverSources(in: round)
                var wantsName = namesAtOnce
                for source in sources where !wantsName {
                    wait = wait.scaled(by: 1 / Double(1 << min(source.groups.count + skippedBefore(source), 20)))
                    if let routes = choose(from: source, through: proxies, in: round, waiting: wait, &health, now) {
                        return .connect(finish(routes, from: source, hop: hop, health, now))
                    }
                    wantsName = mayName(.ifAddressRefused) && isAddressRefused(source, by: proxies, health, now)
                }
                if wantsName {
                    var source = hop
                    do { source.groups = [.init(peers: proxies, ech: try server.config(preferring: []))] } catch {
                        return .fail(error)
                    }
                    wait = wait.half
                    if var routes = choose(from: source, through: [], in: round, waiting: wait, &health, now) {
                        routes.namesServer = true
                        return .connect(finish(routes, from: nil, hop: hop, health, now))
                    }
                }
                if let afterSources { return afterSources }
            }
            if let afterHops { return afterHops }
        }
        // Behind a proxy the system's resolver often knows nothing, so the proxy stands in for it.
        guard !namesAtOnce, mayName(.ifUnresolved), server.sources(in: .again).known.isEmpty else {
            return .fail(failure)
        }
        naming.insert(.atOnce)
        return walk(&health, now: now)
    }

    /// A hedge goes no further than the slow attempt's source: nothing has failed that would justify another resolver.
    private func serverSources(in round: Round) -> (known: [AddressSearch.Source], then: Step?) {
        let all = server.sources(in: round)
        guard let excludedPeer, let last = all.known.firstIndex(where: { $0.peers.contains(excludedPeer) }) else {
            return all
        }
        return (Array(all.known[...last]), nil)
    }

    /// The first group with the best peers: not those that have failed this call, and then not the ejected ones.
    private func choose(
        from source: AddressSearch.Source, through proxies: [Endpoint], in round: Round, waiting wait: Interval,
        _ health: inout RouteHealth, _ now: Instant
    ) -> Routes? {
        let known = health
        func usablePaths(to peers: [Endpoint], waiting wait: Interval) -> [Route] {
            openPaths(to: peers, through: proxies, in: round).filter {
                round >= .avoided
                    || !known[$0, of: origin, now].isAvoided(byWaitOf: min(wait, connectTimeout), now: now)
            }
        }
        func isUsable(_ peer: Endpoint, waiting wait: Interval) -> Bool {
            !usablePaths(to: [peer], waiting: wait).isEmpty
        }
        func state(of peer: Endpoint) -> RouteHealth.Path { known[Route(to: peer), of: origin, now] }
        func rank(of peer: Endpoint) -> Int {
            (failedPeers.contains(peer) ? 2 : 0) + (state(of: peer).isEjected ? 1 : 0)
        }

        let isToServer = proxy == nil || !proxies.isEmpty
        let groups = source.groups.map { $0.peers.filter { !isToServer || rule.allows($0) } }
        let all = groups.flatMap(\.self).unique
        // A balanced request tries one address alone, and briefly, before the rest of its group.
        let balances = order.balancesRequests && all.count > 1
        let isSplit = balances || groups.contains { $0.count < all.count }
        let groupWait = isSplit ? min(balances ? wait.half : wait, shortWait) : wait
        var usable = groups.map { $0.filter { isUsable($0, waiting: groupWait) } }
        // An address that has just failed this call is a worse bet than one that gave no connection a while ago.
        let hasOnlyFailedPeers = !usable.joined().isEmpty && usable.joined().allSatisfy(failedPeers.contains)
        if hasOnlyFailedPeers {
            usable = groups.map { $0.filter { !openPaths(to: [$0], through: proxies, in: round).isEmpty } }
        }
        guard let best = usable.joined().map(rank).min(),
            var index = usable.firstIndex(where: { $0.contains { rank(of: $0) == best } })
        else { return nil }

        // Peers in backoff stay, since a race tries them last and their open connections still serve.
        var peers = groups[index].filter {
            rank(of: $0) <= best && !openPaths(to: [$0], through: proxies, in: round).isEmpty
        }
        var isBrief =
            (hasOnlyFailedPeers && best < 2)
            || usable.joined().contains { rank(of: $0) == best && !groups[index].contains($0) }
        var isBalanced = false
        let isFirstStep = tried.isEmpty && excludedPeer == nil
        if isFirstStep, failedPeers.isEmpty, all.count > 1,
            let probe = usable[...index].joined().first(where: {
                state(of: $0).isDueForProbe(canRecover: canRecover, now: now)
            })
        {
            health.eject(probe, of: origin, now: now)
            (index, peers, isBrief) = (usable.firstIndex { $0.contains(probe) } ?? index, [probe], true)
        } else if isFirstStep, order.balancesRequests, peers.count > 1, round < .avoided {
            peers = peers.filter(Set(usable[index]).contains)
            let responsive = peers.filter { isUsable($0, waiting: min(groupWait, raceDelay)) }
            if !responsive.isEmpty { peers = responsive }
            // Resolvers rotate their answers, and turns go by position.
            if source.resolver != nil { peers.sort { ($0.address.bits, $0.port) < ($1.address.bits, $1.port) } }
            (isBrief, isBalanced) = (true, true)
        }

        let group = source.groups[index]
        let openProxies = proxies.filter { !openPaths(to: peers, through: [$0], in: round).isEmpty }
        var routes = Routes(ConnectionRequest(peers: peers, freshness: freshness))
        let lastResorts = Set(Route.paths(to: peers, through: openProxies)).subtracting(
            hasOnlyFailedPeers
                ? openPaths(to: peers, through: proxies, in: round) : usablePaths(to: peers, waiting: groupWait))
        if !proxies.isEmpty || group.ech != nil || group.offersQUIC || avoidsQUIC || !lastResorts.isEmpty {
            routes.request.hints = ConnectHints(
                proxies: openProxies, ech: group.ech, offersQUIC: group.offersQUIC, avoidsQUIC: avoidsQUIC,
                lastResorts: lastResorts)
        }
        (routes.peerCount, routes.isBalanced) = (all.count, isBalanced)
        routes.isAlternative =
            groups.last.map { own in !own.isEmpty && !peers.contains(where: own.contains) } == true
            && index < groups.count - 1
        if isBrief, round < .again { routes.wait.longest = shortWait }
        if isFirstStep, failedPeers.isEmpty, resends.count == 0, round == .current, health.version == known.version {
            let paths = Route.paths(to: all, through: proxies) + all.map { Route(to: $0) }
            routes.validUntil = paths.reduce(source.validUntil) {
                min($0, known[$1, of: origin, now].nextChange(after: now))
            }
        }
        return routes
    }

    /// Adds whether later steps need time, and the report.
    private func finish(
        _ chosen: Routes, from source: AddressSearch.Source?, hop: AddressSearch.Source, _ health: RouteHealth,
        _ now: Instant
    ) -> Routes {
        var routes = chosen
        let (sources, afterSources) = routes.namesServer ? ([], nil) : server.sources(in: .again)
        let (hops, afterHops) = proxy?.sources(in: .again) ?? ([], nil)
        let (servers, proxies) = (sources.flatMap(\.peers).filter(rule.allows), hops.flatMap(\.peers))
        let taken = Set(Route.paths(to: routes.request.peers, through: routes.request.proxies))
        let open =
            routes.namesServer
            ? openPaths(to: proxies, through: [], in: .again) : openPaths(to: servers, through: proxies, in: .again)
        routes.wait.sharesTime =
            routes.isBalanced || !taken.isSuperset(of: open)
            || [afterSources, afterHops].contains { if case .lookUp = $0 { true } else { false } }
        let report = report(on: routes, from: source, health, now)
        routes.report = report
        routes.validUntil = report.resolverFailures.isEmpty ? min(routes.validUntil, hop.validUntil) : .zero
        return routes
    }

    /// For an address that is tried alone while others wait their turn.
    private var shortWait: Interval { max(raceDelay.scaled(by: 4), .milliseconds(100)) }

    private func openPaths(to peers: [Endpoint], through proxies: [Endpoint], in round: Round) -> [Route] {
        Route.paths(to: peers, through: proxies).filter { path in
            path.peer != excludedPeer && tried[path].map { !$0 && round == .again } ?? true
        }
    }

    /// The resolvers before the source's that had no addresses, each of which may have been waited for.
    private func skippedBefore(_ source: AddressSearch.Source) -> Int {
        server.answers.count { $0.key < source.resolver?.index ?? 0 && $0.value.failure != nil }
    }

    // MARK: Proxies

    private var namesAtOnce: Bool { mayName(.atOnce) }

    private func mayName(_ reason: Naming) -> Bool {
        naming.contains(reason) && !server.isBlocked && (!server.hidesName || naming.contains(.despiteECH))
    }

    private func isAddressRefused(
        _ source: AddressSearch.Source, by proxies: [Endpoint], _ health: RouteHealth, _ now: Instant
    ) -> Bool {
        Route.paths(to: source.peers, through: proxies).contains {
            lastFailure(of: $0, health, now)?.cause == .addressNotAllowed
        }
    }

    // MARK: Causes

    private func lastFailure(of path: Route, _ health: RouteHealth, _ now: Instant) -> RouteFailure? {
        let known = health[path, of: origin, now]
        return failures.last { $0.route.path == path } ?? (now < known.connectBackoff.end ? known.connectFailure : nil)
    }

    /// Without `routes`, it is for a plan that has failed.
    package func report(health: RouteHealth, now: Instant) -> RouteReport { report(on: nil, from: nil, health, now) }

    private func report(on routes: Routes?, from chosen: AddressSearch.Source?, _ health: RouteHealth, _ now: Instant)
        -> RouteReport
    {
        let sources = namesAtOnce ? [] : server.sources(in: .stale).known
        let proxies = proxy?.sources(in: .stale).known.flatMap(\.peers) ?? []
        let lastAsked = server.answers.keys.max() ?? -1
        let resolverFailures = server.resolvers.filter { routes == nil || $0.index <= lastAsked }.compactMap {
            resolver in
            var error = server.failure(of: resolver)
            if error == nil, resolver.index != chosen?.resolver?.index,
                let source = sources.first(where: { $0.resolver?.index == resolver.index })
            {
                let causes = Route.paths(to: source.peers, through: proxies).compactMap {
                    lastFailure(of: $0, health, now)
                }
                if !causes.isEmpty { error = .combining(causes.map(\.attempt)) }
                if !source.peers.contains(where: rule.allows) { error = rule.refusal(of: source.peers) }
            }
            return error.map { DirectError.ResolverFailure(resolver: resolver.name, error: $0) }
        }
        let skipped = sources.flatMap(\.peers).unique.flatMap { peer -> [SkippedRoute] in
            let paths = Route.paths(to: [peer], through: proxies)
            guard paths.allSatisfy({ tried[$0] == nil }) else { return [] }
            var reason = (paths + [Route(to: peer)]).lazy.compactMap { health[$0, of: origin, now].problem(now: now) }
                .first
            if !rule.allows(peer) {
                reason = rule.refusal(of: [peer]).code == .addressRefused ? "the address filter refuses it" : nil
            }
            if routes?.request.peers.contains(peer) == false, failedPeers.contains(peer) {
                reason = "it has failed this call"
            }
            let quicReason = health[Route(to: peer), of: origin, now].quicProblem(now: now)
            return [(reason, false), (quicReason, true)].compactMap { reason, isQUIC in
                reason.map { SkippedRoute(endpoint: peer, isQUIC: isQUIC, reason: $0) }
            }
        }
        return RouteReport(
            resolver: chosen?.resolver?.name, resolverFailures: resolverFailures, skipped: Array(skipped.prefix(16)))
    }

    /// The error for a plan that has run out of routes.
    private var failure: DirectError {
        if errors.count == 1 { return errors[0] }
        if !errors.isEmpty { return .combining(failures.map(\.attempt)) }
        if let proxy, proxy.sources(in: .again).known.isEmpty { return proxy.unresolved }
        let sources = server.sources(in: .again).known
        return sources.isEmpty ? server.unresolved : rule.refusal(of: sources.flatMap(\.peers))
    }
}

extension AddressSearch.Source {
    var peers: [Endpoint] { groups.flatMap(\.peers).unique }
}
