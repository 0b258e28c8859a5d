import DirectHTTP
import Testing

@Suite(.timeLimited) struct RedirectTests {
    let client = DirectClient.onManualClock()

    @Test(
        arguments: Wire.allCases,
        [
            (301, "POST", "GET"), (302, "POST", "GET"), (302, "PUT", "PUT"), (303, "PUT", "GET"), (307, "POST", "POST"),
            (308, "POST", "POST"),
        ])
    func theMethodAndBodyFollowTheStatus(wire: Wire, hop: (status: Int, sent: String, next: String)) async throws {
        let server = try TestServer.answering(wire) {
            $0.target == "/from" ? .redirect(hop.status, to: "to") : Answer()
        }
        var request = try server.request("/from#part", method: RequestMethod(rawValue: hop.sent), body: .text("data"))
        request.headerFields["Content-Type"] = "text/plain"
        let response = try await client.send(request)
        let second = server.requests[1]
        #expect(second.method == hop.next)
        #expect(second.body.text == (hop.next == "GET" ? "" : "data"))
        #expect(second.headers.contains("content-type") == (hop.next != "GET"))
        #expect(response.url.absoluteString == server.url("/to#part"))
        #expect(server.connectionCount == 1)
        #expect(response.redirects.map(\.head.status.code) == [hop.status])
        #expect(response.redirects[0].head.url == request.url)
    }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases) func overridesAndCredentialsStayWithTheirOrigin(wire: Wire)
        async throws
    {
        let port = freePort()
        let answer: @Sendable (ReceivedRequest) -> Answer = { request in
            [
                "/": "/same", "/same": "https://b.example.test:\(port)/other",
                "/other": "https://a.example.test:\(port)/back",
            ][request.target]
            .map { .redirect(to: $0) } ?? Answer()
        }
        let (first, other) = (
            try TestServer.answering(wire, port: port, answer),
            try TestServer.answering(wire, address: .loopback(2), port: port, answer)
        )
        let client = try DirectClient.onManualClock {
            try $0.routes.add(host: "b.example.test", addresses: [.loopback(2)])
        }
        var request = try first.request()
        request.options.serverName = "front.test"
        request.headerFields = ["Authorization": "Bearer x", "Cookie": "a=b", "Host": "inner.test", "traceparent": "1"]
        _ = try await client.send(request)

        #expect(first.requests.map(\.target) == ["/", "/same", "/back"])
        #expect(first.requests.allSatisfy { $0.serverName == "front.test" })
        #expect(first.requests[1].headers["authorization"] == "Bearer x")
        #expect(first.requests[1].headers["host"] == "inner.test")
        let crossed = other.requests[0]
        #expect(crossed.serverName == "b.example.test")
        #expect(crossed.headers["host"] == "b.example.test:\(port)")
        #expect(crossed.headers["traceparent"] == "1")
        #expect(!crossed.headers.contains("authorization"))
        #expect(!crossed.headers.contains("cookie"))
    }

    @Test func givenAddressesDoNotServeAnotherPort() async throws {
        let target = try TestServer.answering()
        let server = try TestServer.answering { _ in .redirect(to: target.url()) }
        #expect(try await client.failure(of: server.request()).code == .nameNotResolved)
        #expect(target.connectionCount == 0)
    }

    @Test func credentialsInTheURLAreSentToItsOriginAlone() async throws {
        let other = try TestServer.answering()
        let server = try TestServer.answering {
            .redirect(to: $0.target == "/" ? "https://\($0.headers["host"]!)/2" : other.url())
        }
        let client = try DirectClient.onManualClock { try $0.routes.add(host: nil, addresses: [.loopback]) }
        _ = try await client.send(DirectRequest(url: server.url(host: "user:p%40ss@a.example.test")))
        #expect(
            (server.requests + other.requests).map { $0.headers["authorization"] } == [
                "Basic dXNlcjpwQHNz", "Basic dXNlcjpwQHNz", nil,
            ])
    }

    @Test(
        arguments: Wire.allCases,
        [
            ("/é".bytes, "/%C3%A9"), ([0x2F, 0xE9], "/%E9"), ("/a b?c d".bytes, "/a%20b?c%20d"),
            ("/%C3%A9%20".bytes, "/%C3%A9%20"),
        ])
    func aLocationIsEncodedExactlyOnce(wire: Wire, location: (bytes: [UInt8], target: String)) async throws {
        let server = try TestServer.answering(wire) { request in
            var answer = Answer(request.target == "/" ? 302 : 200)
            answer.headers.append("Location", bytes: location.bytes)
            return answer
        }
        _ = try await client.send(server.request())
        #expect(server.requests[1].target == location.target)
    }

    @Test(arguments: Wire.allCases, [100, 2_000_000, Int.max, -1])
    func aRedirectsBodyNeverHoldsItUp(wire: Wire, size: Int) async throws {
        let piece = noise(10_000)
        let server = try TestServer(wire) { peer in
            while true {
                let request = try peer.readRequest()
                do {
                    guard request.target == "/" else {
                        try peer.send(Answer(body: "there"), to: request)
                        continue
                    }
                    guard size < 0 || size == .max else {
                        try peer.send(Answer(status: 301, headers: ["Location": "/to"], body: noise(size)), to: request)
                        continue
                    }
                    try peer.sendHead(301, ["Location": "/to"], to: request)
                    while size == .max { try peer.sendPiece(piece, to: request) }
                } catch is Peer.StreamWasReset {}
            }
        }
        let call = Task { try await client.send(server.request()) }
        if wire == .http1, size < 0 {
            // A body that would save the connection is given a moment.
            try await poll { client.clock.alarmCount > 0 }
            await client.advance(by: .milliseconds(100))
        }
        #expect(try await call.value.text == "there")
        #expect(server.connectionCount == (wire == .http2 || size == 100 ? 1 : 2))
    }

    @Test func aLoopEndsAtTheLimitOrTheDeadline() async throws {
        let server = try TestServer.answering { [clock = client.clock] _ in
            clock.advance(by: .milliseconds(4))
            return .redirect(to: "/")
        }
        let error = try await client.failure(of: server.request())
        #expect(error.code == .tooManyRedirects)
        #expect(error.phase == .redirect)
        #expect(server.requests.count == 21)
        let endless = try server.request().with {
            ($0.options.redirects, $0.options.totalTimeout) = (.follow(limit: .max), .milliseconds(100))
        }
        #expect(try await client.failure(of: endless).code == .timedOut)
    }

    @Test func aDowngradeNeedsPermissionAndOtherSchemesAreRefused() async throws {
        let cleartext = try TestServer.answering(tls: nil)
        let server = try TestServer.answering {
            .redirect(to: $0.target == "/file" ? "file:///etc/passwd" : cleartext.url(host: "127.0.0.1"))
        }
        #expect(try await client.failure(of: server.request("/file")).code == .unsupportedScheme)
        #expect(try await client.failure(of: server.request()).code == .redirectRefused)
        #expect(cleartext.connectionCount == 0)
        #expect(
            try await client.send(server.request().with { $0.options.redirects = .follow(allowsDowngrade: true) }).text
                == "ok")
    }

    @Test func thePolicyCanStopChangeOrFailARedirect() async throws {
        struct Refusal: Error {}
        let server = try TestServer.answering {
            $0.target == "/"
                ? Answer(302, ["Location": "/to"], body: "moved")
                : Answer($0.target == "/bare" ? 302 : 200, body: $0.target)
        }
        func text(with policy: RedirectPolicy) async throws -> String {
            let response = try await client.send(server.request().with { $0.options.redirects = policy })
            return response.text
        }
        let stopping: [RedirectPolicy] = [.never, .follow { _, _ in nil }]
        for policy in stopping {
            let body = try await text(with: policy)
            #expect(body == "moved")
        }
        #expect(
            try await text(
                with: .follow { head, next in
                    try next.with { $0.url = try DirectURL("/\(head.status.code)", relativeTo: $0.url) }
                }) == "/302")
        await #expect(throws: Refusal.self) { try await text(with: .follow { _, _ in throw Refusal() }) }
        #expect(try await client.send(server.request("/bare")).status == 302)
    }

    @Test func aBodyThatCannotBeReplayedStopsA307() async throws {
        let server = try TestServer.answering { _ in .redirect(307, to: "/to") }
        let error = try await client.failure(of: server.request(method: .post, body: .stream(AsyncStream.of(["a"]))))
        #expect(error.code == .redirectRefused)
        #expect(error.serverMayHaveSeenRequest)
        #expect(server.requests.count == 1)
    }
}
