import Testing

@testable import DirectHTTP
@testable import DirectHTTPTransport

@Suite(.takesTurns) struct WebSocketTests {
    let client = DirectClient.testing()
    let heard = Watched<[[UInt8]]>([])

    func open(_ server: TestServer, _ change: (inout DirectWebSocket.Options) -> Void = { _ in }) async throws
        -> DirectWebSocket
    {
        var options = DirectWebSocket.Options()
        change(&options)
        return try await client.openWebSocket(server.request(), options: options)
    }

    /// Keeps the flags and the payload of each frame that the client sends after `script`.
    func start(
        _ wire: Wire, headers: HeaderFields = [:],
        _ script: @escaping @Sendable (WebSocketPeer) throws -> Void = { _ in }
    ) throws -> TestServer {
        try TestServer(wire) { [heard] peer in
            let socket = try WebSocketPeer(peer, headers: headers)
            try script(socket)
            while case let frame = try socket.readFrame() { heard.update { $0.append([frame.flags] + frame.payload) } }
        }
    }

    @Test(arguments: Wire.allCases) func aCallerOnTheLoopCanSendAtOnce(wire: Wire) async throws {
        let server = try start(wire)
        try await withTaskExecutorPreference(client.taskExecutors[0]) {
            let socket = try await open(server) { $0.pingInterval = .seconds(3600) }
            try await socket.send("a")
            try await heard.wait { $0 == [[0x81, 97]] }
            withExtendedLifetime(socket) {}
        }
    }

    @Test(arguments: Wire.allCases) func messagesGoBothWaysAndTheCloseIsClean(wire: Wire) async throws {
        let server = try TestServer(wire) { [heard] peer in
            let closing = try WebSocketPeer(peer, early: WebSocketPeer.frame(0x81, "early".bytes)).echo()
            heard.update { $0.append(closing) }
            if wire == .http2 { peer.waitForClose() }
        }
        let socket = try await open(server) { $0.fragmentBytes = 70_000 }
        let messages: [DirectWebSocket.Message] = [.text("é"), .text(""), .binary(noise(126)), .binary(noise(300_000))]
        #expect(try await socket.receive() == .text("early"))
        for message in messages {
            try await socket.send(message)
            #expect(try await socket.receive() == message)
        }
        try await socket.close(code: 4000, reason: "done")
        #expect(try await socket.receive() == nil)
        #expect(socket.closeCode == 4000)
        #expect(socket.closeReason == "done")
        #expect(socket.head.version == wire.version)
        #expect(try await failure { try await socket.send("late") }.code == .webSocketClosed)
    }

    @Test(arguments: Wire.allCases) func pingsAreAnsweredWhileNobodyReceives(wire: Wire) async throws {
        let server = try start(wire) {
            try $0.write(
                WebSocketPeer.frame(0x01, [0xC3]) + WebSocketPeer.frame(0x89, [7]) + WebSocketPeer.frame(0x80, [0xA9]))
        }
        let socket = try await open(server)
        try await heard.wait { $0 == [[0x8A, 7]] }
        #expect(try await socket.receive() == .text("é"))
    }

    @Test(arguments: Wire.allCases) func aPingFindsADeadPeer(wire: Wire) async throws {
        let server = try start(wire)
        defer { withExtendedLifetime(server) {} }
        let socket = try await open(server) {
            ($0.pingInterval, $0.answerTimeout) = (.milliseconds(1), .milliseconds(50))
        }
        #expect(try await failure { try await socket.receive() }.reason.contains("did not answer a ping"))
    }

