import DirectHTTP
import Testing

@Suite(.takesTurns) struct PoolLimitTests {
    let gate = Latch()

    /// Holds back its answers to `/slow` until the gate opens.
    func server(_ wire: Wire = .http1, address: IPAddress = .loopback, port: UInt16 = 0) throws -> TestServer {
        try TestServer.answering(wire, tls: wire == .http1 ? nil : ServerTLS(), address: address, port: port) {
            [gate] in
            if $0.target == "/slow" { try gate.block() }
            return Answer(body: "ok")
        }
    }

    func occupy(_ server: TestServer, _ count: Int, on client: DirectClient) async throws -> Task<Void, any Error> {
        let before = server.requests.count
        let task = Task { try await inParallel(count) { _ in _ = try await client.send(server.request("/slow")) } }
        try await server.waitForRequests(before + count)
        return task
    }

    @Test func requestsWithTimeoutsOfTheirOwnShareOneConnection() async throws {
        let (server, client) = (try server(.http2), DirectClient.testing())
        try await inParallel(100) { number in
            _ = try await client.send(server.request().with { $0.options.connectTimeout = .seconds(100 + number) })
        }
        #expect(server.connectionCount == 1)
    }

    @Test(.needsLoopbackAddresses, arguments: [(nil, 100), (64, 200)] as [(Int?, Int)])
    func eachAddressKeepsItsConnectionUnlessALimitIsSet(limit: Int?, connections: Int) async throws {
        let port = freePort()
        let servers = try (1...100).map { try server(address: .loopback($0), port: port) }
        let client = DirectClient.testing { $0.connections.maxPerOrigin = limit }
        for server in servers + servers { _ = try await client.send(server.request()) }
        let opened = servers.reduce(0) { $0 + $1.connectionCount }
        #expect(limit == nil ? opened == connections : (136...connections).contains(opened))
        try await poll { servers.reduce(0) { $0 + $1.listener.open.value.count } == limit ?? 100 }
    }

    @Test(.needsLoopbackAddresses, arguments: [nil, 16]) func concurrentRequestsEachReachTheirOwnAddress(limit: Int?)
        async throws
    {
        let port = freePort()
        let servers = try (1...250).map { try server(address: .loopback($0), port: port) }
        let client = DirectClient.testing { $0.connections.maxPerOrigin = limit }
        try await inParallel(servers.count) { _ = try await client.send(servers[$0].request("/\($0)")).validated() }
        #expect(servers.map { $0.requests.map(\.target) } == servers.indices.map { ["/\($0)"] })
        #expect(servers.allSatisfy { $0.connectionCount == 1 })
        try await poll { servers.reduce(0) { $0 + $1.listener.open.value.count } == limit ?? servers.count }
    }

    @Test(.needsLoopbackAddresses) func aSlowAddressHoldsUpOnlyItsOwnRequests() async throws {
        let port = freePort()
        let (slow, other) = (try server(port: port), try server(address: .loopback(2), port: port))
        let client = DirectClient.testing()
        let occupants = try await occupy(slow, 64, on: client)
        #expect(try await client.send(other.request()).text == "ok")
        let error = try await client.failure(of: slow.request().with { $0.options.queueTimeout = .milliseconds(20) })
        #expect(error.phase == .queue)
        #expect(slow.connectionCount == 64)
        gate.open()
        try await occupants.value
    }

    @Test(arguments: ["default", "queueTimeout", "totalTimeout"]) func theQueueHasALimitThatNamesTheCause(limit: String)
        async throws
    {
        let server = try server()
        let client = DirectClient.testing {
            $0.connections.maxPerOrigin = 1
            if limit == "default" { $0.connections.queueStandstill = .milliseconds(100) }
        }
        let occupant = try await occupy(server, 1, on: client)
        var request = try server.request()
        if limit == "queueTimeout" { request.options.queueTimeout = .milliseconds(50) }
        if limit == "totalTimeout" { request.options.totalTimeout = .milliseconds(200) }
        let error = try await client.failure(of: request)
        #expect(error.code == .timedOut)
        #expect(error.phase == .queue)
        #expect(error.description.contains("maxPerOrigin"))
        #expect(error.description.contains(limit == "default" ? "queueTimeout" : limit))
        gate.open()
        try await occupant.value
    }

    @Test func aRetiringConnectionMakesRoomAtOnce() async throws {
        let (server, client) = (try server(), DirectClient.testing { $0.connections.maxPerOrigin = 1 })
        let occupant = try await occupy(server, 1, on: client)
        client.networkChanged()
        #expect(try await client.send(server.request()).text == "ok")
        gate.open()
        try await occupant.value
    }

    @Test func requestsGoToLoopsThatHaveRoom() async throws {
        let server = try server()
        let client = DirectClient.testing { ($0.loopCount, $0.connections.maxPerOrigin) = (4, 4) }
        let occupant = try await occupy(server, 1, on: client)
        try await inParallel(200, width: 20) { _ in _ = try await client.send(server.request()).validated() }
        for executor in try client.taskExecutors {
            #expect(
                try await withTaskExecutorPreference(executor) { try await client.send(server.request()) }.text == "ok")
        }
        #expect(server.connectionCount <= 4)
        gate.open()
        try await occupant.value
    }

    @Test func preconnectWarmsTheLoopThatSendUses() async throws {
        let (server, client) = (try server(), DirectClient.testing { $0.loopCount = 4 })
        try await client.preconnect(for: server.request())
        for _ in 0..<8 { #expect(try await client.send(server.request()).metrics.isConnectionReused) }
    }

    @Test func aQueueTimeoutIsNotHeldAgainstTheAddresses() async throws {
        let (context, log) = (ServerContext(ServerTLS(), wire: .http1), Watched(TestServer.Log()))
        // Only the first handshake is answered, and no request.
        let listener = try Listener { socket, number in
            if number == 0 {
                try Peer(socket: socket, number: 0, wire: .http1, context: context, log: log).readRequest()
            }
            while !socket.receive().isEmpty {}
        }
        let request = try DirectRequest(url: "https://a.example.test:\(listener.endpoint.port)/").with {
            $0.options.addresses = [.loopback]
        }
        let client = DirectClient.testing { $0.options.protocols = .http1Only }
        let occupant = Task { try await client.send(request) }
        try await log.wait { !$0.requests.isEmpty }
        let error = try await client.failure(of: request.with { $0.options.queueTimeout = .milliseconds(100) })
        #expect(error.phase == .queue)
        #expect(error.attempts.isEmpty)
        occupant.cancel()
    }
}
