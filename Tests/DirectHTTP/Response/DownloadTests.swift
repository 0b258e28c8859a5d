import DirectHTTP
import Testing

@Suite(.takesTurns) struct DownloadTests {
    let client = DirectClient.testing()

    func manyTimes(_ member: [UInt8]) -> [UInt8] { (0..<2000).flatMap { _ in member }.gzipped }

    @Test(arguments: Wire.allCases, ["identity", "gzip"]) func aLargeBodyArrivesWholeCollectedOrStreamed(
        wire: Wire, coding: String
    ) async throws {
        // On a slow machine, the connection would otherwise idle out between two requests.
        let (client, body) = (DirectClient.onManualClock(), noise(9_000_000))
        let answer = Answer(headers: ["Content-Encoding": coding], body: coding == "gzip" ? body.gzipped : body)
        let server = try TestServer.answering(wire) { _ in answer }
        #expect(try await client.send(server.request()).body.isSame(as: body))
        let streamed = try await client.stream(server.request()) { _, body in
            var chunks = body.makeAsyncIterator()
            return try await (chunks.next() ?? []) + body.collect(upTo: .max)
        }
        #expect(streamed.isSame(as: body))
        let joined = try await client.stream(server.request()) { try await $1.reduce(into: [UInt8]()) { $0 += $1 } }
        #expect(joined.isSame(as: body))
        #expect(server.connectionCount == 1)
    }

