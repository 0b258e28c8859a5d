import DirectHTTP
import Testing

@Suite(.takesTurns) struct TokenTests {
    struct Oops: Error {}

    let refreshes = Watched(0)

    func server(accepting token: String = "new") throws -> TestServer {
        try TestServer.answering {
            $0.headers["authorization"] == "Bearer \(token)" ? Answer() : Answer(401, body: "who?")
        }
    }

    func client(first: String? = "old", refresh: @escaping @Sendable () async throws -> String = { "new" })
        -> DirectClient
    {
        .testing { [refreshes] in
            $0.options.credentials = .bearer(first) {
                refreshes.update { $0 += 1 }
                return try await refresh()
            }
        }
    }

    @Test func oneRefreshServesAllWhoWereRefusedAndAllWhoFollow() async throws {
        let arrived = Watched(0)
        let server = try TestServer.answering { request in
            guard request.headers["authorization"] != "Bearer new" else { return Answer() }
            arrived.update { $0 += 1 }
            try arrived.block { $0 == 20 }
            return Answer(401)
        }
        let client = client()
        try await inParallel(20) { _ in try await client.send(server.request()).validated() }
        try await client.send(server.request()).validated()
        #expect(refreshes.value == 1)
        #expect(server.requests.count == 20 + 20 + 1)
    }

    @Test func withoutAFirstTokenNothingIsSentBeforeTheRefresh() async throws {
        let (server, client) = (try server(), client(first: nil))
        try await inParallel(10) { _ in
            try await client.send(server.request(method: .post, body: .stream(chunks("a")))).validated()
        }
        #expect(refreshes.value == 1)
        #expect(server.requests.count == 10)
    }

    @Test func theRefusalOfAFreshTokenIsTheResponse() async throws {
        let server = try server(accepting: "neither")
        #expect(try await client().send(server.request()).text == "who?")
        #expect(refreshes.value == 1)
    }

    @Test func aCallThatIsRefusedLateDoesNotRetireTheReplacement() async throws {
        let mayAnswer = Latch()
        let server = try TestServer.answering { request in
            if request.target == "/late" { try mayAnswer.block() }
            return Answer(401)
        }
        let client = client()
        async let late = client.send(server.request("/late"))
        try await server.waitForRequests(1)
        #expect(try await client.send(server.request()).status == 401)
        mayAnswer.open()
        #expect(try await late.status == 401)
        #expect(refreshes.value == 1)
    }

    @Test func aBodyThatCannotBeSentAgainStillRetiresTheToken() async throws {
        let (server, client) = (try server(), client())
        #expect(try await client.send(server.request(method: .post, body: .stream(chunks("a")))).status == 401)
        try await client.send(server.request()).validated()
        #expect(server.requests.count == 2)
    }

    @Test func aFailedRefreshIsThrownAndTheNextCallTriesAgain() async throws {
        let server = try server()
        let client = client { [refreshes] in if refreshes.value == 1 { throw Oops() } else { "new" } }
        await #expect(throws: Oops.self) { try await client.send(server.request()) }
        try await client.send(server.request()).validated()
        #expect(refreshes.value == 2)
    }

    @Test func cancellingTheCallThatBeganARefreshLeavesItToTheOthers() async throws {
        let (server, mayReturn) = (try server(), Latch())
        let client = client {
            try await mayReturn.wait()
            try Task.checkCancellation()
            return "new"
        }
        let first = Task { try await client.failure(of: server.request()) }
        try await refreshes.wait { $0 == 1 }
        first.cancel()
        #expect(try await first.value.code == .cancelled)
        async let second = client.send(server.request())
        mayReturn.open()
        #expect(try await second.status == .ok)
        #expect(refreshes.value == 1)
    }

    @Test func theRefreshMayUseTheClientAndItsOnlyConnection() async throws {
        let server = try TestServer.answering {
            $0.target == "/token"
                ? Answer(body: "new") : Answer($0.headers["authorization"] == "Bearer new" ? 200 : 401, body: "a")
        }
        let shared = Watched<DirectClient?>(nil)
        let client = DirectClient.testing {
            $0.connections.maxPerOrigin = 1
            $0.options.credentials = .bearer("old") {
                try await #require(shared.value).send(server.request("/token")).text
            }
        }
        shared.update { $0 = client }
        defer { shared.update { $0 = nil } }
        try await client.send(server.request()).validated()
        #expect(server.requests.map { $0.headers["authorization"] } == ["Bearer old", nil, "Bearer new"])
    }

    @Test func anotherOriginGetsNoTokenAndCausesNoRefresh() async throws {
        let other = try server()
        let server = try TestServer.answering { _ in .redirect(to: other.url(host: "127.0.0.1")) }
        let request = try server.request().with {
            $0.options.redirects = .follow { _, _ in try other.request() }
        }
        #expect(try await client().send(request).status == 401)
        #expect(other.requests.map { $0.headers["authorization"] } == [nil])
        #expect(refreshes.value == 0)
    }
}
