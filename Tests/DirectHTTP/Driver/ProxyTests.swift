import DirectHTTP
import Foundation
import Testing

@Suite(.timeLimited) struct ProxyTests {
    let client = DirectClient.onManualClock()

    static func start(_ scheme: String) async throws -> Daemon {
        guard scheme == "http" else {
            return try await Daemon("microsocks") { ["-i", "127.0.0.1", "-p", "\($1)", "-u", "user", "-P", "pw"] }
        }
        return try await Daemon("tinyproxy") {
            ["-d", "-c", try $0.write("conf", "Port \($1)\nListen 127.0.0.1\nBasicAuth user pw\nLogLevel Error\n")]
        }
    }

    /// Records what it is asked, and refuses.
    func refusingProxy() throws -> TestServer { try TestServer.answering(tls: nil) { _ in Answer(403) } }

    @Test(
        .needsLoopbackAddresses, .needs("tinyproxy", "microsocks"), arguments: Wire.allCases,
        ["http", "socks5", "socks5h"])
    func aChosenAddressIsHonouredThroughARealProxy(wire: Wire, scheme: String) async throws {
        let (proxy, body) = (try await Self.start(scheme), noise(1 << 20))
        let server = try TestServer.answering(wire) { Answer(body: $0.body) }
        var request = try server.request(method: .post, body: .bytes(body))
        request.options.addresses = [.loopback(2), .loopback]
        request.options.proxies = .all(try Proxy("\(scheme)://user:pw@127.0.0.1:\(proxy.port)"))
        let response = try await client.send(request)
        #expect(response.body.isSame(as: body))
        #expect(response.version == wire.version)
        #expect(response.metrics.connection?.proxy?.port == proxy.port)
        #expect(response.metrics.connection?.remote == server.listener.endpoint)
        #expect(server.requests[0].serverName == "a.example.test")
        #expect(!server.requests[0].headers.contains("proxy-authorization"))
        #expect(try await client.send(request).metrics.isConnectionReused)
        #expect(try await !client.send(server.request()).metrics.isConnectionReused)

        for login in ["", "user:hunter2@"] {
            request.options.proxies = .all(try Proxy("\(scheme)://\(login)127.0.0.1:\(proxy.port)"))
            let error = try await client.failure(of: request)
            #expect(error.code == .proxyFailed)
            #expect(!error.serverMayHaveSeenRequest)
            #expect(!error.description.contains("hunter2"))
        }
    }

    @Test(.needs("tinyproxy", "microsocks"), arguments: [true, false], ["http", "socks5h"])
    func aRealProxyResolvesTheNameWhenNoAddressIsChosen(isSecure: Bool, scheme: String) async throws {
        let (proxy, server) = (
            try await Self.start(scheme), try TestServer.answering(tls: isSecure ? ServerTLS() : nil)
        )
        var request = try DirectRequest(url: server.url("/p?q", host: "localhost"))
        request.options.proxies = .all(try Proxy("\(scheme)://user:pw@127.0.0.1:\(proxy.port)"))
        #expect(try await client.send(request).text == "ok")
        #expect(server.requests[0].target == "/p?q")
    }

