import DirectHTTP
import Testing

@Suite(.timeLimited) struct CrossOriginTests {
    let server = try! TestServer.answering {
        $0.target.hasPrefix("/to/") ? .redirect(307, to: String($0.target.dropFirst(4))) : Answer()
    }
    let client = try! DirectClient.onManualClock { try $0.routes.add(host: nil, addresses: [.loopback]) }
    let headers: HeaderFields = [
        "X-Tenant-Pass": "secret", "Authorization": "Bearer x", "Accept-Language": "fr", "traceparent": "00-1",
        "Content-Type": "text/plain",
    ]

    func request(redirectedTo location: String) throws -> DirectRequest {
        try DirectRequest(method: .post, url: server.url("/to/" + location), headerFields: headers, body: .text("data"))
    }

    /// Which of `headers` came with the last request.
    var arrived: [String] { headers.map(\.name).filter { server.requests.last?.headers.contains($0) == true } }

    @Test func onlyHarmlessHeadersCrossOrigins() async throws {
        _ = try await client.send(request(redirectedTo: server.url(host: "b.example.test")))
        #expect(arrived == ["Accept-Language", "traceparent", "Content-Type"])
    }

    @Test func aHookThatChangesTheHostTakesOnlyWhatItSetItself() async throws {
        let other = try DirectURL(server.url(host: "b.example.test"))
        var request = try request(redirectedTo: "/same")
        request.headerFields["Authorization"] = nil
        request.options.credentials = .bearer("first")
        request.options.serverName = "front.test"
        request.options.redirects = .follow { _, next in
            next.with {
                $0.url = other
                $0.headerFields["X-New"] = "chosen"
            }
        }
        _ = try await client.send(request)
        #expect(arrived == ["Accept-Language", "traceparent", "Content-Type"])
        #expect(server.requests.last?.headers["x-new"] == "chosen")
        #expect(server.requests.last?.serverName == "b.example.test")

        request.options.redirects = .follow { _, next in
            next.with {
                $0.url = other
                $0.options.credentials = .bearer("second")
            }
        }
        _ = try await client.send(request)
        #expect(server.requests.last?.headers["authorization"] == "Bearer second")
    }

    @Test func anUpgradeToHTTPSIsNoCrossing() async throws {
        let plain = try TestServer.answering(tls: nil) { _ in .redirect(to: "https://a.example.test/") }
        let client = try DirectClient.onManualClock {
            try $0.routes.divert(host: nil, port: 80, toHost: nil, toPort: plain.port)
            try $0.routes.divert(host: nil, port: 443, toHost: nil, toPort: server.port)
        }
        var request = try DirectRequest(url: "http://a.example.test/", headerFields: ["X-Tenant-Pass": "secret"])
        request.options.addresses = [.loopback]
        request.options.credentials = .bearer("x")
        _ = try await client.send(request)
        #expect(arrived == ["X-Tenant-Pass", "Authorization"])
    }

    @Test func thePolicyCanForwardMore() async throws {
        var request = try request(redirectedTo: server.url(host: "b.example.test"))
        request.options.redirects = .follow(forwardedHeaders: ["x-tenant-pass"])
        _ = try await client.send(request)
        #expect(arrived == ["X-Tenant-Pass", "Accept-Language", "traceparent", "Content-Type"])
    }

    @Test(.takesTurns, arguments: [true, false]) func theCommandSaysWhatItDropsUnlessItTrustsTheLocation(trusts: Bool)
        async throws
    {
        let result = try await Program.dhttp.run([
            trusts ? "--location-trusted" : "-L", "-kv", "-u", "me:pw", "-H", "X-Tenant-Pass: secret", "--connect-to",
            "::127.0.0.1:", server.url("/to/" + server.url(host: "b.example.test")),
        ])
        #expect(arrived == (trusts ? ["X-Tenant-Pass", "Authorization"] : []))
        #expect(result.errors.contains("Not sent to another origin: X-Tenant-Pass, Authorization") == !trusts)
    }
}
