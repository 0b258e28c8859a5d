import DirectHTTP
import Foundation
import Testing

@Suite(.timeLimited) struct FailoverTests {
    enum Sickness: CaseIterable { case refuses, hangs, answers503, wrongCertificate }

    let port = freePort()
    let addresses = (1...3).map(IPAddress.loopback)

    func server(
        _ index: Int, _ sickness: Sickness? = nil, seeing see: @escaping @Sendable (ReceivedRequest) -> Void = { _ in }
    ) throws -> TestServer? {
        guard sickness != .refuses else { return nil }
        guard sickness != .wrongCertificate else { return try .impostor(at: addresses[index], port: port) }
        return try TestServer(address: addresses[index], port: port) { peer in
            try peer.serve { request in
                see(request)
                if sickness == .hangs { peer.waitForClose() }
                return Answer(sickness == nil ? 200 : 503, body: "\(index)")
            }
        }
    }

    func request(_ method: RequestMethod = .get, _ path: String = "/", count: Int = 3) throws -> DirectRequest {
        try DirectRequest(method: method, url: "https://a.example.test:\(port)\(path)")
            .with { $0.options.addresses = Array(addresses.prefix(count)) }
    }

    @Test(arguments: [Sickness.hangs, .answers503]) func aRetryGoesToAnotherAddress(sickness: Sickness) async throws {
        let client = DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            $0.options.attemptTimeout = .seconds(2)
        }
        let sick = try server(0, sickness) { _ in
            if sickness == .hangs { client.clock.advance(by: 2) }
        }
        let servers = [sick, try server(1)]
        let response = try await client.send(request(count: 2))
        #expect(response.text == "1")
        #expect(response.metrics.retryCount == 1)
        #expect(servers[0]?.requests.count == 1)
    }

    @Test func aWrongCertificateDoesNotEndTheRetriesOfASlowAddress() async throws {
        let isOver = Latch()
        defer { isOver.open() }
        let silent = try Listener(address: addresses[0], port: port) { _, _ in try isOver.block() }
        let (impostor, refusals) = (try server(1, .wrongCertificate), Watched(0))
        let client = DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(maxRetries: 1, firstDelay: .zero)
            $0.options.connectTimeout = .seconds(1)
            $0.connections.raceDelay = .zero
            $0.connections.observer = { event in
                if event.error?.code == .certificateNameMismatch { refusals.update { $0 += 1 } }
            }
        }
        let call = Task { try await client.failure(of: request(count: 2)) }
        for tries in 1...2 {
            try await silent.accepted.wait { $0 == tries }
            try await refusals.wait { $0 == tries }
            await client.advance(by: .seconds(1))
        }
        #expect(try await call.value.metrics?.retryEnd == .maxRetries)
        withExtendedLifetime((silent, impostor)) {}
    }

    @Test func aWrongCertificateThatUsesUpATryIsNotTheLastWord() async throws {
        let (hasAnswered, hasStalled) = (Latch(), Latch())
        let flaky = try TestServer.answering(port: port) { _ in
            defer { hasAnswered.open() }
            return Answer(hasAnswered.value ? 200 : 503)
        }
        let impostor = try server(1, .wrongCertificate)
        let client = DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            $0.options.attemptTimeout = .seconds(2)
            $0.connections.raceDelay = .seconds(testTimeout)
            // The caller is on this loop, and so hears the verdict after the try's time.
            $0.connections.observer = { [clock = $0.clock] event in
                guard event.kind == .failed, !hasStalled.value else { return }
                hasStalled.open()
                clock.advance(by: 2)
            }
        }
        let response = try await withTaskExecutorPreference(client.taskExecutors[0]) {
            try await client.send(request(count: 2))
        }
        #expect(response.status == .ok)
        #expect(hasStalled.value)
        withExtendedLifetime((flaky, impostor)) {}
    }

    @Test func aSickAddressIsEjectedAndProbedAgain() async throws {
        let (isSick, clock) = (Watched(true), ClientClock.manual())
        let first = try TestServer.answering(port: port) { _ in Answer(isSick.value ? 503 : 200, body: "0") }
        let second = try server(1)
        let client = DirectClient.resolving(clock: clock) {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            $0.connections.raceDelay = .seconds(testTimeout)
        }
        func send(_ count: Int) async throws {
            for _ in 0..<count { #expect(try await client.send(request(count: 2)).status == 200) }
        }
        try await send(20)
        #expect(first.requests.count == 5)
        clock.advance(by: 11)
        try await send(20)
        #expect(first.requests.count == 6)
        isSick.update { $0 = false }
        clock.advance(by: 21)
        try await send(20)
        #expect(first.requests.count == 26)
        withExtendedLifetime(second) {}
    }

    @Test func theLastAddressesAreNeverEjected() async throws {
        let (servers, client) = (
            [try server(0, .answers503), try server(1, .answers503)], DirectClient.onManualClock()
        )
        for _ in 0..<30 { #expect(try await client.send(request()).status == 503) }
        #expect(servers.compactMap { $0?.requests.count }.reduce(0, +) == 30)
    }

    @Test func movingOnDoesNotEscapeTheBudgetWhenAllAreSick() async throws {
        let servers = try (0..<3).map { try server($0, .answers503) }
        let client = DirectClient.onManualClock { $0.options.retries = RetryPolicy(firstDelay: .zero) }
        for _ in 0..<200 { _ = try await client.send(request()) }
        let sent: Int = servers.compactMap { $0?.requests.count }.reduce(0, +)
        // The reserve of 20, and a fifth of the requests.
        #expect(sent <= 260)
    }

    /// The address that answered last falls sick next. `FAILOVER_REQUESTS` makes a longer run.
    @Test func noIdempotentRequestFailsWhileEachAddressInTurnIsSick() async throws {
        let count = ProcessInfo.processInfo.environment["FAILOVER_REQUESTS"].flatMap { Int($0) } ?? 2400
        let (posts, last, servers) = (Watched<[String: Int]>([:]), Watched(0), Watched<[TestServer?]>([nil, nil, nil]))
        let client = DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            $0.options.attemptTimeout = .seconds(2)
        }
        let callers = Watched((running: 0, hanging: 0))
        // Time passes only while every caller hangs, so no healthy address is ever too slow.
        @Sendable func note(running: Int = 0, hanging: Int = 0) {
            callers.update {
                $0 = ($0.running + running, $0.hanging + hanging)
                guard $0.hanging > 0, $0.hanging == $0.running else { return }
                $0.hanging = 0
                client.clock.advance(by: 2)
            }
        }
        @Sendable func replace(_ index: Int, _ sickness: Sickness?) throws {
            servers.value[index]?.listener.stop()
            servers.update { $0[index] = nil }
            let next = try server(index, sickness) { request in
                if request.method == "POST" { posts.update { $0[request.target, default: 0] += 1 } }
                if sickness == .hangs { note(hanging: 1) }
            }
            servers.update { $0[index] = next }
        }
        for index in 0..<3 { try replace(index, nil) }
        let (sick, retried) = (Watched(0), Watched(0))
        for sickness in Sickness.allCases + Sickness.allCases {
            try await inParallel(count / 8, width: 32) { number in
                note(running: 1)
                defer { note(running: -1) }
                if number == 100 {
                    sick.update { $0 = last.value }
                    try replace(sick.value, sickness)
                }
                if number % 10 == 0 { _ = try? await client.send(request(.post, "/\(sickness)/\(UUID())")) }
                let response = try await client.send(request())
                try #require(response.status == 200, "\(String(describing: response.metrics.retryEnd))")
                last.update { $0 = Int(response.text)! }
                retried.update { $0 += response.metrics.retryCount }
            }
            try replace(sick.value, nil)
        }
        #expect(retried.value > 0)
        #expect(posts.value.count > count / 20)
        #expect(posts.value.values.allSatisfy { $0 == 1 })
    }

    @Test func eachOriginHasItsOwnBudget() async throws {
        let server = try TestServer.answering { _ in Answer(503) }
        let client = DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero, budgetShare: 0, budgetReserve: 4)
        }
        var ends: [RetryEnd?] = []
        for host in ["a", "a", "b"] {
            ends.append(try await client.send(server.request(host: "\(host).example.test")).metrics.retryEnd)
        }
        #expect(ends == [.maxRetries, .budgetSpent, .maxRetries])
    }

    @Test(arguments: [true, false]) func aPostIsRetriedOnlyWithAnIdempotencyKey(hasKey: Bool) async throws {
        let server = try TestServer.answering { _ in Answer(503) }
        let client = DirectClient.onManualClock { $0.options.retries = RetryPolicy(firstDelay: .zero) }
        let request = try server.request(method: .post).with { $0.headerFields["Idempotency-Key"] = hasKey ? "7" : nil }
        #expect(try await client.send(request).metrics.retryEnd == (hasKey ? .maxRetries : .notRepeatable))
        #expect(server.requests.count == (hasKey ? 4 : 1))
    }

    /// The first response stops in its body.
    func breakingOnce(_ wire: Wire = .http1, stalls: Bool = false) throws -> TestServer {
        try TestServer(wire) { peer in
            let request = try peer.readRequest()
            guard peer.number == 0 else {
                try peer.send(Answer(body: "whole"), to: request)
                return peer.waitForClose()
            }
            try peer.sendHead(to: request)
            try peer.sendPiece("a longer part".bytes, to: request)
            if stalls { peer.waitForClose() } else { peer.socket.shutDown(SHUT_WR) }
            peer.waitForClose()
        }
    }

    @Test(arguments: Wire.allCases) func aBrokenBodyIsFetchedAgainUnlessItWasLent(wire: Wire) async throws {
        let (client, scratch) = (
            DirectClient.onManualClock { $0.options.retries = RetryPolicy(firstDelay: .zero) }, try Scratch()
        )
        let servers = try (0..<4).map { _ in try breakingOnce(wire) }
        let response = try await client.send(servers[0].request())
        #expect(response.text == "whole")
        #expect(response.metrics.retryCount == 1)
        try await client.download(servers[1].request(), to: scratch["file"])
        #expect(try scratch.read("file").text == "whole")
        #expect(try await client.failure(of: servers[2].request(method: .post)).metrics?.retryEnd == .notRepeatable)
        let error = await #expect(throws: DirectError.self) {
            try await client.stream(servers[3].request()) { try await $1.collect(upTo: 100) }
        }
        #expect(error?.code == .truncatedResponse)
        #expect(servers.map(\.requests.count) == [2, 2, 1, 1])
    }

    @Test func aPostIsNotRepeatedForTheBodyOfItsRedirect() async throws {
        let target = try breakingOnce()
        let server = try TestServer.answering { _ in .redirect(303, to: target.url(host: "localhost")) }
        let client = try DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            try $0.routes.add(host: nil, addresses: [.loopback])
        }
        #expect(try await client.failure(of: server.request(method: .post)).code == .truncatedResponse)
        #expect(server.requests.count == 1)
    }

    @Test func anAttemptTimeoutIsNamed() async throws {
        let client = DirectClient.onManualClock()
        let server = try TestServer { [clock = client.clock] peer in
            try peer.readRequest()
            clock.advance(by: .milliseconds(100))
            peer.waitForClose()
        }
        let error = try await client.failure(
            of: server.request().with { $0.options.attemptTimeout = .milliseconds(100) })
        #expect(error.code == .timedOut)
        #expect(error.advice?.contains("attemptTimeout") == true)
    }

    @Test(.takesTurns) func theCommandsTimeLimitIsForEachTry() async throws {
        let (server, dhttp) = (try breakingOnce(stalls: true), CommandRunner())
        #expect(try await dhttp("--retry", "2", "-m", "2", "-o", dhttp.scratch["file"], server.url()).status == 0)
        #expect(try dhttp.scratch.read("file").text == "whole")
    }

    @Test(.takesTurns) func theCommandDoesNotPrintABodyTwice() async throws {
        let server = try breakingOnce()
        let result = try await CommandRunner()("--retry", "2", server.url())
        #expect(result.status == 18)
        #expect(result.text == "a longer part")
    }

    @Test(.takesTurns, arguments: [522, 524]) func theCommandRetriesCurlsStatuses(status: Int) async throws {
        let server = try TestServer.answering { _ in Answer(status) }
        _ = try await CommandRunner()("--retry", "1", server.url())
        #expect(server.requests.count == 2)
    }

    struct TwoSteps: Interceptor {
        let first: DirectRequest

        func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
            _ = try await next(first)
            return try await next(request)
        }
    }

    /// It answers every request with a head and part of a body.
    func breakingAlways(address: IPAddress = .loopback, port: UInt16 = 0) throws -> TestServer {
        try TestServer(address: address, port: port) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try peer.sendPiece("part".bytes, to: request)
        }
    }

    @Test(arguments: [(RequestMethod.post, 1), (.get, 4)])
    func aRestartMindsEveryRequestThatAnInterceptorMade(method: RequestMethod, count: Int) async throws {
        let (first, broken) = (try TestServer.answering(), try breakingAlways())
        let client = try DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            $0.interceptors = [TwoSteps(first: try first.request(method: method))]
        }
        #expect(try await client.failure(of: broken.request()).code == .truncatedResponse)
        #expect(first.requests.count == count)
    }

    @Test func anAddressThatBreaksBodiesBehindARedirectIsAvoidedAndEjected() async throws {
        let (broken, healthy) = (try breakingAlways(port: port), try server(1))
        let front = try TestServer.answering { [port] _ in .redirect(to: "https://b.example.test:\(port)/") }
        let client = try DirectClient.onManualClock {
            $0.options.retries = RetryPolicy(firstDelay: .zero)
            $0.connections.raceDelay = .seconds(testTimeout)
            try $0.routes.add(host: "b.example.test", addresses: Array(addresses.prefix(2)))
        }
        for _ in 0..<8 {
            #expect(try await client.send(front.request().with { $0.options.reusesConnections = false }).text == "1")
        }
        #expect(broken.requests.count == 5)
        withExtendedLifetime(healthy) {}
    }
}
