import DirectHTTPCore
import Foundation
import Testing

@Suite(.takesTurns) struct RouteSimulationTests {
    /// `ROUTE_HISTORIES` makes a longer run.
    @Test func noMixOfFaultsBreaksTheRulesOfFailover() {
        RouteSimulation.run(
            seeds: 0..<(ProcessInfo.processInfo.environment["ROUTE_HISTORIES"].flatMap { Int($0) } ?? 400))
    }
}

/// One client's calls to one name in a `RouteWorld`, on a fake clock. It carries out what `RoutePlan`, `RouteHealth`,
/// `PoolState` and `HappyEyeballs` decide, as the router and the transport do.
struct RouteSimulation: Simulation {
    enum Event: CaseIterable {
        case nextResolver, recordsTarget, ownAddressAfterTarget, proxyToldName, repeatedWithoutWaiting, ranOutOfTime
        case resent, postNotResent, ejected, hedgeWon, recovered, reused
        #if HTTP3
            case usedQUIC, gaveUpQUIC
        #endif
        #if ECH
            case hidName, refusedToRevealName, keptFromResolver
        #endif
    }

    private struct Call {
        var isIdempotent = true
        var deadline = Instant.never
        var timesProcessed = 0
        var resolver: String?
        /// The routes that were started and gave no connection, and the one that answered.
        var failed: [Route] = []
        var answered: Route?
        /// The routes that had a connection and did not answer.
        var unanswered: [Route] = []
        var error: DirectError?
    }

    private(set) var seen: Set<Event> = []
    private var random: SeededGenerator
    private var world: RouteWorld
    private let origin = OriginID("https://a.test:443")
    private var now = Instant.zero + .seconds(1)
    private var health = RouteHealth()
    private var pool = PoolState(maxConnections: 64, limitsByPeers: true, maxWaiters: 10, expectedCapacity: 1)
    private var connections: [Int: (route: Route, namesServer: Bool, hasAnswered: Bool)] = [:]
    /// What each resolver's records last said about ECH.
    private var configLists: [Int: [[UInt8]]] = [:]
    /// The hedges that each peer has lost since it last answered or its QUIC was given up.
    private var lostHedges: [Endpoint: Int] = [:]
    private var lastLostHedge: [Endpoint: Instant] = [:]
    /// When each path last gave no connection, and how long it had been given.
    private var lastFailures: [Route: (time: Instant, given: Interval)] = [:]
    /// For each time that the last call's races waited only for routes that had just failed, those routes.
    private var waits: [[Route]] = []

    init(seed: Int) {
        random = SeededGenerator(seed: seed)
        world = RouteWorld(&random)
    }

    mutating func run() throws {
        for _ in 0..<random.number(in: 1...3) {
            let first = try call(isIdempotent: !random.oneIn(3))
            try checkRepeat(after: first)
            now = now + .seconds(random.pick([0, 0, 11, 400]))
            if random.oneIn(3) { closeConnections { _ in true } }
        }
        if world.hedgeDelay != nil { for _ in 0..<14 { _ = try call(isIdempotent: true) } }
        try checkRecovery()
    }

    // MARK: Rules

    private var mustHideName: Bool {
        world.ech.mode == .required
            || (world.ech.usesConfigs && (world.given == nil || world.ech.needsRecord)
                && !configLists.values.joined().isEmpty)
    }

    /// The addresses that plain TCP could be given, where no rule of privacy is in the way.
    private var permittedPeers: [Endpoint] {
        let hasECHTrouble =
            world.ech.usesConfigs && world.resolvers.contains { $0.traits.hasRecords && $0.recordLookups != .work }
        guard !hasECHTrouble, world.ech.mode != .required || !configLists.values.joined().isEmpty else { return [] }
        let mayHide =
            world.ech.usesConfigs && world.resolvers.contains { $0.services.contains { $0.record.echConfigs != nil } }
        let resolvers = world.resolvers.filter {
            $0.addressLookups == .work && !(mayHide && $0.traits.revealsNames && $0.traits.isFallback)
        }
        return (world.given ?? resolvers.flatMap(\.addresses)).filter { $0.address != world.refused }
    }

