import DirectHTTP
import Testing

@Suite(.takesTurns) struct RateLimitTests {
    let waits = Watched<[Interval]>([])

    func client(_ policy: RetryPolicy) -> DirectClient {
        .testing { [waits] in
            $0.clock = .sleeping { delay in waits.update { $0.append(delay) } }
            ($0.options.retries, $0.options.silenceTimeout, $0.options.connectTimeout) = (
                policy, .unlimited, .unlimited
            )
            $0.options.queueTimeout = .unlimited
        }
    }

    /// Refuses each target's first request.
    func limiting(with refusal: Answer) throws -> TestServer {
        let seen = Watched<Set<String>>([])
        return try TestServer.answering { request in
            seen.update { $0.insert(request.target).inserted } ? refusal : Answer()
        }
    }

    @Test(arguments: [("1", 100), ("0", 1)]) func aWaitThatTheServerAskedForIsNotCharged(seconds: String, served: Int)
        async throws
    {
        let server = try limiting(with: Answer(429, ["Retry-After": seconds]))
        let client = client(RetryPolicy(budgetShare: 0, budgetReserve: 1))
        var statuses: [ResponseStatus] = []
        for number in 0..<100 { statuses.append(try await client.send(server.request("/\(number)")).status) }
        #expect(statuses.count { $0 == .ok } == served)
    }

    @Test func theCountAndTheDeadlineStillHold() async throws {
        let server = try TestServer.answering { _ in Answer(429, ["Retry-After": "4"]) }
        let client = client(RetryPolicy())
        #expect(try await client.send(server.request()).metrics.retryEnd == .maxRetries)
        let hurried = try await client.send(server.request().with { $0.options.totalTimeout = .seconds(6) })
        #expect(hurried.metrics.retryEnd == .noTimeLeft)
        #expect(server.requests.count == 4 + 2)
    }

    @Test func aClosureChoosesTheDelayWhichIsChargedAndLeavesAPostAlone() async throws {
        let server = try TestServer.answering { _ in Answer(409) }
        let client = client(
            RetryPolicy(budgetShare: 0, budgetReserve: 2, decide: { .retry(after: .seconds(40 + $0.retryCount)) }))
        #expect(try await client.send(server.request(method: .post)).metrics.retryEnd == .notRepeatable)
        #expect(try await client.send(server.request()).metrics.retryEnd == .budgetSpent)
        #expect(waits.value == [.seconds(40), .seconds(41)])
    }

    @Test func aPostThatTheClosureKnowsWasRefusedIsSentAgain() async throws {
        let policy = RetryPolicy(
            budgetShare: 0, budgetReserve: 1,
            decide: {
                $0.response?.headerFields["X-Wait"].flatMap { Int($0) }.map { .refused(retryAfter: .seconds($0)) }
                    ?? .byDefault
            })
        let (client, server) = (client(policy), try limiting(with: Answer(403, ["X-Wait": "7"])))
        for path in ["/a", "/b"] {
            #expect(try await client.send(server.request(path, method: .post, body: .text("x"))).status == .ok)
        }
        #expect(waits.value == [.seconds(7), .seconds(7)])
        let once = try server.request("/c", method: .post, body: .stream(chunks("x")))
        #expect(try await client.send(once).metrics.retryEnd == .notRepeatable)
        let greedy = try limiting(with: Answer(403, ["X-Wait": "\(Int.max)"]))
        #expect(try await client.send(greedy.request(method: .post)).metrics.retryEnd == .retryAfterTooLong)
    }

    @Test func decideComesBeforeShouldRetry() async throws {
        let server = try TestServer.answering { Answer(Int($0.target.dropFirst()) ?? 0) }
        let client = client(
            RetryPolicy(
                maxRetries: 1, shouldRetry: { _ in true }, decide: { $0.response?.status == 503 ? .stop : .byDefault }))
        #expect(try await client.send(server.request("/503")).metrics.retryCount == 0)
        #expect(try await client.send(server.request("/404")).metrics.retryCount == 1)
    }
}
