import DirectHTTP
import Testing

/// QUIC that goes wrong leaves a request no worse off than TCP would.
@Suite(.takesTurns, .needsHTTP3) struct SickQUICTests {
    /// No timeout or ping comes to the rescue, and QUIC cannot lose the race for being slow on a busy machine.
    let client = DirectClient.testing {
        $0.connections.http3HeadStart = .seconds(testTimeout)
        $0.connections.http2PingAfter = .seconds(10 * testTimeout)
        $0.options.queueTimeout = .seconds(testTimeout)
    }

    @Test(arguments: [RequestMethod.get, .post])
    func aFirewallThatPassesOnlyTheClientHelloLeadsToTCP(method: RequestMethod) async throws {
        let (server, count) = (try await QUICServer.nginx.start(), Watched(0))
        let relay = try DatagramRelay(to: server.port) { _, isFromClient in
            count.update { count in
                if isFromClient { count += 1 }
                return !isFromClient || count <= 2
            }
        }
        let tcp = try TestServer.answering(.http2, port: relay.port)
        let request = try server.request("/name", using: .http3Preferred, at: relay.port).with { $0.method = method }
        let response = try await client.send(request)
        #expect(response.version == .http2)
        #expect(response.metrics.resendCount == 1)
        withExtendedLifetime((server, relay, tcp)) {}
    }

    @Test(arguments: QUICServer.allCases) func whenUDPGoesDarkOnlyWhatCannotBeResentWaitsForIt(kind: QUICServer)
        async throws
    {
        let (server, isDark, dropped) = (try await kind.start(), Latch(), Watched(0))
        try server.scratch.write("file", "quic")
        let relay = try DatagramRelay(to: server.port) { size, isFromClient in
            guard isDark.value else { return true }
            if isFromClient { dropped.update { $0 = max($0, size) } }
            return false
        }
        let tcp = try TestServer.answering(.http2, port: relay.port)
        let get = try server.request("/files/file", using: .http3Preferred, at: relay.port)
        let post = get.with { ($0.method, $0.body) = (.post, .bytes(noise(2000))) }
        #expect(try await client.send(get).version == .http3)
        isDark.open()
        async let caught = client.send(post)
        try await dropped.wait { $0 > 1000 }
        #expect(try await client.send(get).version == .http2)
        try await inParallel(20) { _ throws in #expect(try await client.send(post).version == .http2) }
        isDark.update { $0 = false }
        #expect(try await caught.version == .http3)
        #expect(tcp.requests.count == 21)
        withExtendedLifetime((server, relay)) {}
    }

    @Test(arguments: [QUICServer.nginx, .caddy]) func aPathWhoseMTUFallsStillCarriesBodies(kind: QUICServer)
        async throws
    {
        let (server, body, largest) = (try await kind.start(), noise(100_000), Watched(Int.max))
        try server.scratch.write("file", body)
        // quic-go never sends less than 1,280 bytes, whatever it is told.
        let relay = try DatagramRelay(to: server.port) { size, isFromClient in
            size <= largest.value || (kind == .caddy && !isFromClient && size <= 1280)
        }
        let get = try server.request("/files/file", using: .http3Only, at: relay.port)
        let put = try server.request(kind == .nginx ? "/files/upload" : "/echo", using: .http3Only, at: relay.port)
            .with { ($0.method, $0.body) = (.put, .bytes(body)) }
        for round in 0..<6 {
            if round == 5 { largest.update { $0 = 1280 - 48 } }
            #expect(try await client.send(get).body.isSame(as: body))
            #expect(try await client.send(put).validated().metrics.isConnectionReused)
        }
        withExtendedLifetime((server, relay)) {}
    }

    @Test func aServerThatAllowsNoMoreStreamsGetsAnotherConnection() async throws {
        let server = try await QUICServer.aioquic.start(extra: "two-streams")
        let request = try server.request("/", using: .http3Only).with { $0.method = .post }
        for _ in 0..<5 { #expect(try await client.send(request).text == "ok") }
        try await inParallel(10) { _ throws in #expect(try await client.send(request).text == "ok") }
        #expect(try server.scratch.read("out").text.ranges(of: "HandshakeCompleted").count >= 8)
    }

    @Test(arguments: zip(["/rejected-after-notice", "/rejected-late"], [RequestMethod.post, .get]))
    func aRequestThatIsRejectedAfterGoAwayIsResentWhereThatIsSafe(path: String, method: RequestMethod) async throws {
        let server = try await QUICServer.aioquic.start()
        #expect(try await client.send(server.request(path, using: .http3Only).with { $0.method = method }).text == "ok")
        withExtendedLifetime(server) {}
    }

    @Test func whatCameBeforeThePortClosedIsRead() async throws {
        let server = try await QUICServer.aioquic.start()
        let response = try await client.open(server.request("/last-words", using: .http3Only))
        // The loop is held up until the server has said all and gone.
        try await Task(executorPreference: client.taskExecutors[0]) {
            try server.scratch.write("go", "")
            #expect(server.child.wait() == 0)
        }.value
        var count = 0
        for try await piece in response.body { count += piece.count }
        #expect(count == 100)
    }

    @Test func aStatelessResetIsNamed() async throws {
        let server = try await QUICServer.aioquic.start()
        let request = try server.request("/stateless-reset", using: .http3Only).with { $0.method = .post }
        let error = try await client.failure(of: request)
        #expect(error.code == .receiveFailed)
        #expect(error.reason.contains("stateless reset"))
        withExtendedLifetime(server) {}
    }

    @Test func aServerOfAnotherQUICVersionIsNamed() async throws {
        let server = try await QUICServer.aioquic.start(extra: "version-2")
        let error = try await client.failure(of: server.request("/", using: .http3Only))
        #expect(error.description.contains("does not speak QUIC version 1"))
        withExtendedLifetime(server) {}
    }
}
