import DirectHTTP
import Testing

@Suite(.takesTurns, .needsHTTP3) struct HTTP3Tests {
    let client = DirectClient.testing()

    @Test(arguments: QUICServer.allCases) func bodiesAreExactBothWays(kind: QUICServer) async throws {
        let (server, file, text) = (try await kind.start(), noise(3_000_000), sampleJSON(records: 5000))
        try server.scratch.write("file", file)
        try await inParallel(3) { _ in
            let response = try await client.send(server.request("/files/file", using: .http3Only))
            #expect(response.version == .http3)
            #expect(response.body.isSame(as: file))
        }
        var upload = try server.request(kind == .nginx ? "/files/upload" : "/echo", using: .http3Only)
        (upload.method, upload.body) = (.put, .bytes(text))
        let response = try await client.send(upload)
        #expect(response.metrics.isConnectionReused)
        #expect(try (kind == .nginx ? server.scratch.read("upload") : response.body).isSame(as: text))
    }

    @Test func droppedDoubledAndLateDatagramsChangeNothing() async throws {
        let (server, body) = (try await QUICServer.nginx.start(), noise(1_000_000))
        let relay = try DatagramRelay(to: server.port, oneIn: 30)
        let request = try server.request("/files/file", using: .http3Only, at: relay.port)
        #expect(try await client.send(request.with { ($0.method, $0.body) = (.put, .bytes(body)) }).status == 201)
        #expect(try await client.send(request).body.isSame(as: body))
        withExtendedLifetime((server, relay)) {}
    }

    @Test func aNetworkThatGoesDarkGivesAnError() async throws {
        let server = try await QUICServer.nginx.start()
        try server.scratch.write("file", noise(3_000_000))
        let relay = try DatagramRelay(to: server.port, darkAfter: 200_000)
        let client = DirectClient.testing {
            ($0.connections.http2PingAfter, $0.connections.http2PingTimeout) = (.milliseconds(100), .seconds(1))
        }
        let error = try await client.failure(of: server.request("/files/file", using: .http3Only, at: relay.port))
        #expect(error.code == .receiveFailed)
        #expect(error.reason.contains("PING"))
        withExtendedLifetime((server, relay)) {}
    }

    @Test func redirectsCookiesDecodingTheCacheAndResumptionWork() async throws {
        let (server, text, scratch) = (try await QUICServer.nginx.start(), sampleJSON(records: 2000), try Scratch())
        try server.scratch.write("text.json", text)
        let client = try DirectClient.testing {
            ($0.options.cookieJar, $0.options.cache) = (
                CookieJar(), try .disk(directory: scratch.path, capacity: 1 << 20)
            )
        }
        #expect(try await client.send(server.request("/moved", using: .http3Only)).text == "HTTP/3.0 crumb")
        let request = try server.request("/files/text.json", using: .http3Only)
        #expect(try await client.send(request).metrics.contentEncoding == "gzip")
        let cached = try await client.send(request)
        #expect(cached.body == text)
        #expect(cached.metrics.connection == nil)
        let fresh = try server.request("/name", using: .http3Only).with { $0.options.reusesConnections = false }
        #expect(try await client.send(fresh).metrics.connection?.tls?.isResumed == true)
        withExtendedLifetime((server, scratch)) {}
    }

    @Test func limitsOnStreamsAndRequestsLoseNone() async throws {
        let server = try await QUICServer.nginx.start(extra: "keepalive_requests 50; http3_max_concurrent_streams 16;")
        let request = try server.request("/name", using: .http3Only).with { $0.method = .post }
        try await inParallel(300) { _ in _ = try await client.send(request).validated() }
        try await poll { try server.scratch.read("requests").count { $0 == 10 } == 300 }
    }

    @Test func aStalledReaderHoldsBackOnlyItsOwnStream() async throws {
        let (server, file) = (try await QUICServer.nginx.start(), noise(8_000_000))
        try server.scratch.write("file", file)
        let request = try server.request("/files/file", using: .http3Only)
        let stalled = try await client.open(request)
        #expect(try await client.send(request).metrics.isConnectionReused)
        // nginx logs a request when it has sent all of it.
        try await poll { try server.scratch.read("requests").count { $0 == 10 } == 1 }
        var body: [UInt8] = []
        for try await piece in stalled.body { body += piece }
        #expect(body.isSame(as: file))
    }

    @Test func trailersGoBothWays() async throws {
        let server = try await QUICServer.aioquic.start()
        var request = try server.request("/echo", using: .http3Only)
        (request.method, request.body) = (
            .post, DirectRequest.Body.bytes("hello".bytes).withTrailers { ["X-Sum": "5"] }
        )
        let response = try await client.send(request)
        #expect(response.text == "hello")
        #expect(response.trailers["x-sum"] == "5")
        withExtendedLifetime(server) {}
    }

    @Test(arguments: ["/rejected-once", "/goaway-once"]) func aPostThatWasNotProcessedIsSentAgain(path: String)
        async throws
    {
        let server = try await QUICServer.aioquic.start()
        #expect(try await client.send(server.request(path, using: .http3Only).with { $0.method = .post }).text == "ok")
    }

    static let endings: [(String, DirectError.Code)] = [
        ("/short", .http3StreamFailed), ("/reset", .http3StreamFailed), ("/rejected-late", .http3StreamFailed),
        ("/closed", .truncatedResponse),
        ("/many-headers", .headTooLarge),
    ]

    @Test(arguments: endings) func aBrokenResponseIsAnError(path: String, code: DirectError.Code) async throws {
        let server = try await QUICServer.aioquic.start()
        let request = try server.request(path, using: .http3Only).with { $0.method = .post }
        #expect(try await client.failure(of: request).code == code)
        #expect(try await client.send(server.request("/", using: .http3Only)).text == "ok")
    }

    @Test func aDroppedResponseStopsItsStream() async throws {
        let server = try await QUICServer.aioquic.start()
        _ = try await client.open(server.request("/unfinished", using: .http3Only))
        try await poll { try server.scratch.read("out").text.contains("StopSendingReceived") }
        #expect(try await client.send(server.request("/", using: .http3Only)).metrics.isConnectionReused)
    }

    @Test func theCommandSpeaksIt() async throws {
        let (server, dhttp) = (try await QUICServer.nginx.start(), CommandRunner())
        #expect(try await dhttp("--http3-only", "-w", "%{http_version}", server.url("/name")).text == "HTTP/3.0 3")
        #expect(
            try await dhttp("load", "--http3-only", "-n", "50", "-c", "2", "-m", "4", server.url("/name")).status == 0)
        #expect(try await dhttp("inspect", "--http3-only", server.url("/name")).status == 0)
        try await poll { try server.scratch.read("requests").text.ranges(of: "HTTP/3.0").count == 52 }
    }
}
