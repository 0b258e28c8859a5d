import DirectHTTP
import Testing

@Suite(.takesTurns) struct PipedInputTests {
    /// Standard input is a pipe, which can be read only once.
    func pipe(_ text: String, into arguments: [String]) async throws -> Program.Result {
        try await Program("sh").run(
            ["-c", "printf \(text) | \"$@\"", "sh", Program.dhttp.path, "--ip", "127.0.0.1"] + arguments)
    }

    func startDigestServer() throws -> TestServer {
        try TestServer.answering(tls: nil) { request in
            request.headers.contains("authorization")
                ? Answer(body: request.body) : Answer(401, ["WWW-Authenticate": "Digest realm=r, nonce=n"])
        }
    }

    @Test(arguments: [["--digest", "-F", "f=@-"], ["--anyauth", "-F", "f=<-"], ["--digest", "-T", "-"]])
    func aPipeIsSentAgainAfterAChallenge(flags: [String]) async throws {
        let server = try startDigestServer()
        #expect(try await pipe("piped", into: flags + ["-u", "u:p", server.url()]).text.contains("piped"))
    }

    @Test func everyURLGetsTheWholeForm() async throws {
        let server = try TestServer.answering(tls: nil)
        _ = try await pipe("piped", into: ["-F", "f=@-", server.url(), server.url()])
        #expect(server.requests.map { $0.body.text.contains("piped") } == [true, true])
    }

    @Test func aChallengeThatOnlyTheBodyKeepsUnansweredIsAnError() async throws {
        let server = try startDigestServer()
        let chunks = AsyncStream<[UInt8]> {
            $0.yield([1])
            $0.finish()
        }
        var request = try server.request(method: .post, body: .stream(chunks))
        request.options.credentials = .digest(user: "u", password: "p")
        #expect(try await DirectClient.testing().failure(of: request).code == .requestBodyFailed)
    }

    @Test func aWebSocketThatIsClosedUnansweredSaysSo() async throws {
        let server = try TestServer(tls: nil) { peer in
            let socket = try WebSocketPeer(peer)
            while try socket.readFrame().flags != 0x88 {}
            try socket.send(0x88)
        }
        let result = try await pipe("hello", into: ["--linger", "1ms", "ws://a.example.test:\(server.port)/"])
        #expect(result.status == 52)
        #expect(result.errors.contains("--linger"))
    }

    @Test func anAnswerThatComesWhileClosingCounts() async throws {
        let server = try TestServer(tls: nil) { peer in
            let socket = try WebSocketPeer(peer)
            while try socket.readFrame().flags != 0x88 {}
            try socket.write(WebSocketPeer.frame(0x81, "late".bytes) + WebSocketPeer.frame(0x88))
        }
        let result = try await pipe("hello", into: ["--linger", "1ms", "ws://a.example.test:\(server.port)/"])
        #expect(result.status == 0)
        #expect(result.text == "late\n")
    }
}
