import DirectHTTP
import Testing

@Suite(.takesTurns) struct InspectTests {
    let dhttp = CommandRunner()

    /// An HTTPDNS service that answers with `address`.
    func inspect(_ flags: [String], service address: String, environment: [String: String] = [:]) async throws
        -> Program.Result
    {
        let service = try TestServer.service(AlibabaStandIn(ipv4: [address], ipv6: []).answer)
        defer { withExtendedLifetime(service) {} }
        return try await dhttp.run(
            ["inspect", "--oauth2-bearer", "token", "--httpdns", "alibaba", "--httpdns-account", "100000"]
                + ["--httpdns-endpoint", service.origin] + flags,
            environment: environment.merging(["DHTTP_HTTPDNS_SECRET": AlibabaStandIn.secret]) { $1 })
    }

    @Test(.needsLinux, .needs("cc"), arguments: [false, true])
    func aSystemAnswerThatATransferWouldNotUseGetsNoRequest(skipsVerification: Bool) async throws {
        let tls = skipsVerification ? ServerTLS() : nil
        let honest = try TestServer.answering(tls: tls, port: freePort())
        let other = try TestServer.answering(tls: tls, address: .loopback(2), port: honest.port)
        let environment = try await dhttp.scratch.preloading(
            """
            int getaddrinfo(char *name, char *service, void *hints, void *result) {
                int (*real)(char *, char *, void *, void *) = dlsym(RTLD_NEXT, "getaddrinfo");
                return real("127.0.0.2", service, hints, result);
            }
            """)
        let flags = [honest.url()] + (skipsVerification ? ["-k"] : [])
        let result = try await inspect(flags, service: "127.0.0.1", environment: environment)
        #expect(result.status == 6)
        #expect(result.text.contains("Good for a.example.test: 127.0.0.1."))
        #expect([honest.requests.count, other.connectionCount] == [1, 0])

        let allowed = try await inspect(
            flags + ["--unsafe-dns-fallback"], service: "127.0.0.1", environment: environment)
        #expect(allowed.status == 0)
        #expect(other.requests.count == 1)
    }

    @Test(.needsLoopbackAddresses) func besideGivenAddressesAResolversAreOnlyConnectedTo() async throws {
        let given = try TestServer.answering(port: freePort())
        let other = try TestServer.answering(address: .loopback(2), port: given.port)
        let result = try await inspect([given.url(), "--ip", "127.0.0.1"], service: "127.0.0.2")
        #expect(result.status == 0)
        #expect(result.text.contains("127.0.0.2 is odd: it got no request"))
        #expect([given.requests.count, other.requests.count] == [1, 0])
    }

    @Test func aClientErrorIsBadUnlessItIsExpected() async throws {
        let server = try TestServer.answering { _ in Answer(404) }
        let result = try await dhttp("inspect", server.url("/health"))
        #expect(result.status == 22)
        #expect(result.text.contains("--expect-status"))
        #expect(try await dhttp("inspect", server.url("/health"), "--expect-status", "404").status == 0)
    }

    @Test(arguments: Wire.allCases) func aWebSocketIsOpened(wire: Wire) async throws {
        let server = try TestServer(wire) { try WebSocketPeer($0).echo() }
        let result = try await dhttp("inspect", "wss://a.example.test:\(server.port)/")
        #expect(result.status == 0, "\(result.text)")
        #expect(server.requests.map { $0.headers["sec-websocket-version"] } == ["13"])
    }

    @Test func aServerThatDoesNotUpgradeIsBad() async throws {
        let server = try TestServer.answering()
        #expect(try await dhttp("inspect", "wss://a.example.test:\(server.port)/").status == 22)
    }

    @Test func aCheckThatCannotBeMadeIsRefused() async throws {
        let server = try TestServer.answering(tls: nil)
        #expect(try await dhttp("inspect", server.url(), "--expires-within", "30").status == 2)
        #expect(try await dhttp("inspect", "ws://a.example.test:\(server.port)/", "--expect-body", "ok").status == 2)
    }
}
