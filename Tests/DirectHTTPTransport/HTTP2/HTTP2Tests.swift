import DirectHTTP
import Testing

@Suite(.takesTurns) struct HTTP2Tests {
    let client = DirectClient.testing()

    func sendTogether(_ count: Int, to server: TestServer, with client: DirectClient) async throws {
        try await withThrowingTaskGroup { group in
            for index in 0..<count {
                group.addTask {
                    let response = try await client.send(server.request(method: .post, body: .text("\(index)")))
                    #expect(response.text == "\(index)")
                }
            }
            try await group.waitForAll()
        }
    }

    @Test func manyRequestsShareOneConnectionAndAreAnsweredInAnyOrder() async throws {
        let server = try TestServer(.http2) { peer in
            for request in try (0..<50).map({ _ in try peer.readRequest() }).reversed() {
                try peer.send(Answer(body: request.body), to: request)
            }
            peer.waitForClose()
        }
        try await sendTogether(50, to: server, with: client)
        #expect(server.connectionCount == 1)
    }

    @Test func fullConnectionsAreJoinedByMore() async throws {
        let server = try TestServer(.http2) { peer in
            peer.http2.maxStreams = 2
            while true { try peer.sendHead(to: peer.readRequest()) }
        }
        func holdOpen(_ count: Int) async throws {
            if count > 0 { try await client.stream(server.request()) { _, _ in try await holdOpen(count - 1) } }
        }
        try await holdOpen(5)
        #expect(server.requests.map(\.connection) == [0, 0, 1, 1, 2])
    }

    @Test func aGracefulGoAwayFinishesTheLowerStreamsAndResubmitsTheRest() async throws {
        let processed = Watched<[String]>([])
        let server = try TestServer(.http2) { peer in
            var requests = try (0..<(peer.number == 0 ? 10 : 5)).map { _ in try peer.readRequest() }
            if peer.number == 0 {
                requests.removeLast(5)
                try peer.send(.goAway(lastStream: requests[4].stream))
            }
            processed.update { $0 += requests.map(\.body.text) }
            for request in requests { try peer.send(Answer(body: request.body), to: request) }
            peer.waitForClose()
        }
        try await sendTogether(10, to: server, with: client)
        #expect(processed.value.sorted() == (0..<10).map(String.init))
    }

    @Test func routineGoAwaysDoNotUseUpTheBudget() async throws {
        let server = try TestServer(.http2) { peer in
            var last = 0
            for _ in 0..<20 {
                let request = try peer.readRequest()
                try peer.send(Answer(body: request.body), to: request)
                last = request.stream
            }
            try peer.send(.goAway(lastStream: last))
            peer.waitForClose()
        }
        try await sendTogether(200, to: server, with: DirectClient.testing { $0.connections.maxPerOrigin = 1 })
        #expect(server.requests.count == 200)
        #expect(server.connectionCount == 10)
    }

    @Test func aRefusedStreamIsResubmittedWithinABudget() async throws {
        let server = try TestServer(.http2) { peer in
            while true {
                let request = try peer.readRequest()
                guard request.target == "/never" || request.stream == 1 else {
                    try peer.send(Answer(), to: request)
                    continue
                }
                try peer.send(.reset(request.stream, code: 7))
            }
        }
        #expect(try await client.send(server.request(method: .post)).metrics.resendCount == 1)
        let error = try await client.failure(of: server.request("/never", method: .post))
        #expect(error.code == .http2StreamFailed)
        #expect(!error.serverMayHaveSeenRequest)
        #expect(server.requests.count < 12)
    }

