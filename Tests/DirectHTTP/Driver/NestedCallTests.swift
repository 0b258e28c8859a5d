import DirectHTTP
import Testing

/// Calls that a call makes, through its interceptors, its handlers, its reader or the cache.
@Suite(.timeLimited) struct NestedCallTests {
    enum Maker: CaseIterable { case challengeHandler, interceptor, attemptInterceptor, reader }

    /// An interceptor is made before its client.
    let owner = Watched<DirectClient?>(nil)

    @Test(arguments: Wire.allCases, Maker.allCases)
    func aShutdownAdmitsWhatACallInFlightNeeds(wire: Wire, maker: Maker) async throws {
        let mayAnswer = Latch()
        let tokens = try TestServer.answering(wire) { _ in Answer(body: "t") }
        let server = try TestServer.answering(wire) { request in
            try mayAnswer.block()
            return request.headers["authorization"] == "Bearer t"
                ? Answer(body: "in") : Answer(401, ["WWW-Authenticate": "Bearer"])
        }
        @Sendable func token() async throws -> String { try await owner.value!.send(tokens.request()).text }
        let loggingIn = Intercepting { request, next in
            let response = try await next(request)
            guard response.status == 401 else { return response }
            let value = "Bearer \(try await token())"
            return try await next(request.with { $0.headerFields["Authorization"] = value })
        }
        let client = DirectClient.onManualClock {
            if maker == .challengeHandler { $0.options.challengeHandler = { _ in .bearer(try await token()) } }
            if maker == .interceptor { $0.interceptors = [loggingIn] }
            if maker == .attemptInterceptor { $0.attemptInterceptors = [loggingIn] }
        }
        owner.update { $0 = client }
        defer { owner.update { $0 = nil } }
        let call = Task {
            try await client.stream(server.request()) { _, body in
                guard maker == .reader else { return try await body.collect(upTo: 99).text }
                var again = try server.request()
                again.options.credentials = .bearer(try await token())
                return try await client.send(again).text
            }
        }
        try await server.waitForRequests(1)
        let shutdown = Task { await client.shutdown() }
        try await poll { (try? await client.send(tokens.request())) == nil }
        #expect(try await client.failure(of: tokens.request()).code == .clientShutDown)
        mayAnswer.open()
        #expect(try await call.value == "in")
        await shutdown.value
        try await server.waitUntilDisconnected()
    }

    @Test func aTaskThatOutlivesItsCallIsNotAdmitted() async throws {
        let (server, client, mayGoOn) = (try TestServer.answering(), DirectClient.onManualClock(), Latch())
        let late = try await client.stream(server.request()) { _, _ in
            Task {
                try await mayGoOn.wait()
                return try await client.failure(of: server.request())
            }
        }
        await client.shutdown()
        mayGoOn.open()
        #expect(try await late.value.code == .clientShutDown)
        #expect(server.requests.count == 1)
    }

    @Test(arguments: Wire.allCases) func aShutdownCancelsARefreshThatNobodyWaitsFor(wire: Wire) async throws {
        let (isOver, hasGivenUp) = (Latch(), Latch())
        defer { isOver.open() }
        let server = try TestServer(wire) { peer in
            let stale = Answer(
                200, ["Cache-Control": "max-age=1, stale-while-revalidate=3600", "Age": "9"], body: "old")
            try peer.send(stale, to: peer.readRequest())
            try peer.readRequest()
            try? isOver.block()
            hasGivenUp.open()
        }
        let client = DirectClient.onManualClock { $0.options.cache = .memory() }
        _ = try await client.send(server.request())
        #expect(try await client.send(server.request()).metrics.cacheStatus == .stale)
        try await server.waitForRequests(2)
        await client.shutdown()
        #expect(!hasGivenUp.value)
        #expect(client.clock.alarmCount == 0)
    }

    @Test(arguments: Wire.allCases, [500_000, 2_000_000])
    func aChallengeFreesItsConnectionForTheHandler(wire: Wire, size: Int) async throws {
        let refusal = Answer(status: 401, headers: ["WWW-Authenticate": "Bearer"], body: noise(size))
        let server = try TestServer(wire) { peer in
            while true {
                let request = try peer.readRequest()
                let isAllowed = request.target == "/token" || request.headers["authorization"] == "Bearer ok"
                do { try peer.send(isAllowed ? Answer(body: "ok") : refusal, to: request) } catch is Peer.StreamWasReset
                {}
            }
        }
        let client = DirectClient.onManualClock {
            ($0.connections.maxPerOrigin, $0.connections.maxHTTP2Streams) = (2, 1)
        }
        let asked = Watched(0)
        var request = try server.request()
        request.options.challengeHandler = { _ in
            // Every connection has then had a refusal.
            asked.update { $0 += 1 }
            try await asked.wait { $0 == 4 }
            return .bearer(try await client.send(server.request("/token")).text)
        }
        try await inParallel(4) { [request] _ throws in #expect(try await client.send(request).text == "ok") }
    }

    @Test(arguments: Wire.allCases, [true, false])
    func aLoginWithAHandshakesOptionsIsAnOrdinaryRequest(wire: Wire, goesThroughNext: Bool) async throws {
        let server = try TestServer(wire) { peer in
            while true {
                let request = try WebSocketPeer.readHandshake(from: peer)
                guard request.target == "/login" else {
                    try WebSocketPeer(peer, accepting: request).echo()
                    return
                }
                try peer.send(Answer(body: peer.readWholeBody(of: request)), to: request)
            }
        }
        let loggingIn = Intercepting { request, next in
            guard request.url.path == "/feed" else { return try await next(request) }
            var login = try DirectRequest(method: .post, url: server.url("/login"), body: .text("secret"))
            login.options = request.options
            let response = goesThroughNext ? try await next(login) : try await owner.value!.open(login)
            let token = try await response.body.collect(upTo: 99).text
            return try await next(request.with { $0.headerFields["X-Token"] = token })
        }
        let client = DirectClient.onManualClock { $0.interceptors = [loggingIn] }
        owner.update { $0 = client }
        defer { owner.update { $0 = nil } }
        let socket = try await client.openWebSocket(server.request("/feed"))
        try await socket.send("hello")
        #expect(try await socket.receive() == .text("hello"))
        #expect(server.requests.map(\.method) == ["POST", wire == .http1 ? "GET" : "CONNECT"])
        #expect(server.requests.map { $0.headers["x-token"] } == [nil, "secret"])
        #expect(server.requests.first?.headers["upgrade"] == nil)
    }
}
