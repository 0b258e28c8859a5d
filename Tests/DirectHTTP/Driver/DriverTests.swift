import Testing

@testable import DirectHTTP

/// The driver's loop as a whole, on a clock that skips every wait.
@Suite(.timeLimited) struct DriverTests {
    let waits = Watched<[Interval]>([])

    func client(_ change: (inout DirectClient.Configuration) -> Void) -> DirectClient {
        .testing { [waits] configuration in
            configuration.clock = .manual { clock, delay in
                waits.update { $0.append(delay) }
                clock.advance(by: delay)
            }
            change(&configuration)
        }
    }

    @Test func retriesStopWhenTheirWaitsHaveUsedUpTheDeadline() async throws {
        let server = try TestServer.answering { _ in Answer(503, ["Retry-After": "1000"]) }
        let client = client {
            $0.options.retries = RetryPolicy(maxRetries: 9, maxDelay: .seconds(2000))
            $0.options.totalTimeout = .seconds(3500)
        }
        let response = try await client.send(server.request())
        #expect(response.status == 503)
        #expect(waits.value == [.seconds(1000), .seconds(1000), .seconds(1000)])
        #expect(server.requests.count == 4)
    }

    @Test(arguments: Wire.allCases) func oneCallIsChallengedRetriedAndRedirected(wire: Wire) async throws {
        let isBusy = Watched(true)
        let server = try TestServer.answering(wire) { request in
            guard request.headers["authorization"] == "Bearer t" else {
                return Answer(401, ["WWW-Authenticate": "Bearer", "Set-Cookie": "seen=1"])
            }
            if isBusy.update({ exchange(&$0, with: false) }) { return Answer(503) }
            return request.target == "/" ? .redirect(to: "/end") : Answer(body: request.headers["cookie"] ?? "")
        }
        let kinds = Watched<[ClientEvent.Kind]>([])
        let asked = Watched(0)
        let client = client {
            $0.options.cookieJar = CookieJar()
            $0.options.retries = RetryPolicy()
            $0.options.observer = { event in kinds.update { $0.append(event.kind) } }
            $0.options.challengeHandler = { _ in
                asked.update { $0 += 1 }
                return .bearer("t")
            }
        }
        let response = try await client.send(server.request())
        #expect(response.text == "seen=1")
        #expect(server.requests.map(\.target) == ["/", "/", "/", "/end"])
        #expect(asked.value == 1)
        #expect(response.metrics.retryCount == 1)
        #expect(response.redirects.map(\.head.status) == [302])
        let attempt = [ClientEvent.Kind.requestStarted, .attemptEnded, .responseReceived]
        let attempts = attempt + attempt + [.attemptFailed] + attempt + attempt
        #expect(kinds.value == [.callStarted] + attempts + [.downloadProgressed, .callFinished])
    }

    @Test func aFilterIsNotAskedAgainOnceTheRequestHasLeft() async throws {
        let server = try TestServer.answering { _ in Answer(409) }
        let isSpent = Watched(false)
        let client = DirectClient.onManualClock {
            $0.addressFilter = AddressFilter { _ in isSpent.update { !exchange(&$0, with: true) } }
        }
        #expect(try await client.send(server.request(method: .post, body: .text("once"))).status == 409)
        let refusal = try await client.failure(of: server.request())
        #expect(refusal.code == .addressRefused)
        #expect(!refusal.serverMayHaveSeenRequest)
        #expect(server.requests.count == 1)
    }

    @Test func aFilterMayCallItsClient() async throws {
        let server = try TestServer.answering()
        let owner = Watched<DirectClient?>(nil)
        let client = DirectClient.resolving(with: ScriptedResolver("first", [.loopback]), clock: .manual()) {
            $0.addressFilter = AddressFilter { _ in
                owner.update { $0.take() }?.networkChanged()
                return true
            }
        }
        owner.update { $0 = client }
        #expect(try await client.send(server.byName()).status == 200)
        #expect(owner.value == nil)
    }

    @Test(.needsLoopbackAddresses) func anEndedResponseThatIsKeptLetsGoOfItsObserverAndItsClient() async throws {
        let server = try TestServer.answering()
        weak var events: Watched<Int>?
        func open() async throws -> InterceptedResponse {
            let count = Watched(0)
            events = count
            var request = try server.request()
            request.options.addresses = [.loopback, .loopback(2)]
            request.options.observer = { _ in count.update { $0 += 1 } }
            return try await DirectClient.onManualClock().open(request)
        }
        let response = try await open()
        _ = try await response.body.collect(upTo: 100)
        try await server.waitUntilDisconnected()
        #expect(events == nil)
        #expect(response.status == 200)
    }

    @Test func aKeptAnswerStillMeetsTheFilterAndEachRequestsFamily() async throws {
        let server = try TestServer.answering()
        let isOpen = Watched(true)
        let client = DirectClient.resolving(with: ScriptedResolver("first", [.loopback]), clock: .manual()) {
            $0.addressFilter = AddressFilter { _ in isOpen.value }
        }
        for _ in 0..<2 { #expect(try await client.send(server.byName()).metrics.resolver == "first") }
        var overIPv6 = try server.byName()
        overIPv6.options.addressFamily = .ipv6
        #expect(try await client.failure(of: overIPv6).code == .nameNotResolved)
        isOpen.update { $0 = false }
        #expect(try await client.failure(of: server.byName()).code == .addressRefused)
    }

    @Test func requestsThatWaitForOneConnectionEachHaveTheirOwnTimeout() async throws {
        let hole = try BlackHole()
        let client = DirectClient.onManualClock { $0.options.protocols = .http2Only }
        var request = try DirectRequest(url: "https://a.example.test:\(hole.endpoint.port)/")
        request.options.addresses = [.loopback]
        let hasty = request.with { $0.options.connectTimeout = .milliseconds(100) }
        async let first = client.failure(of: hasty)
        try await client.waitUntilConnecting()
        let patient = Task { [request] in try await client.failure(of: request) }
        try await client.waitUntilConnecting(requests: 2)
        await client.advance(by: .milliseconds(100))
        #expect(try await first.code == .timedOut)
        async let second = client.failure(of: hasty)
        try await client.waitUntilConnecting(requests: 2)
        await client.advance(by: .milliseconds(100))
        #expect(try await second.code == .timedOut)
        patient.cancel()
        #expect(try await patient.value.code == .cancelled)
    }

    @Test func aKeptEventHoldsNeitherTheClientNorASecret() async throws {
        let server = try TestServer.answering()
        let events = Watched<[ClientEvent]>([])
        weak var engine: Engine?
        do {
            let client = DirectClient.onManualClock {
                $0.options.observer = { event in events.update { $0.append(event) } }
            }
            var request = try server.request()
            request.options.credentials = .bearer("hunter2")
            _ = try await client.send(request)
            engine = try client.engine
        }
        #expect(engine == nil)
        var dumped = ""
        dump(events.value, to: &dumped)
        #expect(dumped.contains("requestStarted"))
        #expect(!dumped.contains("hunter2"))
    }
}
