import DirectHTTP
import Testing

@Suite(.takesTurns) struct OpenResponseTests {
    let log = EventLog()
    let resume = Latch()
    let freed = Latch()

    func makeClient() -> DirectClient { DirectClient.testing { $0.options.observer = log.add } }

    /// Sends an event, and another on `resume`. At `/held` it waits instead for the client to free the stream.
    func start(_ wire: Wire, status: Int = 200) throws -> TestServer {
        try TestServer(wire) { [resume, freed] peer in
            let request = try peer.readRequest()
            try peer.sendHead(status, to: request)
            try peer.sendPiece("data: one\n\n".bytes, to: request)
            if request.target == "/held" {
                if wire == .http2 { try peer.awaitFrame(.reset) } else { peer.waitForClose() }
                return freed.open()
            }
            try resume.block()
            try peer.sendPiece("data: two\n\n".bytes, to: request)
            guard request.target != "/cut" else { return }
            try peer.finish(request, trailers: ["X-End": "yes"])
            peer.waitForClose()
        }
    }

    @Test(arguments: Wire.allCases) func aBodyOutlivesItsResponseAndItsClient(wire: Wire) async throws {
        let server = try start(wire)
        let body = try await makeClient().open(server.request()).body
        var seen: [String] = []
        for try await event in body.serverSentEvents {
            #expect(!seen.isEmpty || log[.callFinished].isEmpty)
            seen.append(event.data)
            resume.open()
        }
        #expect(seen == ["one", "two"])
        #expect(body.trailers["x-end"] == "yes")
        #expect(log[.callFinished].map(\.metrics?.bodyBytesReceived) == [22])
    }

    @Test(arguments: Wire.allCases, ["drop", "close", "cancel", "limit"])
    func theStreamIsFreed(wire: Wire, how: String) async throws {
        let (server, client) = (try start(wire), makeClient())
        var response = Optional(try await client.open(server.request("/held")))
        switch how {
        case "drop":
            response = nil
        case "close":
            response?.close()
            #expect(try await failure { try await response?.body.collect(upTo: 99) }.code == .bodyUnavailable)
        case "cancel":
            let reader = Task { [response] in try await response?.body.collect(upTo: 99) }
            reader.cancel()
            #expect(try await failure { try await reader.value }.code == .cancelled)
        default:
            let error = try await failure { try await response?.body.lines(upTo: 3).first { _ in true } }
            #expect(error.code == .bodyTooLarge)
        }
        try await freed.wait()
        #expect(log[.callFinished].count + log[.callFailed].count == 1)
        withExtendedLifetime((response, client)) {}
    }

    @Test(arguments: Wire.allCases) func aCutBodyGivesItsLinesAndThenAnError(wire: Wire) async throws {
        let (server, client) = (try start(wire), makeClient())
        let response = try await client.open(server.request("/cut"))
        resume.open()
        var lines: [String] = []
        let error = try await failure { for try await line in response.body.lines { lines.append(line) } }
        #expect(error.phase == .body)
        #expect(lines.prefix(2) == ["data: one", ""])
        #expect(log[.callFailed].count == 1)
    }

    @Test(arguments: Wire.allCases) func aShutdownDoesNotWaitAndFailsTheRest(wire: Wire) async throws {
        let (server, client) = (try start(wire), makeClient())
        let response = try await client.open(server.request("/held"))
        await client.shutdown()
        #expect(try await failure { try await response.body.collect(upTo: 99) }.code == .clientShutDown)
    }

    @Test func oneRequestCanSwitchTheClientsTimeoutsOff() async throws {
        let server = try TestServer.answering()
        let client = DirectClient.testing { ($0.options.totalTimeout, $0.options.attemptTimeout) = (.zero, .zero) }
        var request = try server.request()
        #expect(try await client.failure(of: request).code == .timedOut)
        for timeout in [
            \RequestOptions.totalTimeout, \.attemptTimeout, \.silenceTimeout, \.connectTimeout, \.queueTimeout,
        ] {
            request.options[keyPath: timeout] = .unlimited
        }
        #expect(try await client.send(request).status == .ok)
    }

    @Test(arguments: ["send", "stream", "open", "download"], [20, 1 << 20])
    func anErrorKeepsTheAnswer(call: String, size: Int) async throws {
        let text = "[\"" + String(repeating: "s", count: size - 4) + "\"]"
        let server = try TestServer.answering { _ in Answer(422, ["X-Why": "bad"], body: text) }
        let (client, request, scratch) = (makeClient(), try server.request(), try Scratch())
        let error = try await failure {
            switch call {
            case "send": try await client.send(request).validated()
            case "stream": _ = try await client.stream(request) { head, _ in try head.validated() }
            case "open": try await client.open(request).validated()
            default: try await client.download(request, to: scratch["file"])
            }
        }
        let response = try #require(error.response)
        #expect(response.status == .unprocessableContent)
        #expect(response.headerFields["x-why"] == "bad")
        #expect(response.body.isSame(as: Array(text.bytes.prefix(64 << 10))))
        #expect(response.isBodyWhole == (size == 20))
        #expect((try? response.decode([String].self))?.count == (size == 20 ? 1 : nil))
        var dumped = ""
        dump(error, to: &dumped)
        #expect(!dumped.contains("ssss") && !dumped.contains("- 115"))
    }

    @Test func anErrorsBodyThatNeverEndsIsNotWaitedFor() async throws {
        let (server, client) = (try start(.http1, status: 500), makeClient())
        let error = try await failure { try await client.open(server.request("/held")).validated() }
        #expect(error.code == .unexpectedStatus)
        #expect(error.response?.isBodyWhole == false)
        try await freed.wait()
    }

    @Test func collectingAfterLinesIsAnErrorAndNotAShortBody() async throws {
        let head = ResponseHead(status: .ok, url: try DirectURL("https://a.test/"))
        let response = InterceptedResponse(head: head, body: "a\nb\n".bytes)
        for try await _ in response.body.lines { break }
        #expect(try await failure { try await response.body.collect(upTo: 9) }.code == .bodyUnavailable)
    }
}
