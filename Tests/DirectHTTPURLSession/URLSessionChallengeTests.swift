import DirectHTTPURLSession
import Testing

@Suite(.takesTurns, .needsLinux) struct URLSessionChallengeTests {
    /// Tries each password in turn, and then gives `last`.
    final class Answering: NSObject, URLSessionTaskDelegate {
        let asked = Watched<[String]>([])
        private let passwords: [String]
        private let last: URLSession.AuthChallengeDisposition

        init(_ passwords: [String], then last: URLSession.AuthChallengeDisposition = .performDefaultHandling) {
            (self.passwords, self.last) = (passwords, last)
        }

        func urlSession(
            _ session: URLSession, task: URLSessionTask, didReceive challenge: URLAuthenticationChallenge,
            completionHandler: @escaping @Sendable (URLSession.AuthChallengeDisposition, URLCredential?) -> Void
        ) {
            let (space, count) = (challenge.protectionSpace, challenge.previousFailureCount)
            let isOnQueue = OperationQueue.current === session.delegateQueue
            let isBasic = space.authenticationMethod == NSURLAuthenticationMethodHTTPBasic
            asked.update {
                $0.append("\(space.host):\(space.port) \(space.realm ?? "") \(count) \(isOnQueue && isBasic)")
            }
            guard count < passwords.count else { return completionHandler(last, nil) }
            completionHandler(.useCredential, URLCredential(user: "u", password: passwords[count], persistence: .none))
        }
    }

    let server: TestServer

    init() throws {
        server = try TestServer.answering { request in
            request.headers["authorization"] == "Basic dTpw"
                ? Answer(body: request.body) : Answer(401, ["WWW-Authenticate": #"Basic realm="r""#], body: "no")
        }
    }

    func run(_ delegate: Answering, by style: CallStyle = .async) async throws -> TaskOutcome {
        let session = URLSession(
            configuration: URLSession.adapted().configuration, delegate: delegate, delegateQueue: nil)
        return try await session.run(URLRequest(server.url(), method: "POST"), as: .upload("body".bytes), by: style)
    }

    @Test(arguments: [CallStyle.async, .handler]) func theDelegateAnswersThroughTheClient(style: CallStyle) async throws
    {
        let delegate = Answering(["wrong", "p"])
        #expect(try await run(delegate, by: style).body.text == "body")
        #expect(delegate.asked.value == [0, 1].map { "a.example.test:\(server.port) r \($0) true" })
        #expect(server.requests.map(\.serverName) == Array(repeating: "a.example.test", count: 3))
    }

    @Test(arguments: [
        URLSession.AuthChallengeDisposition.performDefaultHandling, .rejectProtectionSpace, .useCredential,
    ])
    func withoutCredentialsThe401IsTheResponse(disposition: URLSession.AuthChallengeDisposition) async throws {
        let outcome = try await run(Answering([], then: disposition))
        #expect(outcome.response?.statusCode == 401)
        #expect(outcome.body.text == "no")
    }

    @Test func cancellingTheChallengeCancelsTheTask() async throws {
        #expect(try await run(Answering([], then: .cancelAuthenticationChallenge)).code == .cancelled)
    }

    @Test(arguments: [
        ("compress;q=1.0, gzip;q=0.9", "gzip;q=0.9"), ("*", "identity"), ("GZIP,identity", "GZIP,identity"),
    ])
    func codingsThatCannotBeUndoneLeaveTheOffer(offer: String, sent: String) async throws {
        let session = URLSession.adapted { $0.httpAdditionalHeaders = ["Accept-Encoding": offer] }
        _ = try await session.run(URLRequest(server.url()))
        #expect(server.requests.map { $0.headers["accept-encoding"] } == [sent])
    }

    @Test func aStreamsStatedLengthIsTheExpectedTotal() async throws {
        let (server, recorder) = (try TestServer.answering(), SessionRecorder())
        let request = try URLRequest(server.url(), method: "PUT") {
            $0.httpBodyStream = InputStream(data: Data(noise(1000)))
            $0.setValue("1000", forHTTPHeaderField: "Content-Length")
        }
        _ = try await URLSession.adapted(delegate: recorder).run(request, by: .delegate)
        #expect(recorder.log.value.sent == [1000, 1000, 1000])
    }
}
