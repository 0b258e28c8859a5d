import DirectHTTP
import Testing

@Suite(.takesTurns) struct BasicsTests {
    let client = DirectClient.testing()

    @Test(arguments: Wire.allCases, [true, false])
    func aRequestReachesTheChosenAddressUnderItsName(wire: Wire, isSecure: Bool) async throws {
        let server = try TestServer.answering(wire, tls: isSecure ? ServerTLS() : nil) { _ in
            Answer(201, ["X-Note": "hi"], body: "made")
        }
        var request = try server.request("/items?q=a b#part", method: .post, body: .text("payload"))
        request.headerFields["X-Trace"] = "7"
        let response = try await client.send(request)
        #expect(response.status == 201)
        #expect(response.text == "made")
        #expect(response.headerFields["x-note"] == "hi")
        #expect(response.version == wire.version)
        let seen = try #require(server.requests.first)
        #expect(seen.method == "POST")
        #expect(seen.target == "/items?q=a%20b")
        #expect(seen.body.text == "payload")
        #expect(seen.headers["host"] == "a.example.test:\(server.port)")
        #expect(seen.headers["x-trace"] == "7")
        #expect(seen.serverName == (isSecure ? "a.example.test" : nil))
    }

    @Test(arguments: Wire.allCases) func metricsDescribeTheExchange(wire: Wire) async throws {
        let body = sampleJSON(records: 100)
        let server = try TestServer.answering(wire) { _ in
            Answer(headers: ["Content-Encoding": "gzip"], body: body.gzipped)
        }
        let first = try await client.send(server.request(method: .put, body: .text("abc"))).metrics
        #expect(first.connection?.remote == server.listener.endpoint)
        #expect(first.connection?.local?.address == .loopback)
        #expect(first.connection?.tls?.version == "TLSv1.3")
        #expect(first.connection?.tls?.cipher.hasPrefix("TLS_") == true)
        #expect(first.connection?.version == wire.version)
        #expect(!first.isConnectionReused)
        let firstByteTime = try #require(first.firstByteTime)
        #expect(first.connectTime > .zero)
        #expect(first.tlsTime > .zero)
        #expect(first.totalTime >= first.tlsTime + firstByteTime)
        #expect(first.bodyBytesReceived == body.gzipped.count)
        #expect(first.bodyBytesDecoded == body.count)
        #expect(first.bodyBytesSent == 3)
        #expect(first.bytesReceived > first.bodyBytesReceived)
        #expect(first.bytesSent > 3)
        let second = try await client.send(server.request()).metrics
        #expect(second.isConnectionReused)
        #expect(second.connectTime == .zero)
        #expect(second.tlsTime == .zero)
        #expect(server.connectionCount == 1)
    }

