import DirectHTTP
import Testing

@Suite(.takesTurns) struct EventSourceTests {
    static let type: HeaderFields = ["Content-Type": "Text/Event-Stream; charset=utf-8"]

    let waits = Watched<[Interval]>([])

    func client() -> DirectClient {
        .testing { [waits] in $0.clock = .sleeping { delay in waits.update { $0.append(delay) } } }
    }

    /// Each request gets the next stream. One that ends in "!" breaks there, nil is a hang-up, and then comes a 204.
    func server(_ wire: Wire = .http1, _ streams: [String?]) throws -> TestServer {
        let rest = Watched(streams[...])
        return try TestServer(wire) { peer in
            while true {
                let request = try peer.readRequest()
                guard let next = rest.update({ $0.popFirst() }) else {
                    try peer.send(Answer(204), to: request)
                    continue
                }
                guard let stream = next else { return }
                try peer.sendHead(200, Self.type, to: request)
                try peer.sendPiece(stream.bytes, to: request)
                guard !stream.hasSuffix("!") else { return }
                try peer.finish(request)
            }
        }
    }

    func all(_ source: DirectClient.EventSource) async throws -> [String] {
        try await source.reduce(into: []) { $0.append("\($1.data) \($1.id ?? "-")") }
    }

    func expectWaits(_ milliseconds: Int..., sourceLocation: SourceLocation = #_sourceLocation) {
        #expect(waits.value.count == milliseconds.count, sourceLocation: sourceLocation)
        for (wait, least) in zip(waits.value, milliseconds) {
            #expect(
                (.milliseconds(least) ... .milliseconds(least * 5 / 4)).contains(wait), sourceLocation: sourceLocation)
        }
    }

    @Test(arguments: Wire.allCases) func itGoesOnFromTheLastWholeEventUntilA204(wire: Wire) async throws {
        let server = try server(
            wire, ["id: 1\ndata: a\n\nid: 2\ndata: cut!", "data: b\n\nretry: 500\nid: 3\n\n", "data: c\n\nid\n\n"])
        #expect(try await all(client().events(from: server.request())) == ["a 1", "b 1", "c 3"])
        #expect(server.requests.map { $0.headers["last-event-id"] } == [nil, "1", "3", nil])
        #expect(server.requests.allSatisfy { $0.headers["accept"] == "text/event-stream" })
        expectWaits(3000, 500, 500)
    }

    @Test func connectionsWithoutAnEventAreBackedOff() async throws {
        let server = try server(.http1, ["retry: 5000\ndata: a\n\n!", nil, ":!", nil, nil, "data: b\n\n"])
        #expect(try await all(client().events(from: server.request())) == ["a -", "b -"])
        expectWaits(5000, 5000, 10_000, 20_000, 30_000, 5000)
    }

    @Test func aServerCannotMakeItSpinOrTrap() async throws {
        let server = try server(.http1, ["retry: 0\nid: \u{1}\ndata: a\n\n", ":", ":"])
        #expect(try await all(client().events(from: server.request())) == ["a \u{1}"])
        expectWaits(100, 100, 200)

        let sleeps = Latch()
        let client = DirectClient.testing { $0.clock = .manual { _, _ in sleeps.open() } }
        let greedy = try self.server(.http1, ["retry: 999999999999999999\n"])
        async let error = failure { try await all(client.events(from: greedy.request())) }
        try await sleeps.wait()
        await client.shutdown()
        #expect(try await error.code == .clientShutDown)
    }

    @Test(arguments: [
        (Answer(503, type), DirectError.Code.unexpectedStatus), (Answer(202, type), .decodingFailed),
        (Answer(200, ["Content-Type": "text/html"]), .decodingFailed),
    ])
    func anyOtherAnswerIsAnErrorThatKeepsIt(answer: Answer, code: DirectError.Code) async throws {
        let server = try TestServer.answering { _ in Answer(answer.status, answer.headers, body: "why") }
        let error = try await failure { try await all(client().events(from: server.request())) }
        #expect(error.code == code)
        #expect(error.response?.text == "why")
        #expect(server.requests.count == 1)
    }

    @Test func aPostIsNotSentAgain() async throws {
        let server = try server(.http1, ["data: a\n\n", "data: b\n\n!"])
        let source = try client().events(from: server.request(method: .post))
        #expect(try await all(source) == ["a -"])
        #expect(try await failure { try await all(source) }.isTransient)
        #expect(server.requests.count == 2)
    }

    @Test func theCallersIDIsTheFirstAndFollowsARedirect() async throws {
        let other = try server(.http1, ["data: a\n\n"])
        let server = try TestServer.answering { _ in .redirect(to: other.url()) }
        let request = try server.request().with {
            $0.headerFields["Last-Event-ID"] = "7"
            $0.options.redirects = .follow { _, next in next.with { $0.options.addresses = [.loopback] } }
        }
        #expect(try await all(client().events(from: request)) == ["a 7"])
        #expect(other.requests.map { $0.headers["last-event-id"] } == ["7", "7"])
    }

    @Test func thoseWhoReconnectThemselvesCanReadTheIDAndTheDelay() async throws {
        let server = try server(.http1, ["data: a\n\nid: 2\nretry: 40\n\nid: 3\n"])
        let events = try await client().open(server.request()).body.serverSentEvents(lastEventID: "1")
        #expect(try await events.reduce(into: []) { $0.append($1.id) } == ["1"])
        #expect(events.lastEventID == "2")
        #expect(events.retry == .milliseconds(40))
    }

    @Test func linesCanBeHadAsBytes() async throws {
        let server = try TestServer.answering { _ in Answer(body: [0xFF, 0x0D, 0x0A, 0x0A, 0xFE]) }
        let lines = try await client().open(server.request()).body.lines.bytes
        #expect(try await lines.reduce(into: []) { $0.append($1) } == [[0xFF], [], [0xFE]])
    }
}