    @Test(.needsLoopbackAddresses) func whatTheProxyIsAskedDependsOnWhoChoosesTheAddress() async throws {
        struct Fixed: AddressResolver {
            let name = "fixed"
            func resolve(_ host: String) async throws -> ResolverAnswer { ResolverAnswer(addresses: [.loopback(8)]) }
        }
        let proxy = try refusingProxy()
        let client = try DirectClient.onManualClock {
            $0.options.proxies = .all(try Proxy("u:p@proxy.test:\(proxy.port)", headerFields: ["X-Via": "1"]))
            try $0.routes.add(host: "proxy.test", addresses: [.loopback(2), .loopback])
            try $0.routes.add(host: "mapped.test", addresses: [.loopback6])
            var step = ResolverStep(Fixed())
            try step.serve(only: ["resolved.test"])
            $0.resolving.chain = [step]
        }
        #expect(try await client.send(DirectRequest(url: "http://plain.test/a?b")).status == 403)
        for url in ["https://plain.test/", "https://mapped.test/", "http://mapped.test/", "https://resolved.test:444/"]
        {
            #expect(try await client.failure(of: DirectRequest(url: url)).reason.contains("403"))
        }
        #expect(
            proxy.requests.map { "\($0.method) \($0.target)" } == [
                "GET http://plain.test/a?b", "CONNECT plain.test:443", "CONNECT [::1]:443", "CONNECT [::1]:80",
                "CONNECT 127.0.0.8:444", "CONNECT resolved.test:444",
            ])
        #expect(
            proxy.requests.allSatisfy {
                $0.headers["x-via"] == "1" && $0.headers["proxy-authorization"] == "Basic dTpw"
            })
    }

    @Test func anAddressFilterCannotBeSidesteppedThroughAProxy() async throws {
        let proxy = try refusingProxy()
        let client = try DirectClient.onManualClock {
            ($0.options.proxies, $0.addressFilter) = (.all(try Proxy("127.0.0.1:\(proxy.port)")), .publicOnly)
            $0.resolving.usesSystemResolver = true
        }
        for url in ["http://localhost/", "https://127.0.0.1/"] {
            #expect(try await client.failure(of: DirectRequest(url: url)).code == .addressRefused)
        }
        #expect(proxy.connectionCount == 0)
    }

    @Test(arguments: [
        ("a.test", "http://a.test", true), ("a.test", "http://x.A.test.", true), (" x, .a.test", "http://a.test", true),
        ("*.a.test", "http://b.a.test", true),
        ("a.test", "http://ba.test", false), ("a.test:81", "http://a.test", false),
        ("a.test:81", "http://a.test:81", true), ("*", "http://a.test", true),
        ("127.0.0.0/8", "http://127.0.0.9", true), ("127.0.0.1", "http://localhost", false),
        ("::1", "http://[::1]", true), ("", "http://a.test", false),
    ])
    func noProxyIsMatchedOnTheName(list: String, url: String, isDirect: Bool) throws {
        let url = try DirectURL(url)
        #expect(ProxyBypass(list, idna: IDNA.toASCII).covers(url.parsedHost, port: url.port) == isDirect)
    }

    @Test func proxiesAreParsedAsCurlDoes() throws {
        #expect(
            try ["p.test", "HTTP://p.test:80/", "socks5h://u:p@[::1]:443"].map { try Proxy($0).description } == [
                "http://p.test:1080", "http://p.test:80", "socks5h://[::1]:443",
            ])
        for text in ["", "ftp://p.test", "socks4://p.test", "http://u:hunter2@"] {
            #expect(#expect(throws: DirectError.self) { try Proxy(text) }?.description.contains("hunter2") == false)
        }
    }

    @Test(arguments: [
        ("http", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n".bytes),
        ("socks5", [5, 2, 1, 0, 5, 0, 0, 3, 2, 65, 66, 0, 80]),
    ])
    func theHandshakeEndsExactlyWhereTheTunnelBegins(scheme: String, reply: [UInt8]) throws {
        for pieces in (reply + "rest".bytes).everySplit {
            var handshake = TunnelHandshake(through: try Proxy("\(scheme)://u:p@p.test"), to: Host(.loopback), port: 1)
            var (input, step) = ([UInt8](), TunnelHandshake.Step.needsInput)
            for piece in pieces {
                input += piece
                while step != .established {
                    step = try handshake.receive(&input)
                    if step == .needsInput { break }
                }
            }
            #expect(step == .established)
            #expect(input.text == "rest")
        }
    }

    @Test(.takesTurns) func onlyTheCommandReadsTheEnvironmentUnasked() async throws {
        let (dhttp, proxy, server) = (CommandRunner(), try refusingProxy(), try TestServer.answering())
        let address = "127.0.0.1:\(proxy.port)"
        let cases: [([String], [String: String], Int32)] = [
            ([], ["https_proxy": address], 97), ([], ["ALL_PROXY": address], 97), ([], ["http_proxy": address], 0),
            (["-x", address], [:], 97),
            ([], ["HTTPS_PROXY": address, "no_proxy": "example.test"], 0),
            (["--noproxy", "*"], ["https_proxy": address], 0), (["-x", ""], ["https_proxy": address], 0),
            (["-x", "127.0.0.1:\(freePort())"], [:], 7), (["-x", "nowhere.test"], [:], 5),
            ([], ["https_proxy": "ftp://x"], 2),
        ]
        for (flags, environment, status) in cases {
            let result = try await dhttp.run(
                flags + ["--no-system-dns", "--ip", "127.0.0.1", server.url()], environment: environment)
            #expect(result.status == status, "\(flags) \(environment): \(result.errors)")
        }
    }

    @Test(.needsLoopbackAddresses) func aSilentAddressOfTheProxyGivesWayToTheNext() async throws {
        let proxy = try TestServer.answering(tls: nil, port: freePort()) { _ in Answer(403) }
        let (hole, isRefused) = (try BlackHole(address: .loopback(2), port: proxy.port), Latch())
        let client = try DirectClient.onManualClock {
            ($0.options.proxies, $0.connections.raceDelay) = (
                .all(try Proxy("proxy.test:\(proxy.port)")), .milliseconds(10)
            )
            $0.connections.observer = { if $0.kind == .failed { isRefused.open() } }
            try $0.routes.add(host: "proxy.test", addresses: [hole.endpoint.address, .loopback])
        }
        let request = try DirectRequest(url: "https://a.test/").with { $0.options.addresses = [.loopback] }
        async let error = client.failure(of: request)
        try await client.waitUntilConnecting()
        await client.advance(by: .milliseconds(10))
        try await isRefused.wait()
        // The silent address might still do better, and has until the connect timeout.
        await client.advance(by: Interval(.seconds(testTimeout)))
        #expect(try await error.reason.contains("403"))
    }

    @Test(arguments: [true, false]) func aProxyThatKnowsOnlyNamesIsGivenTheName(usesResolver: Bool) async throws {
        let server = try TestServer.answering()
        let proxy = try TestServer(tls: nil) { peer in
            let request = try peer.readRequest()
            guard request.target.hasPrefix("localhost:") else { return try peer.send(Answer(403), to: request) }
            try peer.write("HTTP/1.1 200 OK\r\n\r\n")
            let (inner, outer) = (try TestSocket(connectedTo: server.listener.endpoint), peer.socket)
            Thread.detachNewThread { while case let bytes = inner.receive(), !bytes.isEmpty { try? outer.send(bytes) } }
            while case let bytes = outer.receive(), !bytes.isEmpty { try inner.send(bytes) }
            inner.shutDown()
        }
        let client = try DirectClient.onManualClock {
            $0.options.proxies = .all(try Proxy(proxy.origin))
            $0.resolving.usesSystemResolver = true
            if usesResolver {
                $0.resolving.add(ScriptedResolver("first", [.loopback]))
            } else {
                $0.options.addressFamily = .ipv4
            }
        }
        for _ in 0..<2 { #expect(try await client.send(server.byName(host: "localhost")).text == "ok") }
        #expect(proxy.requests.map(\.target) == ["127.0.0.1:\(server.port)", "localhost:\(server.port)"])
        #expect(
            try await client.failure(of: server.request(host: "localhost")).advice?.contains("only to names") == true)
    }

    @Test func aSOCKSProxyThatTakesNoMethodDoesNotBlameThePassword() async throws {
        let proxy = try TestServer(tls: nil) { peer in
            _ = try peer.read(4)
            try peer.write([5, 0xFF])
        }
        let request = try proxy.request().with {
            $0.options.proxies = .all(try Proxy("socks5://u:p@127.0.0.1:\(proxy.port)"))
        }
        #expect(try await client.failure(of: request).reason.contains("does not admit this client"))
    }
}
