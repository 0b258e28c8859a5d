import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct RoutingRulesTests {
    let one = Endpoint.loopback(1)
    let two = Endpoint.loopback(2)
    let three = Endpoint.loopback(3)
    let six = Endpoint(address: .loopback6, port: 1)

    func at(_ milliseconds: Int) -> Instant { Instant.zero + .milliseconds(milliseconds) }

    let origin = OriginID("a")
    let refusal = DirectError(.connectFailed, "refused", phase: .connect)

    func order(_ peers: [Endpoint], by order: AddressOrder = .inOrder, in health: inout RouteHealth, at time: Int = 0)
        -> [Endpoint]
    {
        health.routes(
            for: ConnectionRequest(peers: peers), to: origin, protocols: .tcpOnly, order: order, ech: .none,
            now: at(time)
        ).map(\.peer)
    }

    @Test func familiesAlternate() {
        var health = RouteHealth()
        #expect(order([one, two, two, three, six], in: &health) == [one, six, two, three])
    }

    @Test func routesStartADelayApartOrAtOnceAfterAFailure() {
        let routes = [one, two, three].map { Route(to: $0) }
        var race = HappyEyeballs(
            routes: routes, delay: .milliseconds(250), quicHeadStart: .zero, timeout: .seconds(1), now: at(0))
        func next(at time: Int) -> HappyEyeballs.Action? { race.next(now: at(time)) { _ in .connecting } }
        #expect([0, 249, 250, 260].map(next) == [.connect(routes[0]), nil, .connect(routes[1]), nil])
        race.failed(RouteFailure(routes[1], .refused, DirectError(.certificateExpired, "", phase: .tls)), now: at(260))
        #expect(next(at: 260) == .connect(routes[2]))
        #expect(race.wakeTime == at(1000))
        for route in [routes[0], routes[2]] {
            #expect(next(at: 1000) == .abandon(route))
            race.failed(RouteFailure(route, .refused, DirectError(.timedOut, "", phase: .connect)), now: at(1000))
        }
        #expect(next(at: 1000) == .lost)
        let error = DirectError.combining(race.failures.map(\.attempt))
        #expect(error.code == .certificateExpired)
        #expect(error.attempts.map(\.endpoint) == [two, one, three])
    }

    @Test func aHedgeAsksNoFurtherResolver() throws {
        var server = AddressSearch(port: 1)
        server.resolvers = [.init(index: 0, name: "first"), .init(index: 1, name: "second")]
        var (plan, health) = (RoutePlan(to: origin, server: server), RouteHealth())
        plan.excludedPeer = one
        var asked: [Int] = []
        while case .lookUp(let lookup) = plan.next(health: &health, now: at(0), timeLeft: .forever) {
            asked.append(lookup.resolver)
            plan.learn(.addresses(.init([one])), from: lookup)
        }
        #expect(asked == [0])
    }

    @Test func aRaceDoesNotWaitForALastResort() {
        let (dead, refusing) = (Route(to: one), Route(to: two))
        var race = HappyEyeballs(
            routes: [dead, refusing], lastResorts: [dead], delay: .milliseconds(250), quicHeadStart: .zero,
            timeout: .seconds(9), now: at(0))
        func next(at time: Int) -> HappyEyeballs.Action? { race.next(now: at(time)) { _ in .connecting } }
        #expect([0, 250].map(next) == [.connect(refusing), .connect(dead)])
        race.failed(RouteFailure(refusing, .refused, refusal), now: at(300))
        #expect(next(at: 300) == .abandon(dead))
    }

    @Test func quicHasAHeadStartThatOurOwnJudgingExtends() {
        let tcp = Route(to: one)
        var quic = tcp
        quic.isQUIC = true
        var race = HappyEyeballs(
            routes: [quic, tcp], delay: .seconds(5), quicHeadStart: .milliseconds(100), timeout: .seconds(9), now: at(0)
        )
        #expect(race.next(now: at(0)) { _ in .connecting } == .connect(quic))
        #expect(race.next(now: at(100)) { _ in .judging } == nil)
        #expect(race.next(now: at(200)) { _ in .handshaking } == .connect(tcp))
        race.failed(RouteFailure(tcp, .refused, refusal), now: at(200))
        #expect(race.next(now: at(200)) { _ in .handshaking } == nil)
        #expect(race.next(now: at(200)) { _ in .connecting } == .abandon(quic))
    }

    @Test(arguments: [(10, 20), (1000, 10)]) func onlyFailuresInARowLengthenTheBackoff(second: Int, backoff: Int) {
        var health = RouteHealth()
        for time in [0, 1, second] {
            health.connectFailed(
                RouteFailure(Route(to: one), .refused, refusal), to: origin, allowsTCP: true, now: at(time * 1000))
        }
        let end = (second + backoff) * 1000
        #expect(order([one, two], in: &health, at: end - 1) == [two, one])
        #expect(order([one, two], in: &health, at: end) == [one, two])
    }

    @Test func theOrderCanPreferTheFastestOrSpread() {
        var health = RouteHealth()
        health.connected(Route(to: one), to: origin, in: .milliseconds(90), now: at(0))
        health.connected(Route(to: two), to: origin, in: .milliseconds(10), now: at(0))
        #expect(order([one, two, three], by: .fastest, in: &health) == [three, two, one])
        let firsts = (0..<6).map { _ in order([one, two, three], by: .spread, in: &health)[0] }
        #expect(firsts == [one, two, three, one, two, three])
    }

    @Test func onlySafeLossesAreSentAgainAndWithinABudget() {
        func resends(_ loss: ResendRule.Loss, isIdempotent: Bool = false, canReplay: Bool = true) -> Int {
            var rule = ResendRule()
            while rule.decide(after: loss, isIdempotent: isIdempotent, canReplayBody: canReplay) != .giveUp {}
            return rule.count
        }
        #expect(resends(.staleConnection) == 0)
        #expect(resends(.staleConnection, isIdempotent: true) == 3)
        #expect(resends(.unprocessed(connectionMadeProgress: false)) == 3)
        #expect(resends(.unprocessed(connectionMadeProgress: true)) == 1000)
        #expect(resends(.misdirected) == 1)
        #expect(resends(.unprocessed(connectionMadeProgress: true), canReplay: false) == 0)
    }

    @Test(arguments: 0..<5) func theHeapAlwaysKnowsItsEarliestDeadline(seed: Int) {
        var (random, heap, model) = (SeededGenerator(seed: seed), DeadlineHeap(), [Int: Instant]())
        for _ in 0..<600 {
            if Int.random(in: 0..<5, using: &random) < 2, let handle = model.keys.sorted().randomElement(using: &random)
            {
                heap.remove(handle)
                model[handle] = nil
            } else {
                let deadline = at(Int.random(in: 0..<500, using: &random))
                #expect(model.updateValue(deadline, forKey: heap.insert(deadline)) == nil)
            }
            #expect(heap.earliest == model.values.min() ?? .never)
            #expect(heap.earliestHandle.flatMap { model[$0] } == model.values.min())
        }
    }

    @Test func aBoundedMapForgetsWhatWasUsedLongestAgo() {
        var map = BoundedMap<Int, Int>(capacity: 16)
        for key in 0..<100 {
            map[key] = key
            _ = map.use(0)
        }
        #expect(map.count <= 16)
        #expect(map[0] == 0)
        #expect(map[99] == 99)
        #expect(map[1] == nil)
    }
}