    /// The server writes until it is blocked, which only backpressure does. Then the reader goes on to the end.
    @Test(arguments: Wire.allCases) func anIdleReaderHoldsTheServerBackAndCanResume(wire: Wire) async throws {
        let (member, sentBeforeBlocking) = ((noise(60_000) + [UInt8](repeating: 0, count: 200_000)).gzipped, Watched(0))
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(200, ["Content-Encoding": "gzip"], to: request)
            var sent = 0
            while sent < 2000,
                wire == .http2 ? try peer.hasWindow(member.count, on: request.stream) : peer.socket.becomesWritable()
            {
                try peer.sendPiece(member, to: request)
                sent += 1
            }
            sentBeforeBlocking.update { $0 = sent }
            for _ in 0..<80 { try peer.sendPiece(member, to: request) }
            try peer.finish(request)
            peer.waitForClose()
        }
        let total = try await client.stream(server.request()) { _, body in
            try await sentBeforeBlocking.wait { $0 > 0 }
            #expect(body.metrics.bodyBytesReceived <= 4 << 20)
            #expect(body.metrics.bodyBytesDecoded == 0)
            return try await body.reduce(0) { $0 + $1.count }
        }
        #expect(sentBeforeBlocking.value < 2000)
        #expect(total == (sentBeforeBlocking.value + 80) * 260_000)
    }

    @Test(arguments: Wire.allCases) func waitingOnTheReaderIsNotSilence(wire: Wire) async throws {
        let body = noise(12_000_000)
        let (server, mute) = (
            try TestServer.answering(wire) { _ in Answer(body: body) }, try TestServer { $0.waitForClose() }
        )
        let count = try await client.stream(server.request().with { $0.options.silenceTimeout = .seconds(2) }) {
            _, body in
            // A longer silence on the same loop shows that the shorter one has passed.
            _ = try await client.failure(of: mute.request().with { $0.options.silenceTimeout = .seconds(3) })
            return try await body.collect(upTo: .max).count
        }
        #expect(count == body.count)
    }

    @Test(arguments: Wire.allCases) func aBodyCannotBeReadOutsideItsScope(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        let escaped = try await client.stream(server.request()) { _, body in body }
        #expect(
            await #expect(throws: DirectError.self) { try await escaped.collect(upTo: 10) }?.code == .bodyUnavailable)
    }

    @Test(arguments: Wire.allCases, [("GET", 200), ("GET", 204), ("GET", 304), ("HEAD", 200)])
    func aCodingWithoutBytesIsAnEmptyBody(wire: Wire, exchange: (method: String, status: Int)) async throws {
        let server = try TestServer.answering(wire) {
            Answer(exchange.status, ["Content-Encoding": "gzip"], body: $0.method == "HEAD" ? "unsent" : "")
        }
        let request = try server.request(method: RequestMethod(rawValue: exchange.method)).with {
            $0.options.maxBodyBytes = 0
        }
        #expect(try await client.send(request).body.isEmpty)
        #expect(try await client.send(request).metrics.isConnectionReused)
    }

    @Test(arguments: Wire.allCases) func framingEndsTheMessageAndNotTheDecoder(wire: Wire) async throws {
        let hasAllText = Latch()
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(200, ["Content-Encoding": "gzip"], to: request)
            try peer.sendPiece("text".bytes.gzipped, to: request)
            try hasAllText.block()
            try peer.finish(request)
            try peer.serve { _ in Answer() }
        }
        try await client.stream(server.request()) { _, body in
            for try await chunk in body where chunk.text == "text" { hasAllText.open() }
        }
        _ = try await client.send(server.request())
        #expect(server.connectionCount == 1)
    }

    @Test(arguments: Wire.allCases) func theLimitCountsDecodedBytesAndNoRatio(wire: Wire) async throws {
        let body = [UInt8](repeating: 0x20, count: 5_000_000)
        let answer = Answer(headers: ["Content-Encoding": "gzip, gzip"], body: body.gzipped.gzipped)
        let server = try TestServer.answering(wire) { _ in answer }
        #expect(
            try await client.send(server.request().with { $0.options.maxBodyBytes = body.count }).body.isSame(as: body))
        let error = try await client.failure(of: server.request().with { $0.options.maxBodyBytes = body.count - 1 })
        #expect(error.code == .bodyTooLarge)
        #expect(error.description.contains("maxBodyBytes"))
        #expect(try await client.send(server.request().with { $0.options.decodesContent = false }).body == answer.body)
        #expect(!server.requests[2].headers.contains("accept-encoding"))
    }

    @Test(arguments: Wire.allCases, ["identity", "gzip"]) func anEndlessBodyEndsAtTheLimitEvenIfItDecodesToNothing(
        wire: Wire, coding: String
    ) async throws {
        // Each empty member has a long file name, since ThreadSanitizer takes milliseconds to start one.
        var member = [UInt8]().gzipped
        member[3] = 8
        member.insert(contentsOf: String(repeating: "n", count: 1000).bytes + [0], at: 10)
        let piece = Array(repeatElement(member, count: 10).joined())
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(200, ["Content-Encoding": coding], to: request)
            while true { try peer.sendPiece(piece, to: request) }
        }
        #expect(
            try await client.failure(of: server.request().with { $0.options.maxBodyBytes = 100_000 }).code
                == .bodyTooLarge)
    }

    @Test(arguments: Wire.allCases, ["gzip", "compress"]) func aCutOrUnknownCodingIsAnError(
        wire: Wire, coding: String
    ) async throws {
        let server = try TestServer.answering(wire) { _ in
            Answer(headers: ["Content-Encoding": coding], body: "text".bytes.gzipped.dropLast(4))
        }
        let error = try await client.failure(of: server.request())
        #expect(error.code == .decodingFailed)
        #expect(error.phase == .body)
        #expect(error.reason.contains(coding))
    }

    @Test func aStreamThatDecodesToNothingForEverIsAnErrorThatStays() async throws {
        let bomb = manyTimes(manyTimes(manyTimes(manyTimes([UInt8]().gzipped))))
        let server = try TestServer.answering {
            Answer(
                headers: ["Content-Encoding": $0.target == "/" ? "gzip,gzip,gzip,gzip,gzip" : "compress"], body: bomb)
        }
        for path in ["/", "/unknown"] {
            try await client.stream(server.request(path)) { _, body in
                var chunks = body.makeAsyncIterator()
                for _ in 0..<2 {
                    let error = await #expect(throws: DirectError.self) { try await chunks.next() }
                    #expect(error?.code == .decodingFailed)
                }
            }
        }
    }

    @Test func theTotalTimeoutEndsTheDecodingOfABodyThatHasAllArrived() async throws {
        let bomb = manyTimes(manyTimes(manyTimes([UInt8](repeating: 0, count: 100_000).gzipped)))
        let server = try TestServer.answering { _ in
            Answer(headers: ["Content-Encoding": "gzip,gzip,gzip,gzip"], body: bomb)
        }
        let request = try server.request().with { $0.options.totalTimeout = .milliseconds(500) }
        let error = await #expect(throws: DirectError.self) {
            try await client.stream(request) { try await $1.reduce(0) { $0 + $1.count } }
        }
        #expect(error?.code == .timedOut)
    }
}
