import DirectHTTP
import Testing

@Suite(.timeLimited) struct TLSProxyTests {
    static let certificate = TestCertificate(names: ["proxy.test"])

    func makeClient(port: UInt16, trust: TrustPolicy? = nil) throws -> DirectClient {
        try DirectClient.onManualClock {
            $0.options.proxies = .all(try Proxy("https://user:pw@proxy.test:\(port)"))
            $0.options.proxies?.trust = trust
            try $0.routes.add(host: "proxy.test", addresses: [.loopback(2), .loopback])
        }
    }

    static func startProxy() async throws -> (proxy: Daemon, stunnel: Daemon) {
        let proxy = try await ProxyTests.start("http")
        let stunnel = try await Daemon("stunnel4") { scratch, port in
            let keys = try scratch.write("keys.pem", Self.certificate.pem + Self.certificate.keyPEM)
            let service = "[proxy]\naccept = 127.0.0.1:\(port)\nconnect = 127.0.0.1:\(proxy.port)\ncert = \(keys)\n"
            return [try scratch.write("conf", "foreground = yes\nsyslog = no\npid =\n" + service)]
        }
        return (proxy, stunnel)
    }

    @Test(.needs("tinyproxy", "stunnel4"), arguments: Wire.allCases, [true, false])
    func tinyproxyBehindStunnelCarriesLargeBodiesBothWays(wire: Wire, isSecure: Bool) async throws {
        let (proxy, stunnel) = try await Self.startProxy()
        let server = try TestServer.answering(wire, tls: isSecure ? ServerTLS() : nil) { Answer(body: $0.body) }
        let (client, body) = (try makeClient(port: stunnel.port), noise(3 << 20))
        for round in 0..<2 {
            let response = try await client.send(server.request(method: .post, body: .bytes(body)))
            #expect(response.body.isSame(as: body))
            #expect(response.version == wire.version)
            #expect(response.metrics.connection?.proxy?.port == stunnel.port)
            #expect(response.metrics.isConnectionReused == (round == 1))
        }
        #expect(!server.requests[0].headers.contains("proxy-authorization"))
        if isSecure {
            #expect(
                try await client.failure(of: server.request(host: "c.example.test")).code == .certificateNameMismatch)
        }
        await client.shutdown()
        try await server.waitUntilDisconnected()
        withExtendedLifetime(proxy) {}
    }

    @Test func anHTTPURLIsForwardedInsideTLS() async throws {
        let proxy = try TestServer.answering(tls: ServerTLS(certificate: Self.certificate))
        #expect(try await makeClient(port: proxy.port).send(DirectRequest(url: "http://plain.test/a")).text == "ok")
        #expect(proxy.requests.map(\.target) == ["http://plain.test/a"])
        #expect(proxy.requests[0].serverName == "proxy.test")
        #expect(proxy.requests[0].headers["proxy-authorization"] == "Basic dXNlcjpwdw==")
    }

    @Test(arguments: ["http", "https"]) func anUntrustedProxyIsSentNothing(scheme: String) async throws {
        let proxy = try TestServer.answering()
        var request = try DirectRequest(url: "\(scheme)://a.example.test/")
        // What is waived for the server is not waived for the proxy.
        request.options.trust = TrustPolicy()
        request.options.trust?.dangerouslySkipsVerification = true
        let error = try await makeClient(port: proxy.port).failure(of: request)
        #expect(error.code == .certificateNameMismatch)
        #expect(error.reason.contains("proxy.test"))
        try await proxy.waitUntilDisconnected()
        #expect(proxy.log.value.bytesReceived == 0)
    }

    @Test func aProxyCanHaveAnchorsOfItsOwn() async throws {
        let root = TestCertificate(authority: "Proxy Root")
        let proxy = try TestServer.answering(
            tls: ServerTLS(certificate: TestCertificate(names: ["proxy.test"], issuer: root)))
        let request = try DirectRequest(url: "http://plain.test/")
        #expect(try await makeClient(port: proxy.port).failure(of: request).code == .certificateUnknownRoot)
        #expect(
            try await makeClient(port: proxy.port, trust: TrustPolicy(anchors: root.anchors)).send(request).text == "ok"
        )
    }
}