    private func checkOutcome(of call: Call) throws {
        try check(
            call.isIdempotent || call.timesProcessed <= 1, "a request that may have been processed is not sent again")
        try check(
            health.count <= 1 + 3 * (world.servers.count + 1) && connections.count <= 64, "the tables stay bounded")
        guard call.answered == nil else { return }
        let paths = Route.paths(to: permittedPeers, through: world.proxy?.ports.map(\.address) ?? [])
        let fates = paths.map { world.fate(of: $0, namesServer: false) }.filter { $0.port == .open }
        // A request that one of the name's own addresses fails over TCP would have failed without any plan.
        let failedAsPlainTCP = call.unanswered.contains { !$0.isQUIC && RouteWorld.own.contains($0.peer) }
        // A record's target stands in for the name's own addresses, of which its resolver may have none that work.
        let ranOutOfTargets = call.unanswered.last.map { !$0.isQUIC && !hasOwnAddress(beside: call.resolver) } == true
        let isLost = !call.isIdempotent && call.timesProcessed > 0
        guard fates.contains(where: { $0.service == .answers }), !failedAsPlainTCP, !ranOutOfTargets, !isLost else {
            return
        }
        // Each silent resolver or group may take half of what is left, and a silent response its whole timeout.
        let hasTime =
            world.totalTimeout == .forever
            || (call.unanswered.isEmpty && silentCount <= (world.totalTimeout > .seconds(2) ? 2 : 1))
        try check(!hasTime, "a call succeeds if a permitted route works: \(call.error?.description ?? "")")
    }

    private func hasOwnAddress(beside resolver: String?) -> Bool {
        let addresses = world.resolvers.first { $0.traits.name == resolver }?.addresses ?? []
        return Route.paths(
            to: addresses.filter { $0.address != world.refused }, through: world.proxy?.ports.map(\.address) ?? []
        )
        .contains { world.fate(of: $0, namesServer: false).port == .open }
    }

    private var silentCount: Int {
        world.servers.values.count { $0.tcp.port == .silent } + (world.proxy?.ports.count { $0.port == .silent } ?? 0)
            * 2
            + world.resolvers.count { $0.addressLookups == .staySilent } + world.resolvers.count {
                $0.recordLookups == .staySilent
            } * 2
    }

    /// A second call at once, with a deadline that differs a little, as when a service passes on its own.
    private mutating func checkRepeat(after first: Call) throws {
        guard first.answered != nil, first.unanswered.isEmpty, world.hedgeDelay == nil else { return }
        closeConnections { _ in true }
        let avoided = health.snapshot(now: now).filter { $0.path.connectBackoff.end > now + .seconds(9) }.map(\.route)
        let second = try call(isIdempotent: true)
        guard second.unanswered.isEmpty, second.failed.allSatisfy(first.failed.contains) else { return }
        let dead = second.failed.filter { avoided.contains($0.path) }
        let known = second.failed.filter(\.isQUIC) + waits.filter { $0.allSatisfy(dead.contains) }.joined()
        try check(known.isEmpty, "after one call has found a route dead, the next does not wait for it: \(known)")
        if !first.failed.isEmpty { seen.insert(.repeatedWithoutWaiting) }
    }

    private mutating func checkRecovery() throws {
        world.recover()
        now = now + RouteHealth.memory + .seconds(1)
        closeConnections { _ in true }
        try check(health.snapshot(now: now).isEmpty, "every fact expires")
        guard let first = world.given?.first, first.address != world.refused, world.order == .inOrder,
            world.ech.mode != .required
        else { return }
        try check(try call(isIdempotent: true).answered?.peer == first, "a recovered route is used again")
        seen.insert(.recovered)
    }

    // MARK: Calls

    private mutating func call(isIdempotent: Bool) throws -> Call {
        var call = Call(
            isIdempotent: isIdempotent, deadline: now + (world.totalTimeout - .milliseconds(random.number(in: 0...20))))
        waits = []
        try attempt(&call, avoiding: nil)
        if call.error?.code == .timedOut, now >= call.deadline { seen.insert(.ranOutOfTime) }
        if call.error?.code == .echFailed { note("refusedToRevealName") }
        if !isIdempotent, call.timesProcessed == 1, call.answered == nil { seen.insert(.postNotResent) }
        try checkOutcome(of: call)
        return call
    }

