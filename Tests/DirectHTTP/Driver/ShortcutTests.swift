import DirectHTTP
import Testing

/// An observer changes nothing about a call, except that it takes it through the stages.
@Suite(.takesTurns) struct ShortcutTests {
    static let answers = [
        "/plain": Answer(200, ["X": "y"], body: "plain"),
        "/missing": Answer(404, body: "missing"),
        "/moved": Answer.redirect(to: "/plain"),
        "/misdirected": Answer(421),
        "/coded": Answer(headers: ["Content-Encoding": "gzip"], body: "coded".bytes.gzipped),
        "/limit": Answer(body: noise(100)),
        "/over": Answer(body: noise(101)),
    ]

    @Test(arguments: Wire.allCases, answers.keys.sorted()) func theOutcomeIsThatOfTheStages(wire: Wire, path: String)
        async throws
    {
        func outcome(isObserved: Bool) async throws -> String {
            let server = try TestServer.answering(wire) { Self.answers[$0.target] ?? Answer(500) }
            var request = try server.request(path)
            request.options.maxBodyBytes = 100
            if isObserved { request.options.observer = { _ in } }
            do {
                let response = try await DirectClient.testing().send(request)
                let metrics = response.metrics
                #expect(metrics.totalTime > .zero && metrics.connection != nil)
                return """
                    \(response.status) \(response.headerFields) \(response.body) \(response.url.path) \
                    \(response.redirects.count) \(metrics.resendCount) \(metrics.bodyBytesDecoded) \
                    \(server.requests.map(\.target))
                    """
            } catch let error as DirectError {
                #expect(path == "/over")
                return "\(error) \(error.phase) \(error.serverMayHaveSeenRequest) \(server.requests.count)"
            }
        }
        #expect(try await outcome(isObserved: false) == outcome(isObserved: true))
    }

    @Test func aFilterIsNotAskedAgainOnceTheRequestHasLeft() async throws {
        let (server, isSpent) = (try TestServer.answering { _ in Answer(409) }, Watched(false))
        let client = DirectClient.testing {
            $0.addressFilter = AddressFilter { _ in isSpent.update { !exchange(&$0, with: true) } }
        }
        #expect(try await client.send(server.request(method: .post, body: .text("once"))).status == 409)
        let refusal = try await client.failure(of: server.request())
        #expect(refusal.code == .addressRefused && !refusal.serverMayHaveSeenRequest && server.requests.count == 1)
    }
}
