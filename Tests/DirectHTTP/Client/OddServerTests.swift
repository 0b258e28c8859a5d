import DirectHTTP
import Foundation
import Testing

/// What browsers and curl accept.
@Suite(.takesTurns) struct OddServerTests {
    let client = DirectClient.testing()

    func server(sending text: String) throws -> TestServer {
        try TestServer { peer in
            while true {
                try peer.readRequest()
                try peer.write("HTTP/1.1 200 OK\r\n" + text)
            }
        }
    }

    @Test func aMalformedHeaderIsLeftOut() async throws {
        let server = try server(
            sending: "A: 1\r\nCache Control: private\r\n folded\r\n: x\r\nContent-Length: 2\r\n\r\nok")
        let response = try await client.send(server.request())
        #expect(response.headerFields == ["A": "1", "Content-Length": "2"])
        #expect(response.text == "ok")
    }

    @Test(arguments: ["Content-Length: 1", "Transfer-Encoding: chunked"])
    func chunksWinOnceAndEndTheConnection(rival: String) async throws {
        let server = try server(sending: "\(rival)\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
        for _ in 0..<2 {
            let response = try await client.send(server.request())
            #expect(response.text == "ok")
            #expect(!response.headerFields.contains("content-length"))
        }
        #expect(server.connectionCount == 2)
    }

    @Test(arguments: ["Transfer-Encoding: identity", "Content-Encoding: UTF-8"])
    func aLabelThatIsNoCodingChangesNothing(label: String) async throws {
        let server = try server(sending: "\(label)\r\nContent-Length: 2\r\n\r\nok")
        let response = try await client.send(server.request())
        #expect(response.text == "ok")
        #expect(response.headerFields.count == 2)
    }

    @Test(arguments: [("\r\n".bytes, 2), ([UInt8](repeating: 0, count: 1024), 1024), ([], 0)])
    func aShortTailAfterGzipIsIgnoredAndCounted(tail: [UInt8], count: Int) async throws {
        let server = try TestServer.answering { _ in
            Answer(headers: ["Content-Encoding": "gzip"], body: "text".bytes.gzipped + tail)
        }
        let response = try await client.send(server.request())
        #expect(response.text == "text")
        #expect(response.metrics.ignoredTrailingBytes == count)
    }

    @Test func aTailThatBeginsAnotherMemberIsAnError() async throws {
        let server = try TestServer.answering { _ in
            Answer(headers: ["Content-Encoding": "gzip"], body: "text".bytes.gzipped + [0x1F, 0x8B])
        }
        #expect(try await client.failure(of: server.request()).code == .decodingFailed)
    }

    @Test(arguments: [true, false]) func aServerThatRequiresHTTP1GetsIt(byGoAway: Bool) async throws {
        let contexts = [ServerContext(ServerTLS(), wire: .http2), ServerContext(ServerTLS(), wire: .http1)]
        let (log, refused) = (Watched(TestServer.Log()), Watched(0))
        let listener = try Listener { socket, number in
            var hello = [UInt8](repeating: 0, count: 4096)
            recv(socket.descriptor, &hello, 4096, Int32(MSG_PEEK))
            let offersHTTP2 = [3, 12].contains { hello.contains([0, $0, 2] + "h2".bytes) }
            let peer = try Peer(
                socket: socket, number: number, wire: offersHTTP2 ? .http2 : .http1,
                context: contexts[offersHTTP2 ? 0 : 1], log: log)
            guard offersHTTP2 else { return try peer.serve { Answer(body: $0.body) } }
            let stream = try peer.readHead().stream
            refused.update { $0 += 1 }
            try peer.send(byGoAway ? .goAway(lastStream: 0, code: 13) : .reset(stream, code: 13))
            peer.waitForClose()
        }
        var request = try DirectRequest(
            method: .post, url: "https://a.example.test:\(listener.endpoint.port)/", body: .text("once"))
        request.options.addresses = [.loopback]
        request.options.reusesConnections = false
        for _ in 0..<2 { #expect(try await client.send(request).text == "once") }
        #expect(refused.value == 1)
        request.options.protocols = .http2Only
        #expect(try await client.failure(of: request).reason.contains("requires HTTP/1.1"))
    }

    @Test func aBadProxyVariableFailsOnlyTheRequestsThatWouldUseIt() async throws {
        let (server, dhttp) = (try TestServer.answering(tls: nil), CommandRunner())
        let environment = ["ALL_PROXY": "socks://127.0.0.1:1", "http_proxy": server.origin]
        #expect(try await dhttp.run(["http://a.example.test/"], environment: environment).text == "ok")
        let refused = try await dhttp.run(["https://a.example.test/"], environment: environment)
        #expect(refused.status == 2)
        #expect(refused.errors.contains("ALL_PROXY"))
    }

    @Test(arguments: [("127.0.0.1", "a=1"), ("localhost", "a=1"), ("app.localhost", "a=1"), ("a.example.test", "")])
    func onlyALoopbackURLGetsSecureCookiesInCleartext(host: String, sent: String) async throws {
        let server = try TestServer.answering(tls: nil) {
            Answer(200, ["Set-Cookie": "a=1; Secure"], body: $0.headers["cookie"] ?? "")
        }
        let client = DirectClient.testing { $0.options.cookieJar = CookieJar() }
        _ = try await client.send(server.request(host: host))
        #expect(try await client.send(server.request(host: host)).text == sent)
    }

    @Test func noResolverSendsLocalhostElsewhere() async throws {
        let (server, resolver) = (
            try TestServer.answering(tls: nil), ScriptedResolver("first", [try IPAddress("192.0.2.1")])
        )
        let client = DirectClient.resolving(with: resolver) { $0.addressFilter = AddressFilter { $0.isLoopback } }
        #expect(try await client.send(server.byName(host: "app.localhost")).text == "ok")
        #expect(resolver.count == 0)
        #expect(try await client.failure(of: server.byName(host: "localhost")).code == .nameNotResolved)
    }

    @Test func withAnAddressInTheURLCookiesGoByTheHostHeader() async throws {
        let server = try TestServer.answering(tls: nil) {
            Answer(200, ["Set-Cookie": "new=1"], body: $0.headers["cookie"] ?? "")
        }
        let jar = CookieJar()
        for cookie in ["old=1", "secret=1; Secure"] {
            jar.setCookie(cookie, from: try DirectURL("https://a.example.test/"))
        }
        let client = DirectClient.testing { $0.options.cookieJar = jar }
        func send(to host: String) async throws -> String {
            try await client.send(server.request(host: host).with { $0.headerFields["Host"] = "A.example.test:80" })
                .text
        }
        #expect(try await send(to: "127.0.0.1") == "old=1")
        #expect(try await send(to: "127.0.0.1") == "old=1; new=1")
        #expect(try await send(to: "b.example.test") == "")
    }

    @Test(.needsNamespaces, .inNamespaces) func aLinkLocalAddressCarriesItsZone() async throws {
        try #require(try await Program("ip").run(["address", "add", "fe80::7/64", "dev", "lo", "nodad"]).status == 0)
        let address = try IPAddress("fe80::7%lo")
        let server = try TestServer.answering(tls: nil, address: address, port: 8080) {
            Answer(body: $0.headers["host"] ?? "")
        }
        let response = try await client.send(DirectRequest(url: "http://[fe80::7%25lo]:8080/"))
        #expect(response.text == "[fe80::7]:8080")
        #expect(response.url.absoluteString == "http://[fe80::7%25lo]:8080/")
        #expect(try await CommandRunner().run(["--ip", "fe80::7%lo", server.url()]).text == "a.example.test:8080")
        #expect(try await SystemResolver().resolve("fe80::7%lo").addresses == [address])
    }
}
