import DirectHTTPURLSession
import Testing

@Suite(.takesTurns, .needsLinux) struct URLSessionTaskTests {
    /// Sends the start of a body, and no more.
    static func stalling() throws -> TestServer {
        try TestServer { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            try peer.sendPiece("start".bytes, to: request)
            peer.waitForClose()
        }
    }

    @Test func aRequestsFieldsWinOverTheSessions() async throws {
        let server = try TestServer.answering { _ in Answer(404, ["X-Many": "1", "x-many": "2", "Content-Type": "a/b"])
        }
        let session = URLSession.adapted { $0.httpAdditionalHeaders = ["X-One": "session", "x-two": "session"] }
        let outcome = try await session.run(
            URLRequest(server.url()) { $0.setValue("own", forHTTPHeaderField: "X-Two") })
        #expect(server.requests.map { [$0.headers["x-one"], $0.headers["x-two"]] } == [["session", "own"]])
        let response = try #require(outcome.response)
        #expect(response.statusCode == 404)
        #expect(response.mimeType == "a/b")
        #expect(response.value(forHTTPHeaderField: "X-Many") == "1, 2")
    }

    /// Cleartext to an address, so that a retry through libcurl would show here and go nowhere else.
    @Test(arguments: CallStyle.allCases, ["Basic realm=\"r\"", "Digest realm=\"r\", nonce=\"n\""])
    func aChallengeIsTheResponse(style: CallStyle, challenge: String) async throws {
        let server = try TestServer.answering(tls: nil) { _ in Answer(401, ["WWW-Authenticate": challenge], body: "no")
        }
        let request = try URLRequest(server.url(host: "127.0.0.1"))
        let outcome = try await URLSession.adapted().run(request, by: style)
        #expect(outcome.response?.statusCode == 401)
        #expect(outcome.body.text == "no")
        #expect(server.requests.count == 1)
        #expect(outcome.response?.value(forHTTPHeaderField: "WWW-Authenticate") == challenge)
        #expect(style != .async || outcome.response?.url == request.url)
    }

    @Test func theClientCanAnswerAChallenge() async throws {
        final class Authenticating: DirectURLProtocol {
            static let stored = LoopbackProtocol.makeClient { $0.options.challengeHandler = { _ in .bearer("key") } }
            override class var directClient: DirectClient { stored }
        }
        let server = try TestServer.answering { request in
            request.headers["authorization"] == "Bearer key" ? Answer() : Answer(401, ["WWW-Authenticate": "Bearer"])
        }
        let outcome = try await URLSession.adapted(Authenticating.self)
            .run(URLRequest(server.url(), method: "POST"), as: .upload("body".bytes))
        #expect(outcome.response?.statusCode == 200)
        #expect(server.requests.map(\.body.text) == ["body", "body"])
    }

    @Test func failuresAreURLErrorsAroundTheClientsOwn() async throws {
        let server = try TestServer.answering(tls: ServerTLS(certificate: TestCertificate(names: ["b.example.test"])))
        let cases: [(String, URLError.Code, DirectError.Code)] = [
            (server.url(), .serverCertificateUntrusted, .certificateNameMismatch),
            (server.url(host: "c.example.test"), .cannotFindHost, .nameNotResolved),
            ("https://a.example.test:99999/", .badURL, .invalidURL),
        ]
        for (url, code, cause) in cases {
            let outcome = try await URLSession.adapted().run(URLRequest(url))
            #expect(outcome.code == code)
            #expect(outcome.cause?.code == cause)
            #expect((outcome.error as? URLError)?.failingURL?.absoluteString == url)
        }
    }

    @Test func eachTimeOutEndsAStall() async throws {
        let server = try Self.stalling()
        let (plain, hasty) = (try URLRequest(server.url()), try URLRequest(server.url()) { $0.timeoutInterval = 0.05 })
        let cases: [(URLSession, URLRequest, String)] = [
            (.adapted { $0.timeoutIntervalForRequest = 1000 }, hasty, "request"),
            (.adapted { $0.timeoutIntervalForRequest = 0.05 }, plain, "session"),
            (
                .adapted { ($0.timeoutIntervalForRequest, $0.timeoutIntervalForResource) = (1000, 0.05) }, plain,
                "resource"
            ),
        ]
        for (session, request, which) in cases {
            #expect(try await session.run(request, by: .handler).code == .timedOut, "\(which)")
        }
    }

