import DirectHTTP
import Testing

/// A stream that cannot be reset yet must not keep its connection, and so a place in the pool, for ever.
@Suite(.takesTurns) struct LingeringStreamTests {
    let client = DirectClient.testing { $0.connections.idleTimeout = .milliseconds(20) }

    /// Settings that come with a tunnel's opening are read before the first request is written.
    @Test func aCancelledRequestThatTheServerHadNoRoomForLetsItsConnectionClose() async throws {
        let (isConnected, isClosed) = (Latch(), Latch())
        let noStreams = Frame(kind: .settings, payload: [0, 3] + Frame.word(0))
        let server = try TestServer(.http2, tls: nil) { peer in
            _ = try peer.read(3)
            try peer.write([5, 0])
            _ = try peer.read(10)
            try peer.write([5, 0, 0, 1, 0, 0, 0, 0, 0, 0] + noStreams.bytes)
            peer.http2.maxStreams = 0
            try peer.readFrame()
            isConnected.open()
            try peer.awaitFrame(.goAway)
            isClosed.open()
        }
        let request = try server.request().with {
            $0.options.proxies = .all(try Proxy("socks5://127.0.0.1:\(server.port)"))
        }
        let sending = Task { try await client.failure(of: request) }
        try await isConnected.wait()
        sending.cancel()
        let error = try await sending.value
        #expect(error.code == .cancelled)
        #expect(!error.serverMayHaveSeenRequest)
        try await isClosed.wait()
        withExtendedLifetime(client) {}
    }
}
