import DirectHTTP
import Testing

extension AsyncStream<[UInt8]> {
    static func of(_ pieces: [String]) -> Self {
        AsyncStream { continuation in
            for piece in pieces { continuation.yield(piece.bytes) }
            continuation.finish()
        }
    }
}

@Suite(.takesTurns) struct UploadTests {
    let client = DirectClient.testing()

    /// Never ends, and counts what has been taken from it.
    func endlessBody(counting taken: Watched<Int> = Watched(0)) -> DirectRequest.Body {
        let piece = noise(64 << 10)
        return .stream(
            AsyncStream {
                taken.update {
                    $0 += piece.count
                    return piece
                }
            })
    }

    @Test(arguments: Wire.allCases, [0, 1, 3_000_000]) func everyKindOfBodyArrivesWhole(wire: Wire, size: Int)
        async throws
    {
        let (bytes, scratch) = (noise(size), try Scratch())
        let server = try TestServer.answering(wire)
        @Sendable func chunks() -> AsyncStream<[UInt8]> {
            AsyncStream { continuation in
                for piece in [[], Array(bytes.prefix(size / 3)), [], Array(bytes.dropFirst(size / 3))] {
                    continuation.yield(piece)
                }
                continuation.finish()
            }
        }
        let bodies: [DirectRequest.Body] = [
            .bytes(bytes), try .file(scratch.write("body", bytes)), .replayableStream(length: size, chunks),
            .stream(chunks()),
        ]
        for body in bodies { _ = try await client.send(server.request(method: .post, body: body)) }
        #expect(server.requests.map { $0.body == bytes } == [true, true, true, true])
        #expect(size == 0 || server.connectionCount == 1)
        #expect(server.requests.map { $0.headers["content-length"] } == ["\(size)", "\(size)", "\(size)", nil])
    }

    @Test(arguments: Wire.allCases, [["ab"], ["abc", "d"], ["abcd"]])
    func aBodyOfTheWrongLengthNeverLooksWholeToTheServer(wire: Wire, pieces: [String]) async throws {
        let server = try TestServer.answering(wire)
        let error = try await client.failure(
            of: server.request(method: .post, body: .stream(AsyncStream.of(pieces), length: 3)))
        await client.shutdown()
        try await server.waitUntilDisconnected()
        #expect(error.code == .requestBodyFailed)
        #expect(server.requests.isEmpty)
    }

    @Test(arguments: Wire.allCases) func aFailingOrUsedUpSequenceFailsTheRequest(wire: Wire) async throws {
        struct Broken: Error {}
        let server = try TestServer.answering(wire)
        let once = try server.request(method: .post, body: .stream(AsyncStream.of(["a"])))
        _ = try await client.send(once)
        #expect(try await client.failure(of: once).code == .requestBodyFailed)
        let broken = AsyncThrowingStream<[UInt8], any Error> { throw Broken() }
        #expect(
            try await DirectClient.testing().failure(of: server.request(method: .post, body: .stream(broken)))
                .underlyingError is Broken)
        #expect(server.requests.count == 1)
    }

    @Test func aFileThatCannotBeReadIsNamed() throws {
        let scratch = try Scratch()
        for path in [scratch["missing"], scratch.path] {
            #expect(
                #expect(throws: DirectError.self) { try DirectRequest.Body.file(path) }?.reason.contains(path) == true)
        }
    }

    @Test(arguments: Wire.allCases) func bothDirectionsStreamAtOnce(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let request = try peer.readHead()
            try peer.sendHead(to: request)
            while let piece = try peer.readBody(of: request) { try peer.sendPiece(piece, to: request) }
            try peer.finish(request)
            peer.waitForClose()
        }
        let (outgoing, writer) = AsyncStream<[UInt8]>.makeStream()
        try await client.stream(server.request(method: .post, body: .stream(outgoing))) { _, body in
            var incoming = body.makeAsyncIterator()
            for word in ["one", "two", "three"] {
                writer.yield(word.bytes)
                let echo = try await incoming.next()
                #expect(echo?.text == word)
            }
            writer.finish()
            #expect(try await incoming.next() == nil)
        }
    }

    /// Otherwise a request whose connection is lost just then is sent again, and two tasks contend for the sequence.
    @Test func aOneTimeBodyIsUsedUpBeforeItsTaskHasRun() throws {
        let body = DirectRequest.Body.stream(AsyncStream<[UInt8]> { $0.finish() })
        guard case .producer(let begin) = body.source else { throw GaveUp(what: "on a producer") }
        #expect(body.canBeSent)
        _ = begin()
        #expect(!body.canBeSent)
    }

    @Test(arguments: [true, false]) func anEarlyAnswerBeatsTheBrokenPipe(isSecure: Bool) async throws {
        let server = try TestServer(tls: isSecure ? ServerTLS() : nil) { peer in
            try peer.send(Answer(403, body: "no"), to: peer.readHead())
            peer.socket.reset()
        }
        for _ in 0..<5 {
            let response = try await client.send(server.request(method: .post, body: endlessBody()))
            #expect(response.status == 403)
            #expect(response.text == "no")
            #expect(!response.metrics.isConnectionReused)
        }
    }

    @Test(arguments: [true, false]) func anEarlyHTTP2AnswerStopsTheUploadAndKeepsTheConnection(serverResets: Bool)
        async throws
    {
        let server = try TestServer(.http2) { peer in
            let request = try peer.readHead()
            try peer.send(Answer(413, body: "big"), to: request)
            if serverResets { try peer.send(.reset(request.stream, code: 0)) } else { try peer.awaitFrame(.reset) }
            try peer.serve { _ in Answer() }
        }
        #expect(try await client.send(server.request(method: .post, body: endlessBody())).text == "big")
        #expect(try await client.send(server.request()).metrics.isConnectionReused)
    }

    @Test(arguments: Wire.allCases) func aServerThatDoesNotReadHoldsTheSourceBack(wire: Wire) async throws {
        let (taken, isOver) = (Watched(0), Latch())
        let server = try TestServer(wire) { peer in
            _ = try peer.readHead()
            try isOver.block()
        }
        var request = try server.request(method: .post, body: endlessBody(counting: taken))
        request.options.silenceTimeout = .milliseconds(300)
        #expect(try await client.failure(of: request).code == .timedOut)
        #expect(taken.value < 32 << 20)
        isOver.open()
    }

    enum Continuation: CaseIterable { case granted, refused, ignored }

    @Test(arguments: Wire.allCases, Continuation.allCases) func theBodyWaitsForContinue(
        wire: Wire, continuation: Continuation
    ) async throws {
        let (taken, takenBeforeAnswer) = (Latch(), Latch())
        let server = try TestServer(wire) { peer in
            let request = try peer.readHead()
            if taken.value { takenBeforeAnswer.open() }
            if continuation == .granted { try peer.sendHead(100, to: request) }
            try peer.send(
                continuation == .refused ? Answer(417) : Answer(body: peer.readWholeBody(of: request)), to: request)
            peer.waitForClose()
        }
        let body = DirectRequest.Body.replayableStream {
            taken.open()
            return AsyncStream.of(["data"])
        }
        var request = try server.request(method: .put, body: body)
        request.headerFields["Expect"] = "100-continue"
        request.options.continueTimeout = continuation == .ignored ? .milliseconds(20) : .seconds(3600)
        #expect(try await client.send(request).text == (continuation == .refused ? "" : "data"))
        #expect(taken.value == (continuation != .refused))
        #expect(continuation == .ignored || !takenBeforeAnswer.value)
    }
}
