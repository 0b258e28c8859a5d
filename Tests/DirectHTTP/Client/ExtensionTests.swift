import DirectHTTP
import Foundation
import Testing

/// Interceptors, observers and the conveniences.
@Suite(.takesTurns) struct ExtensionTests {
    struct Tagging: Interceptor {
        let tag: String

        func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
            guard request.url.path != "/canned" else {
                return InterceptedResponse(head: ResponseHead(status: 299, url: request.url), body: tag.bytes)
            }
            var response = try await next(request.with { $0.headerFields.append("X-Tags", tag) })
            response.head.headerFields.append("X-Tags", tag)
            return response
        }
    }

    struct Repeating: Interceptor {
        func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
            _ = try await next(request)
            return try await next(request)
        }
    }

    @Test func interceptorsWrapACallInOrderAndCanAnswerIt() async throws {
        let server = try TestServer.answering {
            $0.target == "/" ? .redirect(to: "/to") : Answer(body: $0.headers["x-tags"] ?? "")
        }
        let client = DirectClient.testing { $0.interceptors = [Tagging(tag: "a"), Tagging(tag: "b")] }
        let response = try await client.send(server.request())
        #expect(response.text == "a, b")
        #expect(response.headerFields["x-tags"] == "b, a")
        #expect(try await client.send(server.request("/canned")).text == "a")
        #expect(server.requests.count == 2)
    }

    @Test func aResponseThatAnInterceptorDropsIsFreed() async throws {
        let server = try TestServer { peer in
            let request = try peer.readRequest()
            if peer.number == 0 {
                try peer.sendHead(to: request)
            } else {
                try peer.send(Answer(body: "second"), to: request)
            }
            peer.waitForClose()
        }
        #expect(
            try await DirectClient.testing { ($0.interceptors, $0.connections.maxPerOrigin) = ([Repeating()], 1) }.send(
                server.request()
            ).text == "second")
    }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases) func observersSeeEachStepAndTheProgress(wire: Wire)
        async throws
    {
        let (events, body) = (Watched<[ClientEvent]>([]), noise(600_000))
        let server = try TestServer.answering(wire) {
            $0.target == "/" ? .redirect(303, to: "/to") : Answer(body: body)
        }
        let client = DirectClient.testing { $0.options.observer = { event in events.update { $0.append(event) } } }
        _ = try await client.send(server.request(method: .post, body: .bytes(body)))
        let kinds = events.value.map(\.kind).reduce(into: [ClientEvent.Kind]()) { if $0.last != $1 { $0.append($1) } }
        #expect(
            kinds == [
                .callStarted, .requestStarted, .uploadProgressed, .attemptEnded, .responseReceived, .requestStarted,
                .attemptEnded, .responseReceived,
                .downloadProgressed, .callFinished,
            ])
        for kind in [ClientEvent.Kind.uploadProgressed, .downloadProgressed] {
            let last = events.value.last { $0.kind == kind }?.progress
            #expect(last?.completed == body.count)
            #expect(last?.total == body.count)
        }
        #expect(Set(events.value.map(\.callID)).count == 1)
        #expect(events.value[1].request.headerFields.contains("user-agent"))
        _ = try await client.failure(of: server.request().with { $0.options.addresses = [.loopback(2)] })
        #expect((events.value.last?.error as? DirectError)?.code == .connectFailed)
        #expect(events.value.last?.callID != events.value[0].callID)
    }

    @Test func jsonAndFormsCarryTheirType() async throws {
        struct Item: Codable, Equatable { let name: String }
        let (client, server) = (DirectClient.testing(), try TestServer.answering { Answer(body: $0.body) })
        #expect(
            try await client.send(server.request(method: .post, body: .json(Item(name: "é")))).decode()
                == Item(name: "é"))
        let form = try await client.send(server.request(method: .post, body: .form([("a b", "c&d=é+"), ("a b", "")])))
        #expect(form.text == "a+b=c%26d%3D%C3%A9%2B&a+b=")
        #expect(
            server.requests.map { $0.headers["content-type"] } == [
                "application/json", "application/x-www-form-urlencoded",
            ])
        #expect(#expect(throws: DirectError.self) { try form.decode(Item.self) }?.reason.contains("not JSON") == true)
    }

    @Test func validatingTurnsAStatusIntoAnError() async throws {
        let server = try TestServer.answering { Answer($0.target == "/" ? 299 : 404, body: "page") }
        let client = DirectClient.testing()
        #expect(try await client.send(server.request()).validated().text == "page")
        let missing = try await client.send(server.request("/missing"))
        let error = try #require(throws: DirectError.self) { try missing.validated() }
        #expect(error.code == .unexpectedStatus)
        #expect(error.serverMayHaveSeenRequest)
        #expect(error.metrics?.connection != nil)
        #expect((error as any Error).localizedDescription.hasPrefix("a.example.test: the server answered 404"))
    }

    @Test func anyTextIsSafeInAnAppendedQuery() throws {
        let url = try DirectURL("https://a.test/p?x=1#f").appending(query: [("a b", "c&d=é+#\r\n"), ("%", " \u{301}")])
        #expect(url.absoluteString == "https://a.test/p?x=1&a%20b=c%26d%3D%C3%A9%2B%23%0D%0A&%25=%20%CC%81#f")
        #expect(try DirectURL(url.absoluteString) == url)
        #expect(url.appending(query: []) == url)
        #expect(try DirectURL("https://a.test/?").appending(query: [("a", "")]).query == "a=")
    }

    @Test(.needs("curl")) func aMultipartFormIsThatOfCurl() async throws {
        let (server, scratch) = (try TestServer.answering(tls: nil), try Scratch())
        let (text, binary) = (try scratch.write("note.txt", "line\n"), try scratch.write("data", noise(400_000)))
        let parts = [
            "a\"b=text", "t=x;type=text/x; charset=utf-8", "file=@\(text)", "raw=@\(binary);filename=b.bin",
            "field=<\(binary)",
        ]
        for program in [Program.dhttp, Program("curl")] {
            _ = try await program.run(
                parts.flatMap { ["-F", $0] } + [
                    "-s", "-H", "Expect:", "-b", "a=1", "-u", "u:p", server.url(host: "127.0.0.1"),
                ])
        }
        let forms = server.requests.map { request in
            request.body.split(separator: request.headers["content-type"]!.split(separator: "boundary=")[1].utf8).map(
                Array.init)
                + ["cookie", "authorization"].map { request.headers[$0]?.bytes ?? [] }
        }
        #expect(forms.count == 2)
        #expect(forms[0].map { $0.prefix(150).text } == forms[1].map { $0.prefix(150).text })
        #expect(forms.first == forms.last)
        #expect(server.requests[0].headers.contains("content-length"))
    }

    @Test func aDownloadAppearsOnlyWhenWhole() async throws {
        let (client, scratch, body) = (DirectClient.testing(), try Scratch(), noise(1 << 20))
        let server = try TestServer { peer in
            let request = try peer.readRequest()
            try peer.send(
                Answer(
                    status: request.target == "/missing" ? 404 : 200,
                    headers: request.target == "/cut" ? ["Content-Length": "9999999"] : ["Connection": "close"],
                    body: body), to: request)
        }
        let path = try scratch.write("file", "earlier")
        for (target, code) in [("/cut", DirectError.Code.truncatedResponse), ("/missing", .unexpectedStatus)] {
            #expect(
                await #expect(throws: DirectError.self) { try await client.download(server.request(target), to: path) }?
                    .code == code)
            #expect(try scratch.read("file").text == "earlier")
            #expect(scratch.files == [path])
        }
        #expect(
            await #expect(throws: DirectError.self) {
                try await client.download(server.request(), to: scratch["no/folder"])
            }?.code == .fileFailed)
        try await client.download(server.request(), to: path)
        #expect(try scratch.read("file").isSame(as: body))
        #expect(scratch.files == [path])
    }

    @Test func anInterceptorCanLowerTheBodysLimit() async throws {
        struct Limiting: Interceptor {
            func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
                try await next(request.with { $0.options.maxBodyBytes = 1 })
            }
        }
        let server = try TestServer.answering()
        #expect(
            try await DirectClient.testing { $0.interceptors = [Limiting()] }.failure(of: server.request()).code
                == .bodyTooLarge)
    }
}
