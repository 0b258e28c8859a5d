import DirectHTTP
import Testing

@Suite(.timeLimited) struct RetryTests {
    let rule = RetryRule(
        maxRetries: 4, firstDelay: .seconds(1), maxDelay: .seconds(5), statuses: [503], retriesAnyMethod: false)

    func client(_ policy: RetryPolicy = RetryPolicy(firstDelay: .zero)) -> DirectClient {
        .onManualClock { $0.options.retries = policy }
    }

    @Test func theDelayDoublesWithJitterUpToItsLimits() {
        #expect(
            (0..<5).map { rule.backoff(retries: $0, jitter: 1) } == [
                .seconds(1), .seconds(2), .seconds(4), .seconds(5), nil,
            ])
        #expect(rule.backoff(retries: 1, jitter: 0) == .seconds(1))
    }

    @Test(
        arguments: [
            ("3", 3), ("0", 1), ("soon", 1), ("6", nil), ("99999999999999999999", nil), (httpDate(1004), 4),
            (httpDate(5), 1),
        ] as [(String, Int?)])
    func retryAfterIsHonouredOrEndsTheRetries(text: String, seconds: Int?) {
        let response = IncomingHead(version: .http11, status: 503, headers: ["Retry-After": text])
        #expect(
            rule.delay(asked: RetryRule.wait(askedBy: response, now: 1000), retries: 0, jitter: 1)
                == seconds.map(Interval.seconds)
        )
    }

    @Test(arguments: Wire.allCases) func transientFailuresAreRetriedUntilOneSucceeds(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            guard peer.number > 0 else {
                _ = try peer.readRequest()
                return
            }
            try peer.send(Answer(503, body: "busy"), to: peer.readRequest())
            try peer.serve { Answer(body: $0.body) }
        }
        let response = try await client().send(server.request(method: .put, body: .text("data")))
        #expect(response.text == "data")
        #expect(response.metrics.retryCount == 2)
    }

    @Test func aPostIsRetriedOnlyByChoiceAndNothingWithoutAPolicy() async throws {
        let server = try TestServer.answering { _ in Answer(503) }
        #expect(try await DirectClient.onManualClock().send(server.request()).metrics.retryCount == 0)
        #expect(try await client().send(server.request(method: .post)).metrics.retryCount == 0)
        #expect(
            try await client(RetryPolicy(firstDelay: .zero, retriesAnyMethod: true)).send(server.request(method: .post))
                .metrics.retryCount == 3)
        #expect(server.requests.count == 6)
    }

    @Test func theBudgetTheDeadlineAndCancellationEndTheRetries() async throws {
        let server = try TestServer.answering { Answer(503, $0.target == "/later" ? ["Retry-After": "3000"] : [:]) }
        let thrifty = client(RetryPolicy(firstDelay: .zero, budgetShare: 0.5, budgetReserve: 4))
        var counts: [Int] = []
        for _ in 0..<5 { counts.append(try await thrifty.send(server.request()).metrics.retryCount) }
        #expect(counts == [3, 1, 1, 0, 1])

        let patient = client(RetryPolicy(maxDelay: .seconds(3600)))
        #expect(
            try await patient.send(server.request("/later").with { $0.options.totalTimeout = .seconds(60) }).status
                == 503)
        let waiting = Task { try await patient.failure(of: server.request("/later")) }
        try await server.waitForRequests(13)
        waiting.cancel()
        #expect(try await waiting.value.code == .cancelled)
    }

    @Test(.takesTurns) func theCommandRetriesAndCaches() async throws {
        let (dhttp, count) = (CommandRunner(), Watched(0))
        let server = try TestServer.answering { _ in
            count.update {
                $0 += 1
                return $0
            } == 1 ? Answer(503) : .cacheable()
        }
        for expected in ["stored 1 miss", "stored 0 hit"] {
            #expect(
                try await dhttp(
                    "--retry", "1", "--cache-dir", dhttp.scratch["cache"], "-w", " %{num_retries} %{cache}",
                    server.url()
                ).text == expected)
        }
    }
}
