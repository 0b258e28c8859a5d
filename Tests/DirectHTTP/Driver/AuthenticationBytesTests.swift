import DirectHTTP
import Testing

@Suite(.timeLimited) struct AuthenticationBytesTests {
    let client = DirectClient.onManualClock()

    @Test func aRealmIsHashedAndEchoedAsItCame() async throws {
        let realm: [UInt8] = [0x63, 0xE9]
        let server = try TestServer.answering { _ in
            var answer = Answer(401)
            answer.headers.append("WWW-Authenticate", bytes: "Digest nonce=n, realm=\"".bytes + realm + [0x22])
            return answer
        }
        _ = try await client.send(server.request().with { $0.options.credentials = .digest(user: "u", password: "p") })
        func md5(_ bytes: [UInt8]) -> String { String(hex: Digest.md5.hash(bytes)) }
        let response = md5("\(md5("u:".bytes + realm + ":p".bytes)):n:\(md5("GET:/".bytes))".bytes)
        let sent = try #require(server.requests.last?.headers.rawValues("authorization").first)
        #expect(sent.contains(response.bytes))
        #expect(sent.contains(realm))
    }

    @Test func aPasswordInTheURLKeepsItsBytes() async throws {
        let server = try TestServer.answering()
        var request = try server.request()
        request.url = try DirectURL(server.url(host: "u%E9:p%EA@a.example.test"))
        _ = try await client.send(request)
        #expect(server.requests.first?.headers["authorization"] == "Basic dek6cOo=")
    }
}
