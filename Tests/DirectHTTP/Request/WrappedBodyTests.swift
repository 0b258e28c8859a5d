import DirectHTTP
import Testing

@Suite(.takesTurns) struct WrappedBodyTests {
    let client = DirectClient.testing()
    let contents = noise(700_000)

    /// Puts each chunk in brackets, and a dot after the last.
    func bracketed(_ body: DirectRequest.Body, length: Int? = nil) -> DirectRequest.Body {
        body.wrapped(length: length) { original, writer in
            try await original.forEachChunk { try await writer.write("[".bytes + $0 + "]".bytes) }
            try await writer.write(".".bytes)
        }
    }

    @Test(arguments: [0..<0, 0..<700_000, 5..<600_000, 699_999..<700_000]) func aRangeOfAFileIsSentAndCanBeAgain(
        range: Range<Int>
    ) async throws {
        let scratch = try Scratch()
        let server = try TestServer.answering { $0.target == "/" ? .redirect(307, to: "/b") : Answer(body: $0.body) }
        let body = try DirectRequest.Body.file(scratch.write("file", contents), range: range)
        #expect(try await client.send(server.request(method: .put, body: body)).body.isSame(as: Array(contents[range])))
        #expect(server.requests.map { $0.headers["content-length"] } == ["\(range.count)", "\(range.count)"])
    }

    @Test func aRangeThatTheFileLacksIsAnError() throws {
        let scratch = try Scratch()
        let path = try scratch.write("file", "abc")
        for range in [-1..<2, 0..<4, 4..<4, Int.min..<Int.max] {
            expectError(.requestBodyFailed) { try DirectRequest.Body.file(path, range: range) }
        }
        expectError(.requestBodyFailed) { try DirectRequest.Body.file("/dev/null", range: 0..<1) }
    }

    @Test func aFileIsReadInPiecesAndStaysSendable() async throws {
        let scratch = try Scratch()
        let body = try DirectRequest.Body.file(scratch.write("file", contents))
        var pieces: [[UInt8]] = []
        try await body.forEachChunk { pieces.append($0) }
        #expect(pieces.count > 1)
        #expect(pieces.reduce([], +).isSame(as: contents))
        #expect(try await body.collect(upTo: .max).isSame(as: contents))
    }

    @Test(arguments: Wire.allCases) func anInterceptorWrapsEachAttemptsBodyAndKeepsItsTypeAndTrailers(wire: Wire)
        async throws
    {
        let server = try TestServer.answering(wire) { $0.target == "/" ? .redirect(307, to: "/b") : Answer() }
        let wrapping = Intercepting { request, next in
            try await next(request.with { $0.body = $0.body.map { bracketed($0) } })
        }
        let client = DirectClient.testing { $0.attemptInterceptors = [wrapping] }
        let body = try DirectRequest.Body.json(7).withTrailers { ["X-Sum": "1"] }
        try await client.send(server.request(method: .put, body: body)).validated()
        #expect(server.requests.map(\.body.text) == ["[7].", "[7]."])
        #expect(server.requests.map { $0.headers["content-type"] } == ["application/json", "application/json"])
        #expect(server.requests.map { $0.trailers["x-sum"] } == ["1", "1"])
    }

    @Test func aOneTimeBodyIsWrappedWithoutBeingReadAndEmptyChunksAreSkipped() async throws {
        let server = try TestServer.answering { Answer(body: $0.body) }
        let body = bracketed(.stream(chunks("a", "", "b")), length: 7)
        #expect(!body.isReplayable)
        #expect(try await client.send(server.request(method: .put, body: body)).text == "[a][b].")
    }

    @Test func aWrongLengthOrUnannouncedTrailersFailTheRequest() async throws {
        let server = try TestServer.answering()
        let unannounced = DirectRequest.Body.text("").wrapped(length: 0) { _, writer in
            try writer.setTrailers(["A": "b"])
        }
        for body in [bracketed(.text("a"), length: 3), bracketed(.text("a"), length: 5), unannounced] {
            #expect(try await failure { try await body.collect(upTo: 10) }.code == .requestBodyFailed)
        }
        #expect(
            try await client.failure(of: server.request(method: .put, body: bracketed(.text("a"), length: 5))).code
                == .requestBodyFailed)
    }
}
