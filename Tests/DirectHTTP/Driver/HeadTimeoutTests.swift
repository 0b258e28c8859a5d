import DirectHTTP
import Testing

@Suite(.takesTurns) struct HeadTimeoutTests {
    func client(retries: RetryPolicy? = nil) -> DirectClient {
        .testing {
            $0.clock = .sleeping { _ in }
            ($0.options.headTimeout, $0.options.silenceTimeout, $0.options.retries) = (.seconds(5), .unlimited, retries)
        }
    }

    @Test(arguments: Wire.allCases) func aHeadThatDoesNotComeIsAnErrorThatNamesTheOption(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            try peer.readRequest()
            peer.waitForClose()
        }
        let client = client()
        async let error = client.failure(of: server.request())
        try await server.waitForRequests(1)
        await client.advance(by: .seconds(5))
        #expect(try await error.code == .timedOut)
        #expect(try await error.description.contains("options.headTimeout"))
    }

    @Test(arguments: Wire.allCases, [false, true]) func theBodyHasOnlyTheOtherTimeouts(wire: Wire, isLate: Bool)
        async throws
    {
        let mayFinish = Latch()
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try mayFinish.block()
            try peer.sendPiece("late".bytes, to: request)
            try peer.finish(request)
            peer.waitForClose()
        }
        let client = client()
        let response = try await client.open(server.request().with { $0.options.attemptTimeout = .seconds(600) })
        await client.advance(by: .seconds(isLate ? 600 : 599))
        mayFinish.open()
        if isLate {
            let error = try await failure { try await response.body.collect(upTo: 10) }
            #expect(error.description.contains("options.attemptTimeout"))
        } else {
            #expect(try await response.body.collect(upTo: 10).text == "late")
        }
    }

    @Test func redirectsShareTheTimeAndARetryGetsItAnew() async throws {
        let client = client(retries: RetryPolicy())
        let server = try TestServer { peer in
            let request = try peer.readRequest()
            client.clock.advance(by: .seconds(3))
            if peer.number == 0 {
                try peer.send(.redirect(to: "/b"), to: request)
                try peer.readRequest()
                client.clock.advance(by: .seconds(3))
            } else {
                try peer.send(Answer(body: "ok"), to: request)
            }
            peer.waitForClose()
        }
        #expect(try await client.send(server.request()).metrics.retryCount == 1)
    }
}
