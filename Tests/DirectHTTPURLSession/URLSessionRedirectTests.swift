import DirectHTTPURLSession
import Testing

@Suite(.takesTurns, .needsLinux) struct URLSessionRedirectTests {
    let server: TestServer

    init() throws {
        server = try TestServer.answering { request in
            guard let status = Int(request.target.dropFirst()) else { return Answer(body: request.target) }
            return Answer(status, ["Location": request.headers["x-to"] ?? "/end"], body: "moved")
        }
    }

    @Test(arguments: CallStyle.allCases) func theDelegateSeesARedirect(style: CallStyle) async throws {
        let recorder = SessionRecorder()
        let outcome = try await URLSession.adapted(delegate: recorder).run(URLRequest(server.url("/302")), by: style)
        #expect(outcome.body.text == "/end")
        #expect(outcome.response?.url?.absoluteString == server.url("/end"))
        #expect(recorder.log.value.redirects == [302])
    }

    @Test(arguments: CallStyle.allCases) func aRefusedRedirectIsTheResponse(style: CallStyle) async throws {
        let session = URLSession.adapted(delegate: SessionRecorder { _ in nil })
        let outcome = try await session.run(URLRequest(server.url("/301")), by: style)
        #expect(outcome.response?.statusCode == 301)
        #expect(outcome.body.text == "moved")
        #expect(server.requests.count == 1)
    }

    @Test func theDelegateCanChangeTheRequest() async throws {
        let other = try URLRequest(server.url("/other", host: "b.example.test"), method: "PUT") {
            $0.httpBody = Data("new".utf8)
        }
        let session = URLSession.adapted(delegate: SessionRecorder { _ in other }) {
            $0.httpAdditionalHeaders = ["Authorization": "secret", "X-App": "1", "Accept-Language": "fr"]
        }
        #expect(try await session.run(URLRequest(server.url("/302"))).response?.url == other.url)
        let last = try #require(server.requests.last)
        #expect(last.method == "PUT")
        #expect(last.body.text == "new")
        #expect(last.serverName == "b.example.test")
        #expect(last.headers["authorization"] == nil)
        #expect(last.headers["x-app"] == nil)
        #expect(last.headers["accept-language"] == "fr")
    }

    @Test func anAsyncCallsDelegateAndTheSessionsAreBothAsked() async throws {
        let (ofCall, ofSession) = (SessionRecorder(), SessionRecorder { _ in nil })
        let (data, _) = try await URLSession.adapted(delegate: ofSession)
            .data(for: URLRequest(server.url("/302")), delegate: ofCall)
        #expect(data.text == "moved")
        #expect(ofCall.log.value.redirects == [302])
        #expect(ofSession.log.value.redirects == [302])
    }

    @Test(arguments: [(303, "GET", ""), (307, "POST", "body")], [TaskKind.data, .upload("body".bytes)])
    func theStatusDecidesWhetherTheBodyGoesAgain(rule: (Int, String, String), kind: TaskKind) async throws {
        let request = try URLRequest(server.url("/\(rule.0)"), method: "POST") {
            if case .data = kind { $0.httpBody = Data("body".utf8) }
        }
        #expect(try await URLSession.adapted(delegate: SessionRecorder()).run(request, as: kind).body.text == "/end")
        #expect(server.requests.map(\.method) == ["POST", rule.1])
        #expect(server.requests.map(\.body.text) == ["body", rule.2])
    }

    @Test(arguments: [("a.example.test", true), ("b.example.test", false)])
    func credentialsStayWithTheirOrigin(host: String, areKept: Bool) async throws {
        let session = URLSession.adapted {
            $0.httpAdditionalHeaders = ["Authorization": "secret", "X-To": server.url("/end", host: host)]
        }
        let request = try URLRequest(server.url("/302")) { $0.setValue("own=1", forHTTPHeaderField: "Cookie") }
        #expect(try await session.run(request).body.text == "/end")
        #expect(server.requests.map { $0.headers["authorization"] } == ["secret", areKept ? "secret" : nil])
        #expect(server.requests.map { $0.headers["cookie"] } == ["own=1", areKept ? "own=1" : nil])
    }

    @Test func loopsDowngradesAndSpentStreamsFail() async throws {
        let (session, plain) = (URLSession.adapted(), try TestServer.answering(tls: nil))
        let loop = try URLRequest(server.url("/302")) { $0.setValue("/302", forHTTPHeaderField: "X-To") }
        #expect(try await session.run(loop).code == .httpTooManyRedirects)

        let downgrade = try URLRequest(server.url("/302")) { $0.setValue(plain.url(), forHTTPHeaderField: "X-To") }
        #expect(try await session.run(downgrade).cause?.code == .redirectRefused)
        #expect(plain.connectionCount == 0)

        let streamed = try URLRequest(server.url("/307"), method: "POST") {
            $0.httpBodyStream = InputStream(data: Data("once".utf8))
        }
        #expect(try await session.run(streamed).cause?.code == .redirectRefused)
    }

    final class NeverRedirecting: DirectURLProtocol {
        static let stored = LoopbackProtocol.makeClient { $0.options.redirects = .follow { _, _ in nil } }
        override class var directClient: DirectClient { stored }
    }

    @Test func theClientsRedirectPolicyHolds() async throws {
        let outcome = try await URLSession.adapted(NeverRedirecting.self).run(URLRequest(server.url("/302")))
        #expect(outcome.response?.statusCode == 302)
    }

    @Test func whatADelegateLeavesInARequestForAnotherHostStaysBehind() async throws {
        let other = URL(string: server.url("/other", host: "b.example.test"))
        let recorder = SessionRecorder { proposal in
            var request = proposal
            request.url = other
            request.setValue("chosen", forHTTPHeaderField: "X-New")
            return request
        }
        let session = URLSession.adapted(delegate: recorder) { $0.httpAdditionalHeaders = ["X-Tenant-Pass": "secret"] }
        _ = try await session.run(URLRequest(server.url("/302")) { $0.setValue("a=b", forHTTPHeaderField: "Cookie") })
        let last = try #require(server.requests.last)
        #expect(last.headers["x-tenant-pass"] == nil)
        #expect(last.headers["cookie"] == nil)
        #expect(last.headers["x-new"] == "chosen")
    }
}
