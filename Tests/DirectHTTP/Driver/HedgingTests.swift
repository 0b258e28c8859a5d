import DirectHTTP
import Testing

/// The hedge's delay ends when the test says so.
@Suite(.timeLimited) struct HedgingTests {
    let log = EventLog()
    let due = Promise<Void>()
    let answer = Latch()
    let freed = Latch()

    func makeClient(to servers: [TestServer], reserve: Int = 20) -> DirectClient {
        DirectClient.testing { [due] in
            $0.clock = .sleeping { _ in try await due.value }
            $0.connections.raceDelay = .seconds(testTimeout)
            $0.options.endpoints = servers.map(\.listener.endpoint)
            $0.options.retries = RetryPolicy(
                maxRetries: 0, budgetShare: 0, budgetReserve: reserve, hedgeDelay: .seconds(1))
            $0.options.observer = log.add
        }
    }

    /// Makes the hedge due. It answers on `answer`, or at `/never` waits to be cancelled.
    func slowServer(_ wire: Wire = .http1) throws -> TestServer {
        try TestServer(wire) { [due, answer, freed] peer in
            while true {
                let request = try peer.readRequest()
                due.fulfil(with: .success(()))
                guard request.target != "/never" else { break }
                try answer.block()
                try peer.send(Answer(body: "slow"), to: request)
            }
            if wire == .http2 { try peer.awaitFrame(.reset) } else { peer.waitForClose() }
            freed.open()
        }
    }

    @Test(arguments: Wire.allCases) func theFirstAnswerWinsAndTheOtherIsCancelled(wire: Wire) async throws {
        let (slow, quick) = (try slowServer(wire), try TestServer.answering(wire))
        let client = makeClient(to: [slow, quick])
        let response = try await client.send(slow.byName("/never"))
        #expect(response.metrics.connection?.remote == quick.listener.endpoint)
        #expect(response.metrics.hedgeCount == 1)
        #expect(log[.hedgeStarted].map(\.endpoint) == [slow.listener.endpoint])
        #expect(log[.attemptFailed].isEmpty)
        try await freed.wait()
        withExtendedLifetime(client) {}
    }

    @Test func aRetrysHedgeGoesBackToTheAddressThatFailed() async throws {
        let hasFailed = Latch()
        let flaky = try TestServer.answering { _ in
            defer { hasFailed.open() }
            return Answer(hasFailed.value ? 200 : 503, ["Connection": "close"])
        }
        // Its connection has room for the hedge too.
        let slow = try slowServer(.http2)
        var request = try slow.byName("/never")
        request.options.retries = RetryPolicy(maxRetries: 1, firstDelay: .zero, hedgeDelay: .seconds(1))
        let client = DirectClient.testing { [due] in
            $0.clock = .sleeping { if $0 == .seconds(1) { try await due.value } }
            $0.connections.raceDelay = .seconds(testTimeout)
            $0.options.endpoints = [flaky, slow].map(\.listener.endpoint)
        }
        let response = try await client.send(request)
        #expect(response.status == .ok)
        #expect(response.metrics.connection?.remote == flaky.listener.endpoint)
        #expect(response.metrics.resendCount == 0)
        #expect(slow.requests.count == 1)
    }

    @Test func aQuickAnswerNeedsNoHedge() async throws {
        let servers = [try TestServer.answering(), try TestServer.answering()]
        #expect(try await makeClient(to: servers).send(servers[0].byName()).metrics.hedgeCount == 0)
        #expect(servers[1].connectionCount == 0)
    }

    @Test(arguments: [true, false]) func aHedgeThatFailsLeavesTheCallToTheFirst(withStatus: Bool) async throws {
        let slow = try slowServer()
        let sick = try TestServer { [answer] peer in
            let request = try peer.readRequest()
            if withStatus { try peer.send(Answer(503), to: request) } else { peer.socket.shutDown() }
            answer.open()
        }
        #expect(try await makeClient(to: [slow, sick]).send(slow.byName()).text == "slow")
        #expect(sick.requests.count == 1)
    }

    @Test(arguments: ["post", "stream", "one address", "budget"]) func someRequestsAreNotHedged(why: String)
        async throws
    {
        let (slow, quick) = (try slowServer(), try TestServer.answering())
        let client = makeClient(to: why == "one address" ? [slow] : [slow, quick], reserve: 1)
        var request = try slow.byName()
        if why == "post" { request.method = .post }
        if why == "stream" { (request.method, request.body) = (.put, .stream(chunks("a"))) }
        if why == "budget" {
            _ = try await client.send(slow.byName("/never"))
            client.networkChanged()
            try await quick.waitUntilDisconnected()
        }
        request.options.totalTimeout = .seconds(10)
        let earlier = slow.requests.count
        let call = Task { [request] in try await client.failure(of: request) }
        try await slow.waitForRequests(earlier + 1)
        // The hedge's turn comes and goes before the deadline does.
        client.configuration.clock.advance(by: 1)
        try await poll { client.configuration.clock.alarmCount == 0 }
        client.configuration.clock.advance(by: 10)
        #expect(try await call.value.code == .timedOut)
        #expect(log[.hedgeStarted].count == (why == "budget" ? 1 : 0))
    }

    @Test func cancellingEndsBothAttempts() async throws {
        let servers = [try slowServer(), try slowServer()]
        let client = makeClient(to: servers)
        let call = Task { try await client.send(servers[0].byName("/never")) }
        try await servers[1].waitForRequests(1)
        call.cancel()
        #expect(try await failure { try await call.value }.code == .cancelled)
        for server in servers { try await server.waitUntilDisconnected() }
    }

    @Test(arguments: [(RequestMethod.get, 409, 3), (.get, 503, 1), (.post, 409, 1)])
    func aClosureDecidesWhatIsRetried(method: RequestMethod, status: Int, sent: Int) async throws {
        let server = try TestServer.answering { _ in Answer(status) }
        let client = DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero) {
                $0.response?.status == .conflict && $0.retryCount < 2
            }
        }
        #expect(try await client.send(server.request(method: method)).status.code == status)
        #expect(server.requests.count == sent)
    }
}