    /// For events that only some builds have.
    private mutating func note(_ name: String) { seen.formUnion(Event.allCases.filter { "\($0)" == name }) }

    private func timeLeft(of call: Call) -> Interval { call.deadline == .never ? .forever : call.deadline - now }

    private func makePlan(for call: Call) -> RoutePlan {
        var server = AddressSearch(port: 443)
        (server.given, server.resolvers, server.ech) = (world.given, world.resolvers.map(\.traits), world.ech)
        server.allowsQUIC = world.protocols.allowsHTTP3
        var plan = RoutePlan(to: origin, server: server)
        plan.rule = AddressRule { [refused = world.refused] in $0 != refused }
        (plan.order, plan.connectTimeout, plan.timeAllowed) = (world.order, world.connectTimeout, timeLeft(of: call))
        plan.canRecover = call.isIdempotent
        if let proxy = world.proxy {
            (plan.proxy, plan.naming) = (AddressSearch(port: 3128, isForProxy: true), proxy.naming)
            plan.proxy?.given = proxy.ports.map(\.address)
        }
        return plan
    }

    private mutating func attempt(_ call: inout Call, avoiding slow: Endpoint?) throws {
        var plan = makePlan(for: call)
        plan.excludedPeer = slow
        for _ in 0..<100 {
            plan.server.configLists = Array(configLists.values.joined())
            switch plan.next(health: &health, now: now, timeLeft: timeLeft(of: call)) {
            case .fail(let error):
                call.error = error
                if plan.report(health: health, now: now).resolverFailures.contains(where: {
                    $0.error.reason.contains("ECH hides")
                }) {
                    note("keptFromResolver")
                }
                return
            case .lookUp(let lookup):
                let result = try look(lookup, for: call)
                guard now < call.deadline else {
                    call.error = .deadlinePassed
                    return
                }
                plan.learn(result, from: lookup)
            case .connect(var routes):
                let isLoaded = routes.isBalanced
                if routes.isBalanced { routes.pick(in: &health, of: origin, by: world.order, now: now) }
                defer { if isLoaded { health.requestEnded(at: routes.request.peers[0], of: origin) } }
                call.resolver = routes.report?.resolver
                guard let id = try connection(on: routes, for: &call, &plan) else { continue }
                if try !send(&call, over: id, on: routes, &plan) { return }
                seen.insert(.resent)
            }
        }
        try check(false, "every plan ends")
    }

    private mutating func look(_ lookup: Lookup, for call: Call) throws -> Lookup.Result {
        let resolver = world.resolvers[lookup.resolver]
        try check(
            !(mustHideName && resolver.traits.revealsNames && resolver.traits.isFallback),
            "a hidden name is in no clear lookup")
        let failure = DirectError(.resolverFailed, "down")
        switch lookup.kind {
        case .addresses(let effort):
            let limit = effort == .insistent ? timeLeft(of: call) : timeLeft(of: call).half
            guard resolver.addressLookups != .work else {
                return .addresses(
                    .init(resolver.addresses, failure: resolver.addresses.isEmpty ? .noAddresses(nil) : nil))
            }
            var answer = Lookup.Addresses([], failure: failure)
            if resolver.addressLookups == .staySilent {
                now = now + min(limit, RouteWorld.lookupTimeout)
                if limit < RouteWorld.lookupTimeout { answer.state = .postponed }
            }
            return .addresses(answer)
        case .records(let wait):
            if resolver.recordLookups == .work {
                configLists[lookup.resolver] = resolver.services.compactMap(\.record.echConfigs)
            }
            var records = Lookup.Records(configLists: Array(configLists.values.joined()))
            if resolver.recordLookups == .work { records.services = resolver.services }
            if resolver.recordLookups == .staySilent {
                now = now + min(wait, RouteWorld.lookupTimeout, timeLeft(of: call))
                records.isPending = wait < RouteWorld.lookupTimeout
            }
            if resolver.recordLookups != .work, !records.isPending { records.failure = failure }
            return .records(records)
        }
    }

