import DirectHTTP
import Testing

@Suite(.takesTurns) struct RealServerTests {
    let client = DirectClient.testing()
    let text = sampleJSON(records: 20_000)

    @Test(.needs("nginx"), arguments: Wire.allCases) func nginxServesEachNameThroughRedirectsAndGzip(wire: Wire)
        async throws
    {
        let nginx = try await Daemon.nginx()
        try nginx.scratch.write("text.json", text)
        for site in ["a", "b"] {
            #expect(
                try await client.send(nginx.request("/name", site: site, over: wire)).text.hasPrefix(
                    "\(site) \(wire.version)"))
        }
        let response = try await client.send(nginx.request("/moved", over: wire))
        #expect(response.body == text)
        #expect(response.metrics.contentEncoding == "gzip")
        #expect(response.redirects.count == 1)
        #expect(wire == .http2 || response.headerFields["transfer-encoding"] == "chunked")
        #expect(
            try await client.send(nginx.request("/name", over: wire).with { $0.options.reusesConnections = false })
                .metrics.connection?.tls?.isResumed == true)
    }

    @Test(.needs("nginx"), arguments: Wire.allCases) func nginxTakesAnUpload(wire: Wire) async throws {
        let (nginx, body) = (try await Daemon.nginx(), noise(5_000_000))
        var request = try nginx.request("/files/upload", over: wire)
        (request.method, request.body, request.headerFields["Expect"]) = (.put, .bytes(body), "100-continue")
        #expect(try await client.send(request).status == 201)
        #expect(try nginx.scratch.read("upload").isSame(as: body))
    }

    @Test(.needs("nginx"), arguments: Wire.allCases) func nginxsLimitOfRequestsPerConnectionLosesNone(wire: Wire)
        async throws
    {
        let nginx = try await Daemon.nginx(extra: "keepalive_requests 20;")
        let request = try nginx.request("/name", over: wire).with { $0.method = .post }
        let statuses = try await withThrowingTaskGroup { group in
            for _ in 0..<400 { group.addTask { try await client.send(request).status.code } }
            return try await group.reduce(into: []) { $0.append($1) }
        }
        #expect(statuses == Array(repeating: 200, count: 400))
    }

    @Test(.needs("nghttpd"), arguments: [true, false]) func nghttpdEchoesWithPaddingAndTrailers(isSecure: Bool)
        async throws
    {
        let server = try await Daemon("nghttpd") { scratch, port in
            try scratch.write("text.json", text)
            let keys =
                isSecure
                ? [
                    try scratch.write("key", TestCertificate.server.keyPEM),
                    try scratch.write("pem", TestCertificate.server.pem),
                ] : ["--no-tls"]
            return [
                "-a", "127.0.0.1", "-d", scratch.path, "--echo-upload", "--padding=50", "--trailer=x-end: yes", "-m",
                "4", "\(port)",
            ] + keys
        }
        var request = try DirectRequest(url: "\(isSecure ? "https" : "http")://a.example.test:\(server.port)/text.json")
        (request.options.addresses, request.options.protocols) = ([.loopback], .http2Only)
        try await withThrowingTaskGroup { [request] group in
            for index in 0..<12 {
                group.addTask {
                    let sent = index % 2 == 0 ? noise(300_000, seed: index) : nil
                    let response = try await client.send(
                        request.with { if let sent { ($0.method, $0.body) = (.post, .bytes(sent)) } })
                    #expect(response.body == sent ?? text)
                    #expect(response.trailers["x-end"] == "yes")
                }
            }
            try await group.waitForAll()
        }
    }
}
