import DirectHTTP
import Testing

@Suite(.takesTurns) struct WebSocketHandshakeTests {
    static let websockets = """
        import ssl, sys
        from websockets.sync.server import serve

        def echo(socket):
            for message in socket:
                socket.close(4001, "asked") if message == "close" else socket.send(message)

        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(sys.argv[2])
        serve(echo, "127.0.0.1", int(sys.argv[1]), ssl=tls, select_subprotocol=lambda _, offered: (offered or [None])[-1]).serve_forever()
        """
    static let hypercorn = """
        import asyncio, sys
        from hypercorn.asyncio import serve
        from hypercorn.config import Config

        async def echo(scope, receive, send):
            while scope["type"] == "websocket" and (event := await receive())["type"] != "websocket.disconnect":
                accept = {"type": "websocket.accept", "subprotocol": (scope["subprotocols"] or [None])[-1]}
                await send(accept if event["type"] == "websocket.connect" else {**event, "type": "websocket.send"})

        asyncio.run(serve(echo, Config.from_mapping(bind=f"127.0.0.1:{sys.argv[1]}", certfile=sys.argv[2], keyfile=sys.argv[2])))
        """

    static func start(_ wire: Wire) async throws -> Daemon {
        try await Daemon(Program.python) { scratch, port in
            let keys = try scratch.write("keys.pem", TestCertificate.server.pem + TestCertificate.server.keyPEM)
            return ["-c", wire == .http1 ? websockets : hypercorn, "\(port)", keys]
        }
    }

    @Test(.needsPython, .needs("tinyproxy"), arguments: Wire.allCases, [false, true])
    func realServersAreReachedAtAChosenAddress(wire: Wire, usesProxy: Bool) async throws {
        let (server, proxy) = (try await Self.start(wire), try await ProxyTests.start("http"))
        let client = try DirectClient.testing {
            $0.options.addresses = [.loopback]
            $0.options.proxies = usesProxy ? .all(try Proxy("user:pw@127.0.0.1:\(proxy.port)")) : nil
        }
        var options = DirectWebSocket.Options()
        options.subprotocols = ["v1", "V2"]
        let socket = try await client.openWebSocket(
            DirectRequest(url: "wss://a.example.test:\(server.port)/"), options: options)
        #expect(socket.head.version == wire.version)
        #expect(socket.subprotocol == "V2")
        #expect(socket.isCompressed)
        #expect((socket.metrics.connection?.proxy != nil) == usesProxy)
        let messages = (0..<20).map {
            $0 % 2 == 0 ? DirectWebSocket.Message.text(sampleJSON(records: $0 * 20).text) : .binary(noise($0 * 9000))
        }
        async let received =
            socket.prefix(messages.count).reduce(into: []) { $0.append($1) } as [DirectWebSocket.Message]
        for message in messages { try await socket.send(message) }
        #expect(try await received == messages)
        try await socket.close()
        let stranger = try DirectRequest(url: "wss://c.example.test:\(server.port)/")
        #expect(try await failure { try await client.openWebSocket(stranger) }.code == .certificateNameMismatch)
        withExtendedLifetime((server, proxy)) {}
    }

    @Test(.needsPython, .needs("nginx")) func aServerWhoseHTTP2LacksWebSocketsGetsHTTP1ForThemAlone() async throws {
        let backend = try await Self.start(.http1)
        let upgrade =
            "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
        let nginx = try await Daemon.nginx(
            extra: "location /ws { proxy_pass https://127.0.0.1:\(backend.port); \(upgrade) }")
        let client = DirectClient.testing()
        #expect(try await client.openWebSocket(nginx.request("/ws", over: .http2)).head.version == .http11)
        #expect(try await client.send(nginx.request("/name", over: .http2)).version == .http2)
        withExtendedLifetime((backend, nginx)) {}
    }

    @Test(arguments: Wire.allCases) func theHandshakeIsACallLikeAnyOther(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            while case let request = try WebSocketPeer.readHandshake(from: peer) {
                guard request.target == "/next" else {
                    try peer.send(Answer(307, ["Location": "/next", "Set-Cookie": "a=1"]), to: request)
                    continue
                }
                guard request.headers.contains("authorization") else {
                    try peer.send(Answer(401, ["WWW-Authenticate": "Basic realm=\"r\""]), to: request)
                    continue
                }
                try WebSocketPeer(peer, accepting: request, headers: ["Set-Cookie": "b=2"]).echo()
            }
        }
        let jar = CookieJar()
        let client = DirectClient.testing {
            $0.interceptors = [
                Intercepting { request, next in try await next(request.with { $0.headerFields["X-Call"] = "1" }) }
            ]
            $0.attemptInterceptors = [
                Intercepting { request, next in try await next(request.with { $0.headerFields["X-Try"] = "1" }) }
            ]
            ($0.options.cookieJar, $0.options.credentials) = (jar, .digestOrBasic(user: "u", password: "p"))
        }
        let socket = try await client.openWebSocket(server.request())
        try await socket.send("x")
        #expect(try await socket.receive() == .text("x"))
        #expect(["cookie", "x-call", "x-try"].map { server.requests.last?.headers[$0] } == ["a=1", "1", "1"])
        #expect(jar.fileContents.text.contains("\tb\t2"))
    }

    @Test(arguments: Wire.allCases) func aRefusalKeepsTheResponse(wire: Wire) async throws {
        let server = try TestServer(wire) { peer in
            try peer.send(Answer(403, ["X-Why": "1"], body: "no"), to: WebSocketPeer.readHandshake(from: peer))
            peer.waitForClose()
        }
        let error = try await failure { try await DirectClient.testing().openWebSocket(server.request()) }
        #expect(error.code == .unexpectedStatus)
        #expect(error.response?.status == .forbidden)
        #expect(error.response?.text == "no")
    }

    @Test(
        arguments: [
            ["Sec-WebSocket-Accept": "AAAA"], ["Upgrade": "h2c"], ["Sec-WebSocket-Protocol": "other"],
            ["Sec-WebSocket-Extensions": "x-other"],
            ["Sec-WebSocket-Extensions": "permessage-deflate; client_max_window_bits=7"],
            ["Sec-WebSocket-Extensions": "permessage-deflate; server_no_context_takeover; server_no_context_takeover"],
        ] as [HeaderFields])
    func aWrongAnswerIsRefused(headers: HeaderFields) async throws {
        let server = try TestServer { try WebSocketPeer($0, headers: headers).echo() }
        #expect(
            try await failure { try await DirectClient.testing().openWebSocket(server.request()) }.code
                == .webSocketFailed)
        try await server.waitUntilDisconnected()
    }

    @Test(.needsPython) func theCommandSendsLinesAndPrintsMessages() async throws {
        let (server, dhttp) = (try await Self.start(.http1), CommandRunner())
        let url = "wss://a.example.test:\(server.port)/"
        let closed = try await dhttp(url, "--linger", "0", "--proto", "=wss", input: "é\r\n\ntwo\nclose")
        #expect(closed.text == "é\n\ntwo\n")
        #expect(closed.errors.contains(#"(56) The server closed the WebSocket with 4001 "asked""#))
        #expect(try await dhttp(url, "--linger", "1ms").status == 0)
        #expect(try await dhttp(url, "--linger", "0", "-m", "1").status == 28)
        withExtendedLifetime(server) {}
    }
}
