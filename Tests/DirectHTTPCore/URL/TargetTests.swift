import DirectHTTP
import Testing

@Suite(.takesTurns) struct TargetTests {
    @Test(arguments: [
        ("/v1", "a/b", "/v1/a%2Fb"), ("/v1/", "é ?#%", "/v1/%C3%A9%20%3F%23%25"), ("/", "%2e%2e", "/%252e%252e"),
        ("/v1?q=1#f", "..\\x", "/v1/..%5Cx?q=1#f"),
    ])
    func aSegmentStaysOneSegment(base: String, segment: String, expected: String) throws {
        let url = try DirectURL("https://a.test" + base).appending(path: segment)
        #expect(url.absoluteString == "https://a.test" + expected)
        #expect(try DirectURL(url.absoluteString) == url)
    }

    @Test(arguments: ["", ".", ".."]) func aSegmentThatWouldMoveIsRefused(segment: String) {
        expectError(.invalidURL) { try DirectURL("https://a.test/users").appending(path: segment) }
    }

    @Test(arguments: ["", "a", "@evil.test/", "/a b", "/a\r\nX: y", "/a#b", "/\u{7F}"])
    func aTargetThatWouldBreakTheMessageIsRefused(target: String) {
        expectError(.invalidURL) { try DirectURL("https://a.test/").withVerbatimTarget(target) }
    }

    @Test(arguments: Wire.allCases, ["/a/../b?q='x'", "//b.test/%2e%2e\\{é}?", "/?a?b"])
    func aVerbatimTargetArrivesAsGiven(wire: Wire, target: String) async throws {
        let server = try TestServer.answering(wire)
        let request = try server.request().with { $0.url = try $0.url.withVerbatimTarget(target) }
        _ = try await DirectClient.testing().send(request)
        #expect(server.requests.map(\.target) == [target])
        #expect(server.requests[0].serverName == "a.example.test")
    }

    @Test(arguments: ["10.0.0.1", "10.0.0.1:0", "10.0.0.1:+80", "::1:80", "a.test:80", "[::1]:65536"])
    func anEndpointNeedsAnAddressAndAPort(text: String) { expectError(.invalidAddress) { try Endpoint(text) } }
}