    @Test(arguments: Wire.allCases) func trailersArriveAfterTheBody(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try peer.sendPiece("abc".bytes, to: request)
            try peer.finish(request, trailers: ["X-Sum": "3"])
            peer.waitForClose()
        }
        let response = try await client.send(server.request())
        #expect(response.text == "abc")
        #expect(response.trailers == ["x-sum": "3"])
        #expect(!response.headerFields.contains("x-sum"))
    }

    @Test(arguments: Wire.allCases) func interimResponsesAreSkippedUpToALimit(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            while true {
                let request = try peer.readRequest()
                for status in [100, 102, 103, 103] { try peer.sendHead(status, ["Link": "early"], to: request) }
                try peer.send(Answer(body: "final"), to: request)
            }
        }
        let response = try await client.send(server.request())
        #expect(response.status == 200)
        #expect(response.text == "final")
        #expect(!response.headerFields.contains("link"))
        let error = try await client.failure(of: server.request().with { $0.options.maxInterimResponses = 3 })
        #expect(error.description.contains("maxInterimResponses"))
    }

    @Test(arguments: Wire.allCases) func limitsNameTheirSetting(wire: Wire) async throws {
        let headers: HeaderFields = [
            "A": String(repeating: "a", count: 60_000), "B": String(repeating: "b", count: 60_000),
            "C": String(repeating: "c", count: 60_000),
        ]
        let server = try TestServer.answering(wire) { _ in Answer(headers: headers, body: noise(1000)) }
        #expect(
            try await client.send(server.request().with { $0.options.maxBodyBytes = 1000 }).headerFields["c"]
                == headers["c"])
        let cases: [(WritableKeyPath<RequestOptions, Int?>, Int, String, DirectError.Code)] = [
            (\.maxBodyBytes, 999, "maxBodyBytes", .bodyTooLarge),
            (\.maxHeadBytes, 100_000, "maxHeadBytes", .headTooLarge),
            (\.maxHeaderFields, 3, "maxHeaderFields", .headTooLarge),
        ]
        for (option, value, name, code) in cases {
            let error = try await client.failure(of: server.request().with { $0.options[keyPath: option] = value })
            #expect(error.code == code)
            #expect(error.description.contains(name))
            #expect(error.name == "a.example.test")
        }
    }

    @Test(arguments: [
        ("X", "a\r\nInjected: 1"), ("X", "a\0"), ("Bad Name", "x"), ("", "x"), (":path", "/"), ("Content-Length", "9"),
        ("Transfer-Encoding", "gzip"), ("Host", "a.test/evil"),
    ])
    func aFieldThatWouldBreakTheMessageIsRefused(name: String, value: String) async throws {
        let server = try TestServer.answering()
        let error = try await client.failure(of: server.request().with { $0.headerFields[name] = value })
        #expect(error.code == .invalidRequest)
        #expect(!error.serverMayHaveSeenRequest)
        #expect(server.connectionCount == 0)
    }

    @Test(arguments: ["", "GET / HTTP/1.1\r\n", "A B", "CONNECT"]) func aMethodThatWouldBreakItIsRefused(method: String)
        async throws
    {
        let server = try TestServer.answering()
        #expect(
            try await client.failure(of: server.request(method: RequestMethod(rawValue: method))).code
                == .invalidRequest)
    }

    @Test(arguments: Wire.allCases) func theCallersFieldsReplaceTheClients(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        _ = try await client.send(
            server.request(method: .post).with {
                $0.headerFields = ["user-agent": "mine", "Host": "other.test", "Connection": "keep-alive"]
            })
        let seen = server.requests[0]
        #expect(seen.headers["user-agent"] == "mine")
        #expect(seen.headers["host"] == "other.test")
        #expect(seen.serverName == "a.example.test")
        #expect(seen.headers["accept-encoding"]?.hasPrefix("gzip, deflate") == true)
        #expect(seen.headers["content-length"] == "0")
        #expect(seen.headers.contains("connection") == (wire == .http1))
    }

    @Test(arguments: Wire.allCases) func severalLoopsShareTheWorkAndTheLimit(wire: Wire) async throws {
        let server = try TestServer.answering(wire) { Answer(body: $0.target) }
        let client = DirectClient.testing { ($0.loopCount, $0.connections.maxPerOrigin) = (3, 4) }
        let executors = try client.taskExecutors
        try await withThrowingTaskGroup { group in
            for index in 0..<90 {
                group.addTask(executorPreference: index % 2 == 0 ? executors[index % 3] : nil) {
                    let response = try await client.send(server.request("/\(index)"))
                    #expect(response.text == "/\(index)")
                }
            }
            try await group.waitForAll()
        }
        #expect(executors.count == 3)
        #expect((3...4).contains(server.connectionCount))
    }

    @Test func aConfigurationThatCannotWorkIsReportedByTheFirstRequest() async throws {
        let request = try DirectRequest(url: "http://a.example.test/")
        #expect(try await DirectClient.testing { $0.loopCount = 0 }.failure(of: request).code == .invalidConfiguration)
        #expect(try await DirectClient.testing { $0.userAgent = "a\nb" }.failure(of: request).code == .invalidRequest)
    }

    @Test func extremeOptionsDoNotTrap() async throws {
        let server = try TestServer.answering(.http2)
        let client = DirectClient.testing {
            $0.connections.keepAlive = TCPKeepAlive(idle: .seconds(Int64.max), interval: .seconds(-1), count: .max)
            ($0.connections.http2StreamWindow, $0.connections.http2ConnectionWindow, $0.connections.maxPerOrigin) = (
                .max, .min, .max
            )
            ($0.connections.maxAge, $0.connections.idleTimeout, $0.connections.maxWaitingRequests) = (
                .seconds(Int64.max), .seconds(-5), .min
            )
            ($0.options.totalTimeout, $0.options.silenceTimeout, $0.options.maxBodyBytes) = (
                .seconds(Int64.max), .seconds(Int64.max), .max
            )
        }
        #expect(try await client.send(server.request()).text == "ok")
        #expect(
            try await client.failure(of: server.request().with { $0.options.totalTimeout = .seconds(-1) }).code
                == .timedOut)
    }
}
