import DirectHTTP
import Testing

@Suite(.takesTurns) struct AttemptEventTests {
    struct Oops: Error {}

    let log = EventLog()

    func client(_ change: (inout DirectClient.Configuration) -> Void = { _ in }) -> DirectClient {
        .testing {
            ($0.options.observer, $0.clock) = (log.add, .sleeping { _ in })
            change(&$0)
        }
    }

    @Test(arguments: [false, true]) func hopsChallengesAndRetriesAreNumberedAndEnded(isIntercepted: Bool) async throws {
        let (count, seen) = (Watched(0), Watched<[Int?]>([]))
        let server = try TestServer.answering { _ in
            [.redirect(to: "/b"), Answer(401), Answer(503), Answer()][count.update { exchange(&$0, with: $0 + 1) }]
        }
        let numbering = Intercepting { request, next in
            seen.update { $0.append(request.attemptNumber) }
            return try await next(request)
        }
        let client = client {
            $0.options.retries = RetryPolicy()
            $0.options.challengeHandler = { _ in .bearer("a") }
            $0.attemptInterceptors = isIntercepted ? [numbering] : []
        }
        _ = try await client.send(server.request())
        #expect(log[.requestStarted].map(\.attemptNumber) == [1, 2, 3, 4])
        #expect(log[.attemptEnded].map(\.attemptNumber) == [1, 2, 3, 4])
        #expect(log[.attemptEnded].map(\.response?.status.code) == [302, 401, 503, 200])
        #expect(log[.attemptFailed].map(\.attemptNumber) == [3])
        #expect(seen.value == (isIntercepted ? [1, 2, 3, 4] : []))
        // Only the backoff has moved the clock, and it belongs to the call and to no attempt.
        #expect(log[.attemptEnded].allSatisfy { $0.duration == .zero })
        #expect(log[.callFinished].map(\.duration) == log[.attemptFailed].map(\.retryDelay))
        #expect(log[.callFinished].map(\.attemptNumber) == [nil])
    }

    @Test func aCancelledAttemptEndsWithItsDuration() async throws {
        let server = try TestServer { peer in
            try peer.readRequest()
            peer.waitForClose()
        }
        let client = client()
        let call = Task { try await client.send(server.request()) }
        try await server.waitForRequests(1)
        await client.advance(by: .seconds(2))
        call.cancel()
        _ = await call.result
        let ends = log[.attemptEnded] + log[.callFailed]
        #expect(ends.map { ($0.error as? DirectError)?.code } == [.cancelled, .cancelled])
        #expect(ends.map(\.duration) == [.seconds(2), .seconds(2)])
    }

    @Test func anErrorOfTheCallersOwnHasADurationToo() async throws {
        let clock = ClientClock.manual()
        let failing = Intercepting { _, _ in
            clock.advance(by: .seconds(1))
            throw Oops()
        }
        let client = client { ($0.clock, $0.attemptInterceptors) = (clock, [failing]) }
        await #expect(throws: Oops.self) { try await client.send(DirectRequest(url: "https://a.example.test")) }
        #expect((log[.attemptEnded] + log[.callFailed]).map(\.duration) == [.seconds(1), .seconds(1)])
    }

    @Test func theLoserOfAHedgeEndsUnderItsOwnNumber() async throws {
        let slow = try TestServer { peer in
            try peer.readRequest()
            peer.waitForClose()
        }
        let quick = try TestServer.answering()
        let client = client {
            $0.clock = .sleeping { _ in try await slow.waitForRequests(1) }
            $0.options.retries = RetryPolicy(hedgeDelay: .milliseconds(20))
            $0.options.endpoints = [slow, quick].map(\.listener.endpoint)
        }
        _ = try await client.send(slow.byName())
        #expect(log[.hedgeStarted].map(\.attemptNumber) == [1])
        #expect(log[.attemptEnded].map(\.attemptNumber) == [2, 1])
        #expect(log[.attemptEnded].map { ($0.error as? DirectError)?.code } == [nil, .cancelled])
        #expect(log[.responseReceived].map(\.attemptNumber) == [2])
    }

    @Test func aRevalidationIsAnAttemptAndACacheHitIsNone() async throws {
        let server = try TestServer.answering {
            $0.headers.contains("if-none-match")
                ? Answer(304, ["ETag": "\"1\"", "Cache-Control": "max-age=600"])
                : Answer(200, ["ETag": "\"1\"", "Cache-Control": "max-age=0"], body: "a")
        }
        let client = client { $0.options.cache = .memory() }
        for _ in 0..<3 { _ = try await client.send(server.request()) }
        #expect(log[.attemptEnded].map(\.response?.status.code) == [200, 304])
        #expect(log[.responseReceived].map(\.attemptNumber) == [1, 1, nil])
    }

    @Test func attachmentsReachEveryEventThroughARedirectAndAreNotSent() async throws {
        struct Tenant { let name: String }
        let server = try TestServer.answering { $0.target == "/" ? .redirect(to: "/b") : Answer(body: "a") }
        var request = try server.request()
        request.attachments[Tenant.self] = Tenant(name: "acme")
        request.attachments[Int.self] = 1
        request.attachments[Int.self] = nil
        _ = try await client().send(request)
        #expect(Set(log.events.value.map { $0.request.attachments[Tenant.self]?.name }) == ["acme"])
        #expect(request.attachments[Int.self] == nil)
        #expect(server.requests.map { $0.headers.contains { $0.value.contains("acme") } } == [false, false])
    }
}