    // MARK: Connections

    private mutating func closeConnections(where matches: (Route) -> Bool) {
        for id in connections.keys.sorted() where connections[id].map({ matches($0.route) }) == true {
            connections[id] = nil
            pool.closed(id)
        }
    }

    private mutating func connection(on routes: Routes, for call: inout Call, _ plan: inout RoutePlan) throws -> Int? {
        if routes.namesServer {
            try check(
                !mustHideName || world.proxy?.naming.contains(.despiteECH) == true,
                "a hidden name is in no clear CONNECT")
            seen.insert(.proxyToldName)
        }
        try check(routes.request.peers.allSatisfy { $0.address != world.refused }, "every address passes the filter")
        if let id = pool.takeConnection(for: routes.request) {
            seen.insert(.reused)
            return id
        }
        _ = pool.enqueue(routes.request)
        guard case .connect(let connect, let request) = pool.nextAction() else {
            throw BrokenRule(description: "a pool miss connects")
        }
        let limit = routes.wait.timeLimit(given: timeLeft(of: call))
        let (winner, failures) = try race(
            for: request, namesServer: routes.namesServer, within: min(limit, world.connectTimeout, timeLeft(of: call)))
        call.failed += failures.map(\.route)
        guard let winner else {
            _ = pool.connectFailed(connect)
            plan.failed(routes, failures, .combining(failures.map(\.attempt)), timeLimit: limit)
            return nil
        }
        let id = pool.connectSucceeded(connect, peer: winner.peer, capacity: 1)
        while pool.nextAction() != nil {}
        connections[id] = (winner, routes.namesServer, false)
        return id
    }

    private mutating func race(for request: ConnectionRequest, namesServer: Bool, within timeout: Interval) throws -> (
        Route?, [RouteFailure]
    ) {
        let ech = try ECHOffer(config: request.hints?.ech, under: world.ech)
        try check(!mustHideName || ech.config != nil, "a hidden name is in no clear hello")
        if ech.config != nil { note("hidName") }
        let routes = health.routes(
            for: request, to: origin, protocols: world.protocols, order: world.order, ech: ech, now: now)
        var race = HappyEyeballs(
            routes: routes, lastResorts: request.lastResorts, delay: .milliseconds(250),
            quicHeadStart: .milliseconds(100), timeout: timeout, now: now)
        // A route gets another try after the shortest backoff, and from a request that gives it much longer.
        let justFailed = routes.filter {
            lastFailures[$0.path].map { now < $0.time + .seconds(10) && timeout.scaled(by: 0.6) < $0.given } ?? false
        }
        var ends: [(time: Instant, route: Route)] = []
        func fail(_ route: Route, _ cause: RouteFailure.Cause, _ error: DirectError) {
            ends.removeAll { $0.route == route }
            if !route.isQUIC { lastFailures[route.path] = (now, cause.isSilence ? now - race.started : .forever) }
            race.failed(RouteFailure(route, cause, error), now: now)
            health.connectFailed(RouteFailure(route, cause, error), to: origin, allowsTCP: true, now: now)
        }
        let silence = DirectError(.timedOut, "silent", phase: .connect)
        while true {
            while let action = race.next(now: now, progress: { _ in .connecting }) {
                switch action {
                case .connect(let route):
                    if world.fate(of: route, namesServer: namesServer).port != .silent {
                        ends.append((now + RouteWorld.connectTime, route))
                    }
                case .abandon(let route): fail(route, .silent(for: now - race.started), silence)
                case .lost: return (nil, race.failures)
                }
            }
            if race.running.allSatisfy(justFailed.contains) { waits.append(race.running) }
            now = min(race.wakeTime, ends.first?.time ?? .never)
            guard let (time, route) = ends.first, time == now else { continue }
            let fate = world.fate(of: route, namesServer: namesServer)
            guard fate.port != .open else {
                for overtaken in race.running.prefix(while: { $0 != route }) {
                    fail(overtaken, .silent(for: now - race.started), silence)
                }
                health.connected(route, to: origin, in: RouteWorld.connectTime, now: now)
                return (route, race.failures)
            }
            let error =
                fate.port == .closed
                ? DirectError(.connectFailed, "refused", phase: .connect)
                : DirectError(.certificateInvalid, "bad", phase: .tls)
            fail(route, fate.isRefusedByProxy ? .addressNotAllowed : .refused, error)
        }
    }

