import DirectHTTP
import Testing

@Suite(.takesTurns) struct RequestValueTests {
    @Test func changingARequestsOptionsChangesNoOther() throws {
        var first = try DirectRequest(url: "https://a.example.test/")
        first.options.maxBodyBytes = 1
        var second = first
        second.options.maxBodyBytes = 2
        first.options.verifiedName = "b.example.test"
        #expect(first.options.maxBodyBytes == 1)
        #expect(second.options.maxBodyBytes == 2)
        #expect(second.options.verifiedName == nil)
        #expect(DirectRequest(url: first.url).options.maxBodyBytes == nil)
    }

    @Test func aNameThatIsNoHostFailsTheRequestOrTheClientThatHasIt() async throws {
        let server = try TestServer.answering(.http1)
        let own = try await DirectClient.testing().failure(
            of: server.request().with { $0.options.verifiedName = "a b" })
        let inherited = try await DirectClient.testing { $0.options.serverName = "a b" }.failure(of: server.request())
        #expect(own.phase == .setup)
        #expect(own.name == "a.example.test")
        #expect(inherited.code == own.code)
        #expect(server.connectionCount == 0)
    }
}
