import DirectHTTP
import Testing

@Suite(.timeLimited) struct UnixSocketTests {
    let client = DirectClient.onManualClock()
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    func request(_ url: String, at path: String) throws -> DirectRequest {
        try DirectRequest(url: url).with { $0.options.unixSocketPath = path }
    }

    func serve(_ name: String, _ answer: Answer) throws -> TestServer {
        try TestServer(tls: nil, socketPath: scratch[name]) { try $0.serve { _ in answer } }
    }

    @Test(.needs("nginx")) func nginxIsReachedWithAndWithoutTLS() async throws {
        let (nginx, body) = (try await Daemon.nginx(), noise(3_000_000))
        for (scheme, socket, version) in [("http", "plain.sock", "HTTP/1.1"), ("https", "tls.sock", "HTTP/2.0")] {
            let path = nginx.scratch[socket]
            let response = try await client.send(request("\(scheme)://a.example.test/name", at: path))
            #expect(response.text == "a \(version)")
            #expect(response.metrics.connection?.remote.socketPath == path)
            let file = try request("\(scheme)://a.example.test/files/\(scheme)", at: path)
            try await client.send(file.with { ($0.method, $0.body) = (.put, .bytes(body)) }).validated()
            #expect(try await client.send(file).body.isSame(as: body))
        }
        let wrongName = try request("https://c.example.test/", at: nginx.scratch["tls.sock"])
        #expect(try await client.failure(of: wrongName).code == .certificateNameMismatch)
    }

    @Test func aFullBacklogIsWaitedOut() async throws {
        let server = try serve("s", Answer())
        let request = try request("http://app.test/", at: scratch["s"]).with { $0.options.reusesConnections = false }
        async let calls: Void = inParallel(60) { _ in _ = try await client.send(request) }
        // Nothing tells a client that the backlog has room, so it tries again by the clock.
        try await poll {
            await client.advance(by: .milliseconds(5))
            return server.connectionCount >= 60
        }
        try await calls
        #expect(server.connectionCount == 60)
    }

    @Test func socketsShareNeitherConnectionsNorTheCacheNorAProxy() async throws {
        let servers = try ["a", "b"].map {
            try serve($0, Answer(200, ["Cache-Control": "public, max-age=60"], body: $0))
        }
        let client = try DirectClient.onManualClock {
            ($0.options.cache, $0.options.proxies) = (.memory(), .all(try Proxy("proxy.test")))
        }
        for name in ["a", "b", "a"] {
            #expect(try await client.send(request("http://app.test/", at: scratch[name])).text == name)
        }
        #expect(servers.map(\.requests.count) == [1, 1])
    }

    @Test func aSocketStaysWithItsHostAndOutsideAFilter() async throws {
        let server = try serve("s", .redirect(to: "http://other.test/"))
        let request = try request("http://app.test/", at: scratch["s"])
        #expect(try await client.failure(of: request).code == .nameNotResolved)
        #expect(
            try await DirectClient.onManualClock { $0.addressFilter = .publicOnly }.failure(of: request).code
                == .addressRefused)
        #expect(server.requests.count == 1)
    }

    @Test func aBadPathIsNamed() async throws {
        let missing = try await client.failure(of: request("http://app.test/", at: scratch["none"]))
        #expect(missing.code == .connectFailed)
        #expect(missing.description.contains("unix:" + scratch["none"]))
        for path in ["", "a\0b", scratch[String(repeating: "x", count: 108)]] {
            #expect(try await client.failure(of: request("http://app.test/", at: path)).code == .invalidAddress)
        }
    }
}
