import DirectHTTP
import Testing

@Suite(.takesTurns) struct GracefulShutdownTests {
    let client = DirectClient.onManualClock()
    let mayFinish = Latch()

    /// Sends a head, and the body once it may.
    func server(_ wire: Wire = .http1) throws -> TestServer {
        try TestServer(wire) { [mayFinish] peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try mayFinish.block()
            try peer.sendPiece("rest".bytes, to: request)
            try peer.finish(request)
            peer.waitForClose()
        }
    }

    /// Returns once the grace period is running.
    func beginShutdown() async throws -> Task<Void, Never> {
        let shutdown = Task { await client.shutdown(gracePeriod: .seconds(20)) }
        try await poll { client.clock.alarmCount == 1 }
        return shutdown
    }

    @Test(arguments: Wire.allCases) func anOpenBodyMayFinishAndNoNewCallBegin(wire: Wire) async throws {
        let server = try server(wire)
        let response = try await client.open(server.request())
        let shutdown = try await beginShutdown()
        #expect(try await client.failure(of: server.request()).code == .clientShutDown)
        await client.advance(by: .seconds(19))
        mayFinish.open()
        #expect(try await response.body.collect(upTo: 10).text == "rest")
        await shutdown.value
        try await server.waitUntilDisconnected()
    }

    @Test(arguments: [false, true]) func whatIsLeftIsCutOffAtTheEndOrOnCancelling(cancels: Bool) async throws {
        let server = try server()
        defer { mayFinish.open() }
        let response = try await client.open(server.request())
        async let error = client.failure(of: server.request())
        try await server.waitForRequests(2)
        let shutdown = try await beginShutdown()
        if cancels { shutdown.cancel() } else { client.clock.advance(by: .seconds(20)) }
        await shutdown.value
        #expect(try await error.code == .clientShutDown)
        #expect(try await failure { try await response.body.collect(upTo: 10) }.code == .clientShutDown)
    }

    @Test func aWebSocketIsWaitedFor() async throws {
        let server = try TestServer { peer in
            let socket = try WebSocketPeer(peer)
            try socket.echo()
        }
        let socket = try await client.openWebSocket(server.request())
        let shutdown = try await beginShutdown()
        try await socket.send("still here")
        #expect(try await socket.receive() == .text("still here"))
        try await socket.close()
        await shutdown.value
    }

    @Test func insideACallItDoesNotWaitForItself() async throws {
        let server = try server()
        let text = try await client.stream(server.request()) { _, body in
            await client.shutdown(gracePeriod: .seconds(20))
            mayFinish.open()
            return try await body.collect(upTo: 10).text
        }
        #expect(text == "rest")
        try await server.waitUntilDisconnected()
    }
}
