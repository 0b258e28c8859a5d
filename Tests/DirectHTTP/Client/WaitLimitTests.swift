import DirectHTTP
import Testing

/// Waits that are not on a connection.
@Suite(.takesTurns) struct WaitLimitTests {
    struct Dawdler: Interceptor {
        let isBefore: Bool

        func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
            if isBefore { try await Task.sleep(for: .seconds(2)) }
            let response = try await next(request)
            if !isBefore { try await Task.sleep(for: .seconds(2)) }
            return response
        }
    }

    @Test(arguments: [true, false]) func anInterceptorThatOverrunsTheTimeoutIsNamed(isBefore: Bool) async throws {
        let server = try TestServer.answering(tls: nil)
        let client = DirectClient.testing {
            $0.interceptors = [Dawdler(isBefore: isBefore)]
            $0.options.totalTimeout = .seconds(2)
        }
        let error = try await client.failure(of: server.request())
        #expect(error.code == .timedOut)
        #expect(error.reason.contains("interceptor"))
        #expect(error.serverMayHaveSeenRequest == !isBefore)
    }

    @Test func aConnectTimeoutLimitsTheLookup() async throws {
        let resolver = ScriptedResolver("first", [.loopback])
        resolver.hold()
        let client = DirectClient.resolving(with: resolver) { $0.options.connectTimeout = .milliseconds(50) }
        let error = try await client.failure(of: DirectRequest(url: "https://a.example.test/"))
        #expect(error.code == .timedOut)
        #expect(error.phase == .resolve)
        #expect(error.description.contains("connectTimeout"))
    }

    @Test func aCancelledShutdownEndsLookupsBackoffsAndCallbacks() async throws {
        let server = try TestServer.answering {
            $0.target == "/busy" ? Answer(503, ["Retry-After": "3600"]) : Answer(401)
        }
        let (resolver, waiting) = (ScriptedResolver("first", [.loopback]), Watched(0))
        resolver.hold()
        let end = Promise<Void>()
        defer {
            resolver.release()
            end.fulfil(with: .failure(CancellationError()))
        }
        let forEver: @Sendable () async throws -> Void = {
            waiting.update { $0 += 1 }
            try await end.value
        }
        let client = DirectClient.resolving(with: resolver) {
            $0.options.retries = RetryPolicy(maxDelay: .seconds(3600))
            $0.clock = .sleeping { _ in try await forEver() }
            $0.options.challengeHandler = { _ in
                try await forEver()
                return nil
            }
        }
        let calls = try [server.byName(), server.request("/busy"), server.request("/locked")].map { request in
            Task { try await client.failure(of: request).code }
        }
        try await waiting.wait { $0 == 2 }
        try await resolver.asked.wait { !$0.isEmpty }
        let shutdown = Task { await client.shutdown() }
        shutdown.cancel()
        for call in calls { #expect(try await call.value == .clientShutDown) }
    }

    @Test func shuttingDownInsideAnotherClientsCallWaits() async throws {
        let (mayAnswer, log) = (Latch(), EventLog())
        let slow = try TestServer.answering { _ in
            try mayAnswer.block()
            return Answer()
        }
        let (server, other) = (try TestServer.answering(), DirectClient.testing { $0.options.observer = log.add })
        let running = Task { try await other.send(slow.request()) }
        try await slow.waitForRequests(1)
        try await DirectClient.testing().stream(server.request()) { _, _ in
            Task.detached {
                while (try? await other.preconnect(for: server.request())) != nil {}
                mayAnswer.open()
            }
            await other.shutdown()
            #expect(log[.callFinished].count == 1)
        }
        #expect(try await running.value.status == .ok)
    }

    @Test func shuttingDownTheOuterOfTwoNestedCallsDoesNotWait() async throws {
        let (server, outer) = (try TestServer.answering(), DirectClient.testing())
        try await outer.stream(server.request()) { _, _ in
            try await DirectClient.testing().stream(server.request()) { _, _ in await outer.shutdown() }
        }
        #expect(try await outer.failure(of: server.request()).code == .clientShutDown)
    }

    @Test func shuttingDownInsideACallLetsItFinish() async throws {
        let (server, client) = (try TestServer.answering(), DirectClient.testing())
        let body = try await client.stream(server.request()) { _, body in
            await client.shutdown()
            return try await body.collect(upTo: 100)
        }
        #expect(body.text == "ok")
        #expect(try await client.failure(of: server.request()).code == .clientShutDown)
        try await server.waitUntilDisconnected()
    }
}
