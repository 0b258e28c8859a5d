import Testing

@Suite(.takesTurns) struct FileArgumentTests {
    let dhttp = CommandRunner()

    @Test func aHeaderFileMayBeJoinedPastedAndCommented() async throws {
        let server = try TestServer.answering()
        let file = try dhttp.scratch.write("fields", "\u{FEFF}X-A: 1\r\n\r\n#X-Off: 2\n\u{FEFF}X-B:\u{A0}3 \r\u{1A}")
        #expect(try await dhttp("-H", "@" + file, server.url()).text == "ok")
        let headers = try #require(server.requests.first).headers
        #expect(["x-a", "#x-off", "x-b"].map { headers[$0] } == ["1", nil, "3"])
    }

    @Test(arguments: ["GET /hunter2 HTTP/1.1".bytes, "X-A : hunter2".bytes, [0x58, 0]])
    func aDoubtfulLineOfAHeaderFileIsNamedButNotShown(line: [UInt8]) async throws {
        let server = try TestServer.answering()
        let result = try await dhttp("-H", "@" + dhttp.scratch.write("fields", "# one\n".bytes + line), server.url())
        #expect(result.status == 26)
        #expect(result.errors.lowercased().contains("line 2"))
        #expect(!result.errors.contains("hunter2"))
        #expect(server.connectionCount == 0)
    }

    @Test func aTextFileInAnotherEncodingFailsWithItsCause() async throws {
        let result = try await dhttp("-H", "@" + dhttp.scratch.write("headers", "X-A: ".bytes + [0xE9]), "a.test")
        #expect(result.status == 26)
        #expect(result.errors.contains("save it as UTF-8"))
    }

    @Test(arguments: [("-d", "é"), ("--json", "é"), ("--data-urlencode", "%C3%A9"), ("--data-binary", nil)])
    func aByteOrderMarkIsNoPartOfATextBody(flag: String, sent: String?) async throws {
        let server = try TestServer.answering()
        for saved in ["\u{FEFF}é".bytes, [0xFF, 0xFE, 0xE9, 0]] {
            #expect(try await dhttp(flag, "@" + dhttp.scratch.write("body", saved), server.url()).errors == "")
            #expect(server.requests.last?.body == sent?.bytes ?? saved)
        }
    }
}
