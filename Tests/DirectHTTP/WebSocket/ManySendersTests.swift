import Testing

@testable import DirectHTTP

@Suite(.takesTurns) struct ManySendersTests {
    let client = DirectClient.testing()
    let started = Watched(0)

    /// Together they send far more than the queue and the kernel hold, so most of them have to wait.
    func startSenders(on socket: DirectWebSocket) async throws -> [Task<Bool, Never>] {
        let message = [UInt8](repeating: 7, count: 64 << 10)
        let senders = (0..<400).map { _ in
            Task { [started] in
                started.update { $0 += 1 }
                return (try? await socket.send(message)) != nil
            }
        }
        try await started.wait { $0 == senders.count }
        return senders
    }

    @Test(arguments: Wire.allCases) func cancelledSendersHoldNoOthersUp(wire: Wire) async throws {
        let (resume, heard) = (Latch(), Watched(0))
        let server = try TestServer(wire) { peer in
            let socket = try WebSocketPeer(peer)
            try resume.block()
            while try socket.readFrame().flags == 0x82 { heard.update { $0 += 1 } }
        }
        // This server answers no ping, so no time may pass.
        let client = DirectClient.onManualClock()
        let socket = try await client.openWebSocket(server.request())
        let senders = try await startSenders(on: socket)
        resume.open()
        var sent = 0
        for (index, sender) in senders.enumerated() {
            if index.isMultiple(of: 2) { sender.cancel() }
            let isSent = await sender.value
            #expect(isSent || sender.isCancelled)
            sent += isSent ? 1 : 0
        }
        try await heard.wait { [sent] in $0 == sent }
        withExtendedLifetime((client, socket)) {}
    }

    @Test func everyWaitingSenderLearnsOfTheEnd() async throws {
        let resume = Latch()
        let server = try TestServer { peer in
            _ = try WebSocketPeer(peer)
            try resume.block()
        }
        let senders = try await startSenders(on: client.openWebSocket(server.request()))
        await client.shutdown()
        var failures = 0
        for sender in senders where await !sender.value { failures += 1 }
        #expect(failures > senders.count / 2)
        resume.open()
    }
}
