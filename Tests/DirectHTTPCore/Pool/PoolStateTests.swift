import DirectHTTPCore
import Testing

@Suite(.takesTurns) struct PoolStateTests {
    let a = ConnectionRequest(peers: [.loopback(1)])
    let b = ConnectionRequest(peers: [.loopback(2)])

    @Test func oneConnectIsMadeUntilTheProtocolIsKnown() throws {
        var pool = PoolState(maxConnections: 8, maxWaiters: 8, expectedCapacity: nil)
        let waiters = (0..<3).compactMap { _ in pool.enqueue(a) }
        let connect = try #require(pool.drain().only?.connectID)
        let connection = pool.connectSucceeded(connect, peer: .loopback(1), capacity: 1)
        let actions = pool.drain()
        #expect(actions.first == .assign(waiters[0], to: connection))
        #expect(actions.compactMap(\.connectID).count == 2)
    }

    @Test func waitersAreServedOldestFirstWithinTheLimit() throws {
        var pool = PoolState(maxConnections: 1, maxWaiters: 8, expectedCapacity: 1)
        let waiters = (0..<3).compactMap { _ in pool.enqueue(a) }
        let connection = pool.connectSucceeded(
            try #require(pool.drain().only?.connectID), peer: .loopback(1), capacity: 1)
        for waiter in waiters {
            #expect(pool.takeConnection(for: a) == nil)
            #expect(pool.drain() == [.assign(waiter, to: connection)])
            pool.released(connection)
        }
        #expect(pool.takeConnection(for: b) == nil)
        #expect(pool.takeConnection(for: a) == connection)
    }

    @Test func aBusyAddressDoesNotStarveAnother() throws {
        var pool = PoolState(maxConnections: 1, maxWaiters: 8, expectedCapacity: 1)
        _ = pool.enqueue(a)
        let connection = pool.connectSucceeded(
            try #require(pool.drain().only?.connectID), peer: .loopback(1), capacity: 1)
        _ = (pool.drain(), pool.enqueue(b), pool.enqueue(a))
        pool.released(connection)
        let actions = pool.drain()
        #expect(actions == [.evict(connection), .connect(try #require(actions.last?.connectID), b)])
    }

    @Test func theLastWaiterToLeaveTakesItsConnectAlong() throws {
        var pool = PoolState(maxConnections: 1, maxWaiters: 1, expectedCapacity: 1)
        let first = pool.enqueue(a)
        let connect = try #require(pool.drain().only?.connectID)
        let (second, third) = (pool.enqueue(a), pool.enqueue(a))
        #expect(third == nil)
        pool.cancel(try #require(first))
        #expect(pool.drain().isEmpty)
        pool.cancel(try #require(second))
        #expect(pool.drain() == [.abandonConnect(connect)])
        #expect(pool.isEmpty)
    }

    @Test func aSlotThatFallsFreeAdmitsOneMoreWaiterAndNoCrowd() throws {
        var pool = PoolState(maxConnections: 1, maxWaiters: 2, expectedCapacity: 1)
        for _ in 0..<3 { _ = (pool.enqueue(a), pool.drain()) }
        let connection = pool.connectSucceeded(
            try #require(pool.connects(for: a).only), peer: .loopback(1), capacity: 1)
        _ = pool.drain()
        pool.released(connection)
        #expect((0..<10).count { _ in pool.enqueue(a) != nil } == 1)
    }

    @Test func aConnectIsDroppedOnceItsWaiterHasAnotherConnection() throws {
        var pool = PoolState(maxConnections: 8, maxWaiters: 8, expectedCapacity: 1)
        _ = (pool.enqueue(a), pool.enqueue(a), pool.enqueue(b))
        let connects = pool.drain().compactMap(\.connectID)
        let connection = pool.connectSucceeded(connects[0], peer: .loopback(1), capacity: 1)
        _ = (pool.drain(), pool.takeSurplusConnects())
        pool.released(connection)
        _ = pool.drain()
        let surplus = pool.takeSurplusConnects()
        let dropped = connects.filter { pool.dropIfUnneeded($0) }
        #expect(surplus == [connects[1]])
        #expect(dropped == surplus)
    }

    @Test func whatOneAddressRevealsOfTheProtocolHoldsForTheOthers() throws {
        var pool = PoolState(maxConnections: 8, maxWaiters: 8, expectedCapacity: nil)
        _ = (pool.enqueue(a), pool.enqueue(b), pool.enqueue(b), pool.enqueue(b))
        let connect = try #require(pool.drain().first?.connectID)
        _ = (pool.connectSucceeded(connect, peer: .loopback(1), capacity: 1), pool.drain())
        #expect(pool.connects(for: b).count == 3)
    }

    @Test func noOrderOfEventsLosesARequest() { PoolSimulation.run(seeds: 0..<60) }
}

extension PoolState {
    fileprivate mutating func drain() -> [Action] {
        var actions: [Action] = []
        while let action = nextAction() { actions.append(action) }
        return actions
    }
}

extension PoolState.Action {
    fileprivate var connectID: Int? { if case .connect(let id, _) = self { id } else { nil } }
}

extension Array {
    fileprivate var only: Element? { count == 1 ? first : nil }
}
