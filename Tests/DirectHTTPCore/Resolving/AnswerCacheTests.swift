import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct AnswerCacheTests {
    let clock = ClientClock.manual()
    let resolver = ScriptedResolver("first", [.loopback])

    @Test func aThousandRequestsForAColdNameCauseOneLookUp() async throws {
        let (server, started) = (try TestServer.answering(.http2), Watched(0))
        let client = DirectClient.resolving(with: resolver) {
            $0.options.observer = { if $0.kind == .requestStarted { started.update { $0 += 1 } } }
        }
        resolver.hold()
        let answered = try await withThrowingTaskGroup(of: Int.self) { group in
            for _ in 0..<1000 { group.addTask { try await client.send(server.byName()).status.code } }
            try await started.wait { $0 == 1000 }
            resolver.release()
            return try await group.reduce(0) { $0 + ($1 == 200 ? 1 : 0) }
        }
        #expect(answered == 1000)
        #expect(resolver.count == 1)
    }

    @Test func cancellingOneWaiterLeavesTheLookUpToTheOthers() async throws {
        let (server, client) = (try TestServer.answering(), DirectClient.resolving(with: resolver))
        resolver.hold()
        let first = Task { try await client.failure(of: server.byName()) }
        try await resolver.asked.wait { !$0.isEmpty }
        first.cancel()
        #expect(try await first.value.code == .cancelled)
        resolver.release()
        #expect(try await client.send(server.byName()).text == "ok")
        #expect(resolver.count == 1)
    }

    /// An immediate task runs until it first suspends, and the filter ends the request right after the cache.
    @Test func aHitNeverSuspends() async throws {
        let client = DirectClient.resolving(with: resolver) { $0.addressFilter = AddressFilter { _ in false } }
        try await client.preresolve(["a.example.test"])
        let (request, caller) = (try DirectRequest(url: "https://a.example.test:\(freePort())/"), pthread_self())
        let ending = Watched<(code: DirectError.Code?, thread: pthread_t)?>(nil)
        Task.immediate {
            do { _ = try await client.send(request) } catch {
                ending.update { $0 = ((error as? DirectError)?.code, pthread_self()) }
            }
        }
        #expect(ending.value?.code == .addressRefused)
        #expect(ending.value?.thread == caller)
    }

    @Test(arguments: [76, 101, 159]) func noRequestWaitsForARefresh(after seconds: Int) async throws {
        let (server, client) = (try TestServer.answering(), DirectClient.resolving(with: resolver, clock: clock))
        _ = try await client.send(server.byName())
        resolver.hold()
        defer { resolver.release() }
        clock.advance(by: seconds)
        for _ in 0..<20 { #expect(try await client.send(server.byName()).metrics.resolverFailures.isEmpty) }
        try await resolver.asked.wait { $0.count >= 2 }
        #expect(resolver.count == 2)
    }

    @Test func aStaleAnswerOutlivesAnOutageForADay() async throws {
        let (server, client) = (try TestServer.answering(), DirectClient.resolving(with: resolver, clock: clock))
        _ = try await client.send(server.byName())
        resolver.answer(nil)
        clock.advance(by: 86_000)
        let metrics = try await client.send(server.byName()).metrics
        #expect(metrics.resolver == "first")
        #expect(metrics.resolverFailures.map(\.error.code) == [.resolverFailed])
        clock.advance(by: 500)
        #expect(try await client.failure(of: server.byName()).code == .nameNotResolved)
    }

    @Test func noAddressesIsBelievedForAShortWhile() async throws {
        let (server, client) = (try TestServer.answering(), DirectClient.resolving(with: resolver, clock: clock))
        resolver.answer([])
        _ = try await client.failure(of: server.byName())
        resolver.answer([.loopback])
        clock.advance(by: 29)
        #expect(try await client.failure(of: server.byName()).code == .nameNotResolved)
        #expect(resolver.count == 1)
        clock.advance(by: 1)
        #expect(try await client.send(server.byName()).text == "ok")
    }

    @Test func aHijackedAnswerIsNotKeptForItsWholeLifetime() async throws {
        let server = try TestServer.answering(port: freePort())
        let hijacked = ScriptedResolver("first", [.loopback(2)], lifetime: 3600)
        let client = DirectClient.resolving(with: hijacked, ScriptedResolver("second", [.loopback]), clock: clock)
        #expect(try await client.send(server.byName()).metrics.resolver == "second")
        hijacked.answer([.loopback])
        clock.advance(by: 10)
        try await client.keepSending(server.byName()) { $0.metrics.resolver == "first" }
        #expect(hijacked.count == 2)
    }

    @Test func preresolvingAsksLaterResolversOnlyForWhatIsMissing() async throws {
        let (server, spare) = (try TestServer.answering(), ScriptedResolver("spare", [.loopback]))
        let client = try DirectClient.resolving(with: resolver, spare) {
            try $0.resolving.chain[0].skip(["b.example.test"])
        }
        try await client.preresolve(["A.example.test", "a.example.test", "b.example.test", "127.0.0.1"])
        for host in ["a.example.test", "b.example.test"] { _ = try await client.send(server.byName(host: host)) }
        #expect(resolver.asked.value == ["a.example.test"])
        #expect(spare.asked.value == ["b.example.test"])
    }

    @Test func aChangeOfNetworkForgetsAnswersConnectionsAndLookUpsUnderWay() async throws {
        let (server, client) = (try TestServer.answering(), DirectClient.resolving(with: resolver))
        _ = try await client.send(server.byName())
        resolver.hold()
        async let early: Void = client.preresolve(["b.example.test"])
        try await resolver.asked.wait { $0.count == 2 }
        client.networkChanged()
        resolver.release()
        try await early
        try await server.waitUntilDisconnected()
        for host in ["a.example.test", "b.example.test"] { _ = try await client.send(server.byName(host: host)) }
        #expect(resolver.count == 4)
        #expect(resolver.networkChanges.value == 1)
    }

    @Test(arguments: Wire.allCases) func trafficFollowsTheAnswerAndOldConnectionsDrain(wire: Wire) async throws {
        let (port, finish) = (freePort(), Latch())
        let old = try TestServer(wire, port: port) { peer in
            var held: ReceivedRequest?
            while true {
                let request = try peer.readRequest()
                if request.target == "/slow" { held = request } else { try peer.send(Answer(body: "old"), to: request) }
                guard let slow = held.take() else { continue }
                try finish.block()
                try peer.send(Answer(body: "slow"), to: slow)
            }
        }
        let new = try TestServer.answering(wire, address: .loopback(2), port: port) { _ in Answer(body: "new") }
        let client = DirectClient.resolving(with: resolver, clock: clock)
        #expect(try await client.send(old.byName()).text == "old")
        resolver.answer([.loopback(2)])
        resolver.hold()
        clock.advance(by: 80)
        try await withThrowingTaskGroup(of: Void.self) { group in
            for _ in 0..<4 {
                group.addTask { try await client.keepSending(old.byName()) { _ in old.requests.count > 40 } }
            }
            try await group.waitForAll()
        }
        async let slow = client.send(old.byName("/slow"))
        try await old.log.wait { $0.requests.last?.target == "/slow" }
        resolver.release()
        // A lookup that is under way is awaited, and it has been taken in when this returns.
        try await client.preresolve(["a.example.test"])
        for _ in 0..<20 { #expect(try await client.send(old.byName()).text == "new") }
        finish.open()
        #expect(try await slow.text == "slow")
        try await old.waitUntilDisconnected()
        #expect(new.connectionCount == 1)
    }

    @Test(arguments: Wire.allCases) func reorderingAnAnswerCausesNoReconnect(wire: Wire) async throws {
        let first = try TestServer.answering(wire, port: freePort())
        let second = try TestServer.answering(wire, address: .loopback(2), port: first.port)
        let client = DirectClient.resolving(with: resolver, clock: clock) {
            ($0.connections.idleTimeout, $0.connections.maxAge) = (.unlimited, .unlimited)
        }
        for round in 0..<6 {
            resolver.answer(round % 2 == 0 ? [.loopback(1), .loopback(2)] : [.loopback(2), .loopback(1)])
            clock.advance(by: 1000)
            _ = try await client.send(first.byName())
        }
        #expect(resolver.count == 6)
        #expect(first.connectionCount == 1)
        #expect(second.connectionCount == 0)
    }

    @Test func connectionsCanBeSpreadOverAnAnswer() async throws {
        let port = freePort()
        let servers = try (1...3).map { try TestServer.answering(tls: nil, address: .loopback($0), port: port) }
        resolver.answer([.loopback(1), .loopback(2), .loopback(3)])
        let client = DirectClient.resolving(with: resolver) {
            ($0.connections.addressOrder, $0.connections.raceDelay) = (.spread, .seconds(testTimeout))
            $0.options.reusesConnections = false
        }
        for _ in 0..<6 { _ = try await client.send(servers[0].byName()) }
        #expect(servers.map(\.requests.count) == [2, 2, 2])
    }

    // MARK: The rules alone

    let key = AnswerCache.Key(name: "a.test", resolver: 0)

    func at(_ seconds: Int) -> Instant { Instant.zero + .seconds(seconds) }

    @Test(arguments: [(Int64.min, 1), (0, 1), (40, 40), (Int64.max, 3600)])
    func lifetimesAreBounded(given: Int64, kept: Int) {
        var cache = AnswerCache(AnswerCacheConfiguration())
        cache.store(ResolverAnswer(addresses: [.loopback], lifetime: .seconds(given)), for: key, now: at(0))
        #expect(cache.answers.map(\.expires) == [at(kept)])
    }

    @Test func theSizeIsBounded() {
        var settings = AnswerCacheConfiguration()
        settings.capacity = 32
        var cache = AnswerCache(settings)
        for number in 0..<500 {
            cache.store(
                ResolverAnswer(addresses: [.loopback]), for: AnswerCache.Key(name: "\(number).test", resolver: 0),
                now: at(0))
        }
        #expect(cache.answers.count <= 32)
        #expect(cache.answers.contains { $0.key.name == "499.test" })
    }
}
