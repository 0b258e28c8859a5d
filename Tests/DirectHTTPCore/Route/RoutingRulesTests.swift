import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct RoutingRulesTests {
    let one = Endpoint.loopback(1)
    let two = Endpoint.loopback(2)
    let three = Endpoint.loopback(3)
    let six = Endpoint(address: .loopback6, port: 1)

    func at(_ milliseconds: Int) -> Instant { Instant.zero + .milliseconds(milliseconds) }

    @Test func familiesAlternate() {
        #expect(RoutePlanner.interleave([one, two, two, three, six]) == [one, six, two, three])
    }

    @Test func attemptsStartADelayApartOrAtOnceAfterAFailure() {
        var race = RoutePlanner(
            peers: [one, two, three], stagger: .milliseconds(250), timeout: .seconds(1), now: at(0))
        func started(at time: Int) -> Endpoint? {
            if case .connect(let address) = race.next(now: at(time)) { address } else { nil }
        }
        #expect([started(at: 0), started(at: 249), started(at: 250), started(at: 260)] == [one, nil, two, nil])
        race.failed(two, DirectError(.certificateExpired, "", phase: .tls), now: at(260))
        #expect(started(at: 260) == three)
        #expect(race.wakeTime == at(1000))

        guard case .expire = race.next(now: at(1000)) else { return #expect(Bool(false), "the deadline passed") }
        for address in [one, three] { race.failed(address, DirectError(.timedOut, "", phase: .connect), now: at(1000)) }
        guard case .lost(let error) = race.next(now: at(1000)) else { return #expect(Bool(false), "all have failed") }
        #expect(error.code == .certificateExpired)
        #expect(error.attempts.map(\.endpoint) == [two, one, three])
    }

    @Test func aFailedAddressRestsAndIsThenTriedFirstAgain() {
        var health = AddressHealth()
        func order(_ name: String, at time: Int) -> [Endpoint] {
            health.arrange([one, two], by: .inOrder, route: RouteKey(name), now: at(time))
        }
        health.failed(RouteKey("a"), at: one, now: at(0))
        #expect(order("a", at: 9999) == [two, one])
        #expect(order("b", at: 1) == [one, two])
        #expect(order("a", at: 10_000) == [one, two])
        health.failed(RouteKey("a"), at: one, now: at(10_000))
        #expect(order("a", at: 29_999) == [two, one])
        #expect(order("a", at: 30_000) == [one, two])
    }

    @Test func theOrderCanPreferTheFastestOrSpread() {
        var health = AddressHealth()
        health.succeeded(RouteKey("a"), at: one, in: .milliseconds(90))
        health.succeeded(RouteKey("a"), at: two, in: .milliseconds(10))
        let fastest = health.arrange([one, two, three], by: .fastest, route: RouteKey("a"), now: at(0))
        #expect(fastest == [three, two, one])
        let firsts = (0..<6).map { _ in
            health.arrange([one, two, three], by: .spread, route: RouteKey("b"), now: at(0))[0]
        }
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
