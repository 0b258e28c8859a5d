import DirectHTTP
import Foundation
import Testing

/// Watches, WebSockets and large downloads, which hold a stream of a shared connection for long.
@Suite(.takesTurns) struct LongLivedStreamTests {
    /// The budget is the process's, so no other test may run beside this one.
    @Test func aResponseThatIsKeptHoldsNoWindowBudget() async {
        await #expect(processExitsWith: .success) {
            let server = try TestServer(.http2) { peer in
                // A late acknowledgement of the client's settings is a long round trip, over which windows grow.
                usleep(500_000)
                while case let request = try peer.readRequest() {
                    try peer.sendHead(to: request)
                    try? peer.sendData(noise(3 << 20), on: request.stream, endsStream: true)
                }
            }
            let client = DirectClient.testing()
            for readsToEnd in [true, false] {
                let response = try await client.open(server.request())
                var hasLeased = false
                for try await _ in response.body {
                    hasLeased = hasLeased || ReceiveWindow.leasedBytes > 0
                    if hasLeased, !readsToEnd { break }
                }
                response.close()
                // It passes through the loop, behind the close.
                _ = try await client.send(server.request())
                #expect(hasLeased)
                #expect(ReceiveWindow.leasedBytes == 0)
                withExtendedLifetime(response) {}
            }
        }
    }

    @Test(arguments: [true, false]) func aFrozenServerIsNoticedUnderAnyOpenStream(isWebSocket: Bool) async throws {
        let server = try TestServer(.http2) { peer in
            if isWebSocket { _ = try WebSocketPeer(peer) } else { try peer.sendHead(to: peer.readRequest()) }
            peer.waitForClose()
        }
        let client = DirectClient.testing {
            $0.connections.http2PingAfter = .milliseconds(500)
            $0.connections.http2PingTimeout = .seconds(1)
            $0.options.silenceTimeout = .unlimited
        }
        var options = DirectWebSocket.Options()
        options.pingInterval = .seconds(3600)
        let error = try await #require(throws: DirectError.self) {
            if isWebSocket {
                _ = try await client.openWebSocket(server.request(), options: options).receive()
            } else {
                _ = try await client.send(server.request())
            }
        }
        #expect(error.reason.contains("PING"))
    }

    @Test func handshakesBeyondTheServersLimitGoToAnotherConnection() async throws {
        let server = try TestServer(.http2) { peer in
            peer.http2.maxStreams = 20
            while true { _ = try WebSocketPeer(peer) }
        }
        let (client, sockets) = (DirectClient.testing(), Watched<[DirectWebSocket]>([]))
        try await inParallel(21) { _ in
            let socket = try await client.openWebSocket(server.request())
            sockets.update { $0.append(socket) }
        }
        #expect(server.connectionCount == 2)
    }

    @Test func aStuckWebSocketTimesOutBesideABusyOne() async throws {
        let server = try TestServer(.http2) { peer in
            _ = try WebSocketPeer(peer)
            let busy = try WebSocketPeer(peer)
            while true { _ = try busy.readFrame() }
        }
        let client = DirectClient.testing()
        var options = DirectWebSocket.Options()
        (options.pingInterval, options.answerTimeout) = (.milliseconds(300), .milliseconds(300))
        let stuck = try await client.openWebSocket(server.request(), options: options)
        let busy = try await client.openWebSocket(server.request())
        try await stuck.send(noise(100_000))
        let traffic = Task {
            let end = Date() + testTimeout / 2
            while Date() < end { try await busy.send(noise(1000)) }
            await client.shutdown()
        }
        defer { traffic.cancel() }
        let error = try await #require(throws: DirectError.self) { try await stuck.receive() }
        #expect(error.code == .timedOut)
        #expect(server.connectionCount == 1)
    }
}
