import DirectHTTP
import Testing

@Suite(.takesTurns) struct ReuseTests {
    let client = DirectClient.testing()

    @Test(arguments: Wire.allCases, [true, false])
    func aStaleConnectionIsRetriedOnANewOne(wire: Wire, resets: Bool) async throws {
        let server = try TestServer(wire) { peer in
            try peer.send(Answer(body: "\(peer.number)"), to: peer.readRequest())
            try peer.readRequest()
            if resets { peer.socket.reset() }
        }
        _ = try await client.send(server.request())
        let response = try await client.send(server.request(method: .put, body: .text("again")))
        #expect(response.text == "1")
        #expect(response.metrics.resendCount == 1)
        #expect(server.requests.last?.body.text == "again")
    }

    @Test(arguments: Wire.allCases) func aPostThatMayHaveBeenProcessedIsNeverSentTwice(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            try peer.send(Answer(), to: peer.readRequest())
            try peer.readRequest()
        }
        _ = try await client.send(server.request())
        let error = try await client.failure(of: server.request(method: .post, body: .text("pay")))
        #expect(error.code == .emptyReply)
        #expect(error.serverMayHaveSeenRequest)
        #expect(server.requests.count { $0.method == "POST" } == 1)
    }

    @Test(arguments: Wire.allCases) func aNewConnectionThatStaysSilentIsNotRetried(wire: Wire) async throws {
        let server = try TestServer(wire) { try $0.readRequest() }
        #expect(try await client.failure(of: server.request()).code == .emptyReply)
        #expect(server.connectionCount == 1)
    }

    @Test(arguments: Wire.allCases, ["", "220 ready\r\n"]) func aServerThatHangsUpOrSpeaksFirstFailsTheRequest(
        wire: Wire, greeting: String
    ) async throws {
        let server = try TestServer(wire, tls: nil) { try $0.write(greeting) }
        _ = try await client.failure(of: server.request())
        #expect(server.connectionCount <= 1 + ResendRule.budget)
    }

    @Test func a408OnAnIdleConnectionEvictsItQuietly() async throws {
        let isIdle = Latch()
        let server = try TestServer { peer in
            try peer.send(Answer(body: "\(peer.number)"), to: peer.readRequest())
            try isIdle.block()
            if peer.number == 0 { try peer.write("HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n") }
            peer.waitForClose()
        }
        _ = try await client.send(server.request())
        isIdle.open()
        try await server.waitUntilDisconnected()
        let response = try await client.send(server.request(method: .post))
        #expect(response.text == "1")
        #expect(response.metrics.resendCount == 0)
    }

    @Test func a408ThatCrossesTheRequestIsNotItsAnswer() async throws {
        let server = try TestServer { peer in
            try peer.send(Answer(body: "\(peer.number)"), to: peer.readRequest())
            try peer.send(Answer(408, ["Connection": "close"]), to: peer.readRequest())
        }
        _ = try await client.send(server.request())
        #expect(try await client.send(server.request()).text == "1")
    }

    @Test func aSessionTicketOnAnIdleConnectionDoesNotEvictIt() async throws {
        let (isIdle, hasSent) = (Latch(), Latch())
        let server = try TestServer { peer in
            try peer.send(Answer(), to: peer.readRequest())
            try isIdle.block()
            peer.sendTicket()
            hasSent.open()
            try peer.serve { _ in Answer() }
        }
        _ = try await client.send(server.request())
        isIdle.open()
        try await hasSent.wait()
        #expect(try await client.send(server.request()).metrics.isConnectionReused)
    }

    @Test func bytesAfterAResponseNeverAnswerTheNextRequest() async throws {
        let server = try TestServer { peer in
            try peer.readRequest()
            try peer.write(
                "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n\(peer.number)HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nevil"
            )
            peer.waitForClose()
        }
        #expect(try await [client.send(server.request()).text, client.send(server.request()).text] == ["0", "1"])
    }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases) func aRequestTravelsOnlyToAnAddressThatItAllows(wire: Wire)
        async throws
    {
        let port = freePort()
        let servers = try [1, 2].map { last in
            try TestServer.answering(wire, address: .loopback(last), port: port) { _ in Answer(body: "\(last)") }
        }
        for index in [0, 1, 0, 1] { #expect(try await client.send(servers[index].request()).text == "\(index + 1)") }
        let either = try servers[0].request().with { $0.options.addresses = [.loopback(3), .loopback(2)] }
        #expect(try await client.send(either).metrics.isConnectionReused)
        #expect(servers.map(\.connectionCount) == [1, 1])
    }

    @Test(arguments: Wire.allCases) func namesAndSNIsNeverShareAConnection(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        _ = try await client.send(server.request())
        _ = try await client.send(server.request(host: "b.example.test"))
        _ = try await client.send(server.request().with { $0.options.serverName = "front.test" })
        #expect(server.requests.map(\.connection) == [0, 1, 2])
        #expect(server.log.value.handshakes.allSatisfy { !$0.isResumed })
    }

    @Test(arguments: Wire.allCases) func a421IsRetriedOnceOnANewConnection(wire: Wire) async throws {
        let server = try TestServer.answering(wire) { Answer($0.connection == 1 && $0.target == "/" ? 200 : 421) }
        #expect(try await client.send(server.request(method: .post)).status == 200)
        #expect(try await client.send(server.request("/always")).status == 421)
        #expect(server.requests.map(\.connection) == [0, 1, 1, 2])
    }

    @Test(arguments: Wire.allCases, [true, false])
    func idleAndOldConnectionsAreClosed(wire: Wire, byAge: Bool) async throws {
        let server = try TestServer.answering(wire)
        let client = DirectClient.testing {
            if byAge {
                $0.connections.maxAge = .milliseconds(20)
            } else {
                $0.connections.idleTimeout = .milliseconds(20)
            }
        }
        _ = try await client.send(server.request())
        try await server.waitUntilDisconnected()
        #expect(try await !client.send(server.request()).metrics.isConnectionReused)
    }

    /// The server never closes, and the client's own `idleTimeout` outlasts the test.
    @Test(arguments: ["timeout=1", "max=100 ; TimeOut = \"1\""])
    func anIdleConnectionIsClosedForTheServersKeepAliveTimeout(value: String) async throws {
        let server = try TestServer.answering { Answer(200, $0.target == "/" ? ["keep-alive": value] : [:]) }
        let client = DirectClient.testing { $0.connections.idleTimeout = .seconds(10 * testTimeout) }
        _ = try await client.send(server.request())
        _ = try await client.send(server.request("/without-the-header"))
        try await server.waitUntilDisconnected()
        #expect(try await !client.send(server.request(method: .post)).metrics.isConnectionReused)
    }

    @Test(arguments: [
        ("timeout=0", [0, 1, 2]), ("timeout=600, max=0", [0, 1, 2]), ("max=1", [0, 1, 2]),
        ("timeout=600, max=2", [0, 0, 0]), ("timeout=-1, max=", [0, 0, 0]),
        ("timeout=99999999999999999999", [0, 0, 0]),
    ])
    func keepAliveCanRuleOutReuse(value: String, connections: [Int]) async throws {
        let server = try TestServer.answering { _ in Answer(200, ["Keep-Alive": value], body: "ok") }
        let client = DirectClient.testing { $0.connections.maxPerOrigin = 1 }
        try await inParallel(3) { _ in _ = try await client.send(server.request(method: .post)).validated() }
        #expect(server.requests.map(\.connection) == connections)
    }

    @Test func aKeepAliveTimeoutDoesNotLengthenTheIdleTimeout() async throws {
        let server = try TestServer.answering { _ in Answer(200, ["Keep-Alive": "timeout=86400"]) }
        let client = DirectClient.testing { $0.connections.idleTimeout = .milliseconds(20) }
        #expect(try await client.send(server.request()).status == 200)
        try await server.waitUntilDisconnected()
    }

    @Test(arguments: Wire.allCases) func aBusyConnectionRetiresAtItsAgeWithoutLosingARequest(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        let client = DirectClient.testing { $0.connections.maxAge = .milliseconds(30) }
        for _ in 0..<100_000 where server.connectionCount < 3 {
            #expect(try await client.send(server.request(method: .post)).metrics.resendCount == 0)
        }
        #expect(server.connectionCount >= 3)
    }

    @Test(arguments: Wire.allCases) func preconnectingSendsNothingAndSparesTheHandshake(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        #expect(try await client.preconnect(for: server.request()).tlsTime > .zero)
        #expect(try await client.send(server.request()).metrics.tlsTime == .zero)
        #expect(server.connectionCount == 1)
        #expect(server.requests.count == 1)
    }

    @Test(arguments: Wire.allCases) func aRequestCanInsistOnAConnectionOfItsOwn(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        for _ in 0..<3 { _ = try await client.send(server.request().with { $0.options.reusesConnections = false }) }
        try await server.waitUntilDisconnected()
        #expect(server.requests.map(\.connection) == [0, 1, 2])
    }

    @Test func aFullQueueFailsAtOnce() async throws {
        let mayAnswer = Latch()
        let server = try TestServer.answering { _ in
            try mayAnswer.block()
            return Answer()
        }
        let client = DirectClient.testing { ($0.connections.maxPerOrigin, $0.connections.maxWaitingRequests) = (1, 0) }
        async let first = client.send(server.request())
        try await server.waitForRequests(1)
        let error = try await client.failure(of: server.request())
        #expect(error.code == .queueFull)
        #expect(error.description.contains("maxWaitingRequests"))
        mayAnswer.open()
        #expect(try await first.status == 200)
    }
}