    /// Returns whether the request is sent again.
    private mutating func send(_ call: inout Call, over id: Int, on routes: Routes, _ plan: inout RoutePlan) throws
        -> Bool
    {
        guard let (route, namesServer, hasAnswered) = connections[id] else {
            throw BrokenRule(description: "the pool gives open connections")
        }
        let service = world.fate(of: route, namesServer: namesServer).service
        func end(_ kind: ExchangeEnd.Kind) -> ExchangeEnd {
            ExchangeEnd(kind, at: route.peer, isQUIC: route.isQUIC, isFirst: !hasAnswered)
        }
        pool.released(id)
        if service == .answers {
            connections[id]?.hasAnswered = true
            (call.answered, lostHedges[route.peer]) = (route, 0)
            call.timesProcessed += 1
            record(end(.answered(status: 200)), on: routes)
            if route.isQUIC { note("usedQUIC") }
            if routes.report?.resolverFailures.isEmpty == false { seen.insert(.nextResolver) }
            if RouteWorld.targets.contains(route.peer) { seen.insert(.recordsTarget) }
            if call.unanswered.contains(where: { RouteWorld.targets.contains($0.peer) }) {
                seen.insert(.ownAddressAfterTarget)
            }
            return false
        }
        connections[id] = nil
        pool.closed(id)
        call.unanswered.append(route)
        if service == .hangs || service == .hangsUp { call.timesProcessed += 1 }
        if service == .hangs, try hedge(&call, against: route, on: routes, in: plan, losing: end(.lostToHedge)) {
            return false
        }
        if service == .hangs { now = now + min(RouteWorld.silenceTimeout, timeLeft(of: call)) }
        let error = DirectError(service == .hangs ? .timedOut : .emptyReply, "no answer", phase: .request)
        let failure = end(
            service == .misdirects
                ? .answered(status: 421)
                : .unanswered(error, service == .goesAway ? .unprocessed(connectionMadeProgress: false) : nil))
        record(failure, on: routes)
        call.error = error
        return now < call.deadline
            && plan.resends(after: failure, on: routes, isIdempotent: call.isIdempotent, canReplayBody: true)
    }

    /// Returns whether a hedge has answered the call.
    private mutating func hedge(
        _ call: inout Call, against slow: Route, on routes: Routes, in plan: RoutePlan, losing end: ExchangeEnd
    ) throws -> Bool {
        guard let delay = world.hedgeDelay, call.isIdempotent, plan.excludedPeer == nil, now + delay < call.deadline
        else { return false }
        now = now + delay
        var hedge = call
        try attempt(&hedge, avoiding: slow.peer)
        guard let answered = hedge.answered else { return false }
        call.answered = answered
        seen.insert(.hedgeWon)
        record(end, on: routes)
        guard !slow.isQUIC, routes.peerCount > 1 else { return true }
        let isForgotten = (lastLostHedge.updateValue(now, forKey: slow.peer) ?? now) + RouteHealth.memory <= now
        lostHedges[slow.peer] = isForgotten ? 1 : lostHedges[slow.peer, default: 0] + 1
        let isAvoided = health.snapshot(now: now).contains {
            $0.route.peer == slow.peer && $0.path.problem(now: now) != nil
        }
        try check(
            lostHedges[slow.peer, default: 0] < RouteHealth.failuresToEject || isAvoided,
            "a peer that keeps losing hedges is ejected")
        if isAvoided { seen.insert(.ejected) }
        return true
    }

    private mutating func record(_ end: ExchangeEnd, on routes: Routes) {
        guard health.record(end, of: origin, hasOtherPeers: routes.peerCount > 1, now: now) else { return }
        note("gaveUpQUIC")
        lostHedges[end.peer] = 0
        closeConnections { $0.isQUIC && $0.peer == end.peer }
    }
}