    @Test(arguments: [true, false]) func aConnectionThatDiedSilentlyIsFoundByAPingAndReplaced(afterATimeout: Bool)
        async throws
    {
        let sawPing = Latch()
        let server = try TestServer(.http2) { peer in
            guard peer.number == 0 else { return try peer.serve { _ in Answer(body: "new") } }
            try peer.send(Answer(), to: peer.readRequest())
            peer.http2.answersPings = false
            try peer.awaitFrame(.ping)
            sawPing.open()
            peer.waitForClose()
        }
        let client = DirectClient.testing {
            $0.connections.http2PingTimeout = .seconds(1)
            if !afterATimeout { $0.connections.http2PingAfter = .zero }
        }
        _ = try await client.send(server.request())
        if afterATimeout {
            #expect(
                try await client.failure(of: server.request().with { $0.options.silenceTimeout = .milliseconds(50) })
                    .code == .timedOut)
        }
        #expect(try await client.send(server.request()).text == "new")
        try await sawPing.wait()
        try await server.listener.open.wait { $0[0] == nil }
    }

    @Test func aConnectionThatAnswersThePingIsKept() async throws {
        let server = try TestServer(.http2) { peer in
            try peer.readRequest()
            try peer.serve { _ in Answer(body: "\(peer.http2.frames.count { $0.kind == .ping })") }
        }
        let client = DirectClient.testing { $0.connections.maxPerOrigin = 1 }
        #expect(
            try await client.failure(of: server.request().with { $0.options.silenceTimeout = .milliseconds(50) }).code
                == .timedOut)
        for _ in 0..<3 { #expect(try await client.send(server.request()).text == "1") }
    }

    @Test func cancelledDownloadsGiveTheirWindowBack() async throws {
        let (body, largestWindow) = (noise(500_000), Watched(0))
        let server = try TestServer(.http2) { peer in
            while true {
                let request = try peer.readRequest()
                largestWindow.update { $0 = max($0, peer.http2.connectionWindow) }
                do { try peer.send(Answer(body: body), to: request) } catch is Peer.StreamWasReset {}
            }
        }
        let client = DirectClient.testing {
            ($0.connections.http2ConnectionWindow, $0.connections.http2StreamWindow) = (256 << 10, 128 << 10)
        }
        for _ in 0..<100 { _ = try await client.stream(server.request()) { try await $1.first { _ in true } } }
        #expect(try await client.send(server.request()).body.isSame(as: body))
        #expect(server.connectionCount == 1)
        #expect(largestWindow.value <= 256 << 10)
    }

    /// Newer versions of nghttp2 count such frames as misbehaviour, and by default bear a thousand.
    @Test func whatWasOnItsWayToACancelledStreamDoesNotEndTheConnection() async throws {
        let server = try TestServer(.http2) { peer in
            let cancelled = try peer.readRequest()
            try peer.sendHead(to: cancelled)
            try peer.awaitFrame(.reset)
            try peer.write(repeated(Frame(kind: .data, stream: cancelled.stream, payload: [1]).bytes, 3000))
            try peer.serve { _ in Answer(body: "next") }
        }
        try await client.stream(server.request()) { _, _ in }
        #expect(try await client.send(server.request(method: .post)).text == "next")
        #expect(server.connectionCount == 1)
    }

    @Test func anUnreadBodyDoesNotStallItsNeighbours() async throws {
        let server = try TestServer(.http2) { peer in
            let endless = try peer.readRequest()
            try peer.sendHead(to: endless)
            try peer.sendPiece(noise(peer.http2.initialWindow), to: endless)
            try peer.serve { _ in Answer(body: "small") }
        }
        let client = DirectClient.testing {
            ($0.connections.http2ConnectionWindow, $0.connections.http2StreamWindow) = (128 << 10, 128 << 10)
        }
        #expect(
            try await client.stream(server.request()) { _, _ in try await client.send(server.request()).text }
                == "small")
    }

    /// What makes a long round trip slow is having to wait for credit, so the server here never reads any.
    @Test func afterOneLargeBodyMegabytesFlowWithoutWaitingForCredit() async throws {
        let server = try TestServer(.http2) { peer in
            try peer.send(Answer(body: noise(1 << 20)), to: peer.readRequest())
            let request = try peer.readRequest()
            guard try peer.hasWindow(2 << 20, on: request.stream) else { return }
            try peer.send(Answer(body: noise(4 << 20)), to: request)
            peer.waitForClose()
        }
        #expect(try await client.send(server.request()).body.count == 1 << 20)
        #expect(try await client.send(server.request()).body.count == 4 << 20)
    }

    enum Cut: CaseIterable { case resetWithoutError, goAwayAndClose, close, shortOfItsLength }

    @Test(arguments: Cut.allCases) func successNeedsTheEndOfTheStream(cut: Cut) async throws {
        let server = try TestServer(.http2) { peer in
            let request = try peer.readRequest()
            try peer.sendHeaders(
                status: 200, cut == .shortOfItsLength ? ["Content-Length": "9"] : [:], on: request.stream)
            try peer.sendData("part".bytes, on: request.stream, endsStream: cut == .shortOfItsLength)
            if cut == .resetWithoutError { try peer.send(.reset(request.stream, code: 0)) }
            if cut == .goAwayAndClose { try peer.send(.goAway(lastStream: request.stream)) }
            peer.sendCloseNotify()
            peer.waitForClose()
        }
        let error = try await client.failure(of: server.request())
        #expect([.truncatedResponse, .http2StreamFailed, .http2ConnectionFailed].contains(error.code))
        #expect(server.requests.count == 1)
    }

    @Test(arguments: ["000", "042", "099", "101", "20", "0200", "+20", "2e2", ""], [true, false])
    func aStatusThatIsNeitherInterimNorFinalIsRefused(status: String, endsStream: Bool) async throws {
        let server = try TestServer(.http2) { peer in
            let stream = try peer.readRequest().stream
            try peer.sendHeaders([(":status".bytes, status.bytes)], on: stream, endsStream: endsStream)
            if !endsStream { try peer.sendData("body".bytes, on: stream, endsStream: true) }
            peer.waitForClose()
        }
        #expect(try await client.failure(of: server.request()).code == .http2StreamFailed)
    }

    @Test(arguments: [true, false]) func aStreamCannotEndOnAnInterimResponse(endsWithData: Bool) async throws {
        let server = try TestServer(.http2) { peer in
            let stream = try peer.readRequest().stream
            try peer.sendHeaders(status: 103, on: stream, endsStream: !endsWithData)
            if endsWithData { try peer.send(Frame(kind: .data, flags: 1, stream: stream)) }
            peer.waitForClose()
        }
        let error = try await client.failure(of: server.request())
        #expect([.http2StreamFailed, .http2ConnectionFailed].contains(error.code))
    }

    @Test(arguments: [true, false]) func aProtocolErrorIsToldToTheServerBeforeClosing(breaksConnection: Bool)
        async throws
    {
        let code = Watched<Int?>(nil)
        let server = try TestServer(.http2) { peer in
            let stream = try peer.readRequest().stream
            if breaksConnection {
                try peer.send(Frame(kind: .data, stream: 0, payload: [1]))
            } else {
                try peer.sendHeaders(
                    [(":status".bytes, "200".bytes), ("content-length".bytes, "1\n2".bytes)], on: stream)
            }
            let frame = try peer.awaitFrame(breaksConnection ? .goAway : .reset)
            code.update { $0 = frame.word(at: breaksConnection ? 4 : 0) }
        }
        #expect(
            try await client.failure(of: server.request()).code
                == (breaksConnection ? .http2ConnectionFailed : .http2StreamFailed))
        try await code.wait { $0 != nil }
        #expect(code.value == 1)
    }

    @Test func emptyFramesAreNotProgress() async throws {
        let server = try TestServer(.http2) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            while true {
                try peer.send(Frame(kind: .data, stream: request.stream), Frame(kind: .ping, payload: noise(8)))
                while try peer.readFrame().kind != .ping {}
            }
        }
        let error = try await client.failure(
            of: server.request().with { $0.options.silenceTimeout = .milliseconds(200) })
        #expect(error.code == .timedOut || error.code == .http2ConnectionFailed)
    }

    @Test func anUploadThatTheWindowHoldsUpIsTheServersSilence() async throws {
        let (outgoing, writer) = AsyncStream<[UInt8]>.makeStream()
        let server = try TestServer(.http2) { peer in
            _ = try peer.readHead()
            try peer.send(
                Frame(kind: .settings, payload: [0, 4] + Frame.word(0)), Frame(kind: .ping, payload: noise(8)))
            try peer.awaitFrame(.ping)
            writer.yield([1])
            peer.waitForClose()
        }
        let request = try server.request(method: .post, body: .stream(outgoing)).with {
            $0.options.silenceTimeout = .milliseconds(100)
        }
        #expect(try await client.failure(of: request).code == .timedOut)
    }
}
