import DirectHTTP
import Testing

@Suite(.timeLimited) struct BalancingTests {
    struct Discovery: AddressResolver {
        let name = "discovery"
        let endpoints: Watched<[Endpoint]>

        func resolve(_: String) async throws -> ResolverAnswer { ResolverAnswer(endpoints: endpoints.value) }
    }

    func makeClient(_ order: AddressOrder, over endpoints: [Endpoint]) -> DirectClient {
        DirectClient.onManualClock {
            ($0.connections.addressOrder, $0.connections.raceDelay) = (order, .seconds(testTimeout))
            $0.options.endpoints = endpoints
        }
    }

    let request: DirectRequest

    init() throws { request = try DirectRequest(url: "https://a.example.test/") }

    @Test(arguments: Wire.allCases, ["request", "map", "resolver"])
    func requestsTakeTurnsOverInstancesWithTheirOwnPorts(wire: Wire, source: String) async throws {
        let servers = try (0..<3).map { _ in try TestServer.answering(wire) }
        let endpoints = servers.map(\.listener.endpoint)
        let client = try DirectClient.onManualClock {
            ($0.connections.addressOrder, $0.connections.raceDelay) = (.roundRobin, .seconds(testTimeout))
            $0.loopCount = 2
            if source == "map" { try $0.routes.add(host: "a.example.test", endpoints: endpoints) }
            if source == "resolver" { $0.resolving.add(Discovery(endpoints: Watched(endpoints))) }
        }
        let request = request.with { if source == "request" { $0.options.endpoints = endpoints } }
        try await inParallel(60, width: 6) { _ in _ = try await client.send(request) }
        #expect(servers.map(\.requests.count) == [20, 20, 20])
        #expect(servers[0].requests[0].headers["host"] == "a.example.test")
    }

    @Test(arguments: Wire.allCases) func theLeastLoadedAvoidsABusyAddressUntilItIsDone(wire: Wire) async throws {
        let busy = try TestServer(wire) { peer in
            while true { try peer.sendHead(to: peer.readRequest()) }
        }
        let idle = try TestServer.answering(wire)
        let client = makeClient(.leastLoaded, over: [busy, idle].map(\.listener.endpoint))
        let held = try await client.open(request)
        for _ in 0..<10 { #expect(try await client.send(request).text == "ok") }
        held.close()
        // The loop has seen the close by the time that it answers.
        _ = await client.snapshot()
        #expect(try await client.open(request).body.metrics.connection?.remote == busy.listener.endpoint)
    }

    @Test(arguments: [AddressOrder.roundRobin, .leastLoaded], [true, false])
    func aDeadAddressFailsNoRequestAndShowsInTheSnapshot(order: AddressOrder, isSilent: Bool) async throws {
        let (hole, refusing) = (try BlackHole(), try TestSocket(boundTo: .loopback))
        let (dead, live) = (isSilent ? hole.endpoint : refusing.local, try TestServer.answering(tls: nil))
        let log = EventLog()
        let client = DirectClient.onManualClock {
            ($0.connections.addressOrder, $0.options.endpoints) = (order, [dead, live.listener.endpoint])
            $0.options.observer = log.add
        }
        let calls = Task {
            for _ in 0..<6 { _ = try await client.send(DirectRequest(method: .post, url: "http://a.example.test/")) }
        }
        if isSilent {
            try await client.waitUntilConnecting()
            await client.advance(by: .seconds(5))
        }
        try await calls.value
        #expect(live.requests.count == 6)
        #expect(log[.attemptFailed].map(\.endpoint) == [dead])
        #expect(await client.snapshot().addresses.filter { !$0.isHealthy }.map(\.endpoint) == [dead])
    }

    @Test func aPortThatLeavesTheAnswerIsDrainedAndPortsAreSaved() async throws {
        let (old, new, scratch) = (try TestServer.answering(), try TestServer.answering(), try Scratch())
        let (endpoints, clock) = (Watched([old.listener.endpoint]), ClientClock.manual())
        func makeClient() -> DirectClient {
            DirectClient.resolving(with: Discovery(endpoints: endpoints), clock: clock) {
                $0.resolving.cache.file = scratch["dns"]
            }
        }
        let client = makeClient()
        _ = try await client.send(request)
        endpoints.update { $0 = [new.listener.endpoint] }
        clock.advance(by: 1000)
        _ = try await client.send(request)
        try await old.waitUntilDisconnected()
        await client.shutdown()
        endpoints.update { $0 = [] }
        #expect(try await makeClient().send(request).metrics.connection?.remote == new.listener.endpoint)
    }

    @Test func endpointsPassTheFilterAndStayWithTheirHost() async throws {
        let server = try TestServer.answering { _ in .redirect(to: "https://b.example.test/") }
        let request = request.with { $0.options.endpoints = [server.listener.endpoint] }
        let filtered = DirectClient.onManualClock { $0.addressFilter = .publicOnly }
        #expect(try await filtered.failure(of: request).code == .addressRefused)
        #expect(try await DirectClient.onManualClock().failure(of: request).code == .nameNotResolved)
        #expect(server.requests.count == 1)
    }
}