    @Test(
        arguments: Wire.allCases,
        [
            ([0x81, 1, 0xFF] as [UInt8], 1007), ([0x83, 0], 1002), ([0x82, 0x80], 1002), ([0xC1, 0], 1002),
            ([0x82, 101], 1009),
        ])
    func aFaultClosesWithItsCodeAfterEarlierMessages(wire: Wire, fault: (bytes: [UInt8], code: Int)) async throws {
        let server = try start(wire) { try $0.write(WebSocketPeer.frame(0x82) + fault.bytes) }
        let socket = try await open(server) { $0.maxMessageBytes = 100 }
        #expect(try await socket.receive() == .binary([]))
        #expect(
            try await failure { try await socket.receive() }.code
                == (fault.code == 1009 ? .bodyTooLarge : .webSocketFailed))
        try await heard.wait { $0 == [[0x88] + Frame.word(fault.code).suffix(2)] }
    }

    /// The caller polls, so that it closes at the very moment when the fault can be seen.
    @Test(arguments: Wire.allCases) func closingAfterAFaultKeepsTheFaultsCode(wire: Wire) async throws {
        let server = try start(wire) { try $0.write([0x81, 1, 0xFF]) }
        let normal = MessageWriter.controlFrame(.close, [3, 232])
        for round in 1...10 {
            let socket = try await open(server)
            while (try? socket.link.mailbox.take()) != nil {}
            _ = try? socket.link.mailbox.post(normal, closes: true)
            try await heard.wait { $0.count == round }
        }
        #expect(heard.value == Array(repeating: [0x88] + Frame.word(1007).suffix(2), count: 10))
    }

    @Test(arguments: Wire.allCases) func theLimitHoldsAfterInflating(wire: Wire) async throws {
        let bomb = Array([UInt8](repeating: 0, count: 2_000_000).gzipped.dropFirst(10).dropLast(8))
        let server = try start(wire, headers: ["Sec-WebSocket-Extensions": "permessage-deflate"]) {
            try $0.send(0xC2, bomb)
        }
        let socket = try await open(server) { $0.maxMessageBytes = 1 << 20 }
        #expect(try await failure { try await socket.receive() }.reason == "a message is larger than 1 MiB")
        try await heard.wait { $0 == [[0x88, 3, 241]] }
    }

    @Test(arguments: Wire.allCases) func aLostConnectionIsNoCleanClose(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let socket = try WebSocketPeer(peer)
            _ = try socket.readFrame()
            try socket.send(0x82, [1])
            peer.socket.shutDown(1)
            peer.waitForClose()
        }
        let socket = try await open(server)
        try await socket.send("go")
        #expect(try await socket.receive() == .binary([1]))
        #expect(try await failure { try await socket.receive() }.code == .truncatedResponse)
    }

    @Test(arguments: Wire.allCases) func anIdleReaderHoldsTheServerBack(wire: Wire) async throws {
        let sent = Watched(0)
        let frame = WebSocketPeer.frame(0x82, noise(60_000))
        let server = try start(wire) { socket in
            var count = 0
            while count < 2000,
                wire == .http2
                    ? try socket.peer.hasWindow(frame.count, on: socket.request.stream)
                    : socket.peer.socket.becomesWritable()
            {
                try socket.write(frame)
                count += 1
            }
            sent.update { $0 = count }
            try socket.send(0x88)
        }
        let socket = try await open(server)
        try await sent.wait { $0 > 0 }
        #expect(sent.value < 2000)
        #expect(try await socket.reduce(0) { count, _ in count + 1 } == sent.value)
        #expect(socket.closeCode == .unspecified)
    }

    @Test(arguments: Wire.allCases) func aCancelledSendLeavesNoHalfFrame(wire: Wire) async throws {
        let resume = Latch()
        let server = try start(wire) { _ in try resume.block() }
        let socket = try await open(server)
        let sent = Watched(0)
        let sender = Task {
            while sent.value < 2000 {
                try await socket.send(noise(50_000))
                sent.update { $0 += 1 }
            }
        }
        // The kernel and the queue are full once no more is taken.
        var last = -1
        try await poll { exchange(&last, with: sent.value) == last && last > 5 }
        sender.cancel()
        #expect(try await failure { try await sender.value }.code == .cancelled)
        resume.open()
        try await socket.send("end")
        try await heard.wait { $0.last == [0x81] + "end".bytes }
        #expect(heard.value.dropLast().map(\.count) == Array(repeating: 50_001, count: sent.value))
    }

    @Test func aCancelledReceiveLosesNothing() async throws {
        let server = try TestServer { try WebSocketPeer($0).echo() }
        let socket = try await open(server)
        let receiver = Task { try await socket.receive() }
        receiver.cancel()
        #expect(try await failure { try await receiver.value }.code == .cancelled)
        try await socket.send("kept")
        #expect(try await socket.receive() == .text("kept"))
    }

    @Test(arguments: Wire.allCases) func closingDoesNotWaitForAReader(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let socket = try WebSocketPeer(peer)
            for _ in 0..<30 { try socket.send(0x82, noise(60_000)) }
            try socket.echo()
            if wire == .http2 { peer.waitForClose() }
        }
        let socket = try await open(server)
        try await socket.close()
        #expect(try await failure { for try await _ in socket {} }.code == .webSocketClosed)
    }

    @Test(arguments: Wire.allCases) func aSocketOutlivesItsClientAndSaysGoodbyeWhenDropped(wire: Wire) async throws {
        let server = try start(wire)
        try await DirectClient.testing().openWebSocket(server.request()).send("x")
        try await heard.wait { $0 == [[0x81, 0x78], [0x88, 3, 233]] }
    }

    @Test(arguments: Wire.allCases) func shuttingDownFailsASocket(wire: Wire) async throws {
        let server = try start(wire)
        let socket = try await open(server)
        await client.shutdown()
        #expect(try await failure { try await socket.receive() }.code == .clientShutDown)
    }

    @Test(arguments: Wire.allCases) func socketsDoNotUseUpThePool(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            peer.http2.maxStreams = 1
            try WebSocketPeer(peer).echo()
        }
        let client = DirectClient.testing { $0.connections.maxPerOrigin = 1 }
        var sockets: [DirectWebSocket] = []
        for _ in 0..<3 { sockets.append(try await client.openWebSocket(server.request())) }
        for socket in sockets { try await socket.close() }
        #expect(server.connectionCount == 3)
    }

    @Test(arguments: Wire.allCases) func sendingFailsWhenTheConnectionEndsBehindUnreadMessages(wire: Wire) async throws
    {
        let server = try start(wire) { socket in
            for _ in 0..<5 { try socket.send(0x82, noise(60_000)) }
        }
        let socket = try await open(server)
        try await poll { socket.link.mailbox.isFull }
        await client.shutdown()
        #expect(try await failure { try await socket.send("lost") }.code == .clientShutDown)
        #expect(try await socket.receive() == .binary(noise(60_000)))
    }

    @Test func aDumpShowsNothingOfASocketOrItsClient() async throws {
        let socket = try await open(start(.http1))
        #expect(Mirror(reflecting: socket).children.isEmpty)
        #expect(Mirror(reflecting: client).children.isEmpty)
    }
}