    @Test(arguments: [TimeInterval.infinity, .nan, -1, 0, 1e300]) func oddTimeOutsAreHarmless(seconds: TimeInterval)
        async throws
    {
        let server = try TestServer.answering()
        let session = URLSession.adapted { $0.timeoutIntervalForResource = seconds }
        #expect(try await session.run(URLRequest(server.url()) { $0.timeoutInterval = seconds }).body.text == "ok")
    }

    @Test func cancellingAnAsyncCallClosesItsConnection() async throws {
        let server = try Self.stalling()
        let call = Task { try await URLSession.adapted().run(URLRequest(server.url())) }
        try await server.waitForRequests(1)
        call.cancel()
        #expect(try await call.value.code == .cancelled)
        try await server.waitUntilDisconnected()
    }

    @Test func invalidatingASessionCancelsADownload() async throws {
        let (server, recorder) = (try Self.stalling(), SessionRecorder())
        let session = URLSession.adapted(delegate: recorder)
        session.downloadTask(with: try URLRequest(server.url())).resume()
        try await recorder.log.wait { $0.written[1] == 5 }
        session.invalidateAndCancel()
        #expect(try await recorder.outcome().code == .cancelled)
        try await server.waitUntilDisconnected()
    }

    @Test func cancellingAtAnyMomentCompletesATaskOnce() async throws {
        let (server, session) = (try TestServer.answering(.http2), URLSession.adapted())
        let request = try URLRequest(server.url())
        let recorders = (0..<150).map { _ in SessionRecorder() }
        var tasks: [URLSessionTask] = []
        for (index, recorder) in recorders.enumerated() {
            let task = session.dataTask(with: request) { recorder.complete(with: TaskOutcome($0, $1, $2)) }
            tasks.append(task)
            if index % 10 == 0 { task.cancel() }
            task.resume()
            // Waiting for one task puts the cancellation of its neighbours near their ends.
            if index % 5 == 4 {
                _ = try await recorders[index - 3].outcome()
                for task in tasks.suffix(5) { task.cancel() }
            }
        }
        for recorder in recorders {
            let outcome = try await recorder.outcome()
            #expect(outcome.code == .cancelled || (outcome.error == nil && outcome.body.text == "ok"))
            #expect(recorder.log.value.completions == 1)
        }
    }

    @Test func suspendingAndResumingSendsNothingTwice() async throws {
        let (isSuspended, hasAnswered, recorder) = (Latch(), Latch(), SessionRecorder())
        let server = try TestServer { peer in
            let request = try peer.readRequest()
            try isSuspended.block()
            try peer.send(Answer(body: "ok"), to: request)
            hasAnswered.open()
        }
        let task = URLSession.adapted(delegate: recorder).dataTask(with: try URLRequest(server.url(), method: "POST"))
        task.resume()
        task.resume()
        try await server.waitForRequests(1)
        task.suspend()
        isSuspended.open()
        try await hasAnswered.wait()
        #expect(recorder.log.value.outcome.response == nil)
        task.resume()
        #expect(try await recorder.outcome().body.text == "ok")
        #expect(server.requests.count == 1)
    }

    @Test(arguments: [true, false]) func anEndedTaskIsFreed(isCancelled: Bool) async throws {
        final class Witness: NSObject, URLSessionTaskDelegate {
            let isFreed: Latch
            init(_ isFreed: Latch) { self.isFreed = isFreed }
            deinit { isFreed.open() }
        }
        let server = try isCancelled ? Self.stalling() : TestServer.answering()
        let (session, isFreed) = (URLSession.adapted(), Latch())
        do {
            let task = session.dataTask(with: try URLRequest(server.url(), method: "POST") { $0.httpBody = Data([1]) })
            task.delegate = Witness(isFreed)
            task.resume()
            try await server.waitForRequests(1)
            if isCancelled { task.cancel() }
        }
        await #expect(throws: Never.self) { try await isFreed.wait() }
        withExtendedLifetime((session, server)) {}
    }

    @Test func aWebSocketTaskWithAnHTTPURLIsRefused() async throws {
        let (server, recorder) = (try TestServer.answering(tls: nil), SessionRecorder())
        let task = URLSession.adapted(delegate: recorder).webSocketTask(
            with: try URLRequest(server.url(host: "127.0.0.1")))
        task.resume()
        #expect(try await recorder.outcome().code == .unsupportedURL)
        #expect(server.connectionCount == 0)
        await #expect(throws: URLError.self) { try await task.receive() }
    }
}
