import DirectHTTPURLSession
import Testing

@Suite(.takesTurns) struct URLSessionBodyTests {
    static let large = noise(3_000_000)

    @Test(.needs("nginx"), arguments: CallStyle.allCases) func fetchesFromBothOfNginxsNames(style: CallStyle)
        async throws
    {
        let (nginx, session) = (try await Daemon.nginx(extra: "gzip off;"), URLSession.adapted())
        try nginx.scratch.write("large", Self.large)
        for (site, kind) in [("a", TaskKind.data), ("b", .download)] {
            let name = try await session.run(URLRequest(nginx.url("/name", site: site)), as: kind, by: style)
            #expect(name.body.text == "\(site) HTTP/2.0")
            let outcome = try await session.run(URLRequest(nginx.url("/files/large", site: site)), as: kind, by: style)
            #expect(outcome.error == nil)
            #expect(outcome.response?.expectedContentLength == 3_000_000)
            #expect(outcome.body == Self.large)
        }
    }

    @Test(.needs("nginx"), arguments: CallStyle.allCases) func postsToBothOfNginxsNames(style: CallStyle) async throws {
        // nginx stores a posted body only on its way to a proxied location, here one of its own.
        let nginx = try await Daemon.nginx(
            extra: """
                location = /post {
                    client_body_in_file_only on;
                    add_header X-Stored $request_body_file;
                    proxy_pass_request_body off;
                    proxy_set_header Content-Length "";
                    proxy_set_header Host $host;
                    proxy_pass https://127.0.0.1:$server_port/name;
                }
                """)
        let file = try nginx.scratch.write("source", Self.large)
        for (site, kind) in [("a", TaskKind.upload(Self.large)), ("b", .uploadFile(file)), ("a", .data)] {
            let request = try URLRequest(nginx.url("/post", site: site), method: "POST") {
                if case .data = kind { $0.httpBody = Data(Self.large) }
            }
            let outcome = try await URLSession.adapted().run(request, as: kind, by: style)
            #expect(outcome.error == nil)
            #expect(outcome.body.text.hasPrefix(site))
            let stored = try #require(outcome.response?.value(forHTTPHeaderField: "X-Stored"))
            #expect(try Data(contentsOf: URL(fileURLWithPath: stored)) == Data(Self.large))
        }
    }

    @Test(.needs("nginx")) func aCodedBodyArrivesDecoded() async throws {
        let (nginx, text) = (try await Daemon.nginx(), sampleJSON(records: 2000))
        try nginx.scratch.write("text.json", text)
        let outcome = try await URLSession.adapted().run(URLRequest(nginx.url("/moved")))
        #expect(outcome.body == text)
        #expect(outcome.response?.value(forHTTPHeaderField: "Content-Encoding") == nil)
    }

    @Test(arguments: CallStyle.allCases, [TaskKind.data, .download])
    func aBodyThatIsCutShortFails(style: CallStyle, kind: TaskKind) async throws {
        let server = try TestServer { peer in
            try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart")
        }
        let outcome = try await URLSession.adapted().run(URLRequest(server.url()), as: kind, by: style)
        #expect(outcome.code == .networkConnectionLost)
        #expect(outcome.cause?.code == .truncatedResponse)
        if case .download = kind { #expect(outcome.body.isEmpty) }
    }

    @Test(arguments: CallStyle.allCases, [TaskKind.data, .download, .upload([])])
    func emptyBodiesAreNoError(style: CallStyle, kind: TaskKind) async throws {
        let server = try TestServer.answering { _ in Answer(204) }
        let outcome = try await URLSession.adapted().run(URLRequest(server.url(), method: "PUT"), as: kind, by: style)
        #expect(outcome.error == nil)
        #expect(outcome.response?.statusCode == 204)
        #expect(outcome.body.isEmpty)
        #expect(server.requests.map { $0.headers["content-length"] } == ["0"])
    }

    @Test(.needsLinux) func theClientsLimitHoldsForCollectedBodiesOnly() async throws {
        final class Limited: DirectURLProtocol {
            static let stored = LoopbackProtocol.makeClient { $0.options.maxBodyBytes = 3 }
            override class var directClient: DirectClient { stored }
        }
        let server = try TestServer.answering { _ in Answer(body: "four") }
        let (session, request) = (URLSession.adapted(Limited.self), try URLRequest(server.url()))
        #expect(try await session.run(request).code == .dataLengthExceedsMaximum)
        #expect(try await session.run(request, by: .delegate).body.text == "four")
    }

    @Test(.needsLinux) func aFailedDownloadLeavesNoFile() async throws {
        let (mark, mayEnd, recorder) = (UUID().uuidString, Latch(), SessionRecorder())
        let server = try TestServer { peer in
            try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n" + mark)
            try mayEnd.block()
        }
        URLSession.adapted(delegate: recorder).downloadTask(with: try URLRequest(server.url())).resume()
        try await recorder.log.wait { $0.written[1] == mark.utf8.count }
        let files = FileManager.default
        let partial = try #require(
            files.contentsOfDirectory(atPath: NSTemporaryDirectory()).filter { $0.hasSuffix(".download") }
                .map { NSTemporaryDirectory() + $0 }.first { files.contents(atPath: $0) == Data(mark.utf8) })
        #expect(try files.attributesOfItem(atPath: partial)[.posixPermissions] as? Int == 0o600)
        mayEnd.open()
        #expect(try await recorder.outcome().code == .networkConnectionLost)
        #expect(!files.fileExists(atPath: partial))
    }

    @Test func theBodyGoesToTheDelegateThatHearsOfTheEnd() async throws {
        let (server, ofSession) = (try TestServer.answering(), SessionRecorder())
        let task = URLSession.adapted(delegate: ofSession).dataTask(with: try URLRequest(server.url()))
        task.delegate = SessionRecorder()
        task.resume()
        #expect(try await ofSession.outcome().body.text == "ok")
    }

    @Test(.needsLinux) func theDelegateHearsOfProgress() async throws {
        let server = try TestServer.answering { Answer(status: 200, body: $0.body) }
        let (recorder, body) = (SessionRecorder(), Data(noise(700_000)))
        let request = try URLRequest(server.url(), method: "POST") { $0.httpBody = body }
        let outcome = try await URLSession.adapted(delegate: recorder).run(request, as: .download, by: .delegate)
        #expect(Data(outcome.body) == body)
        #expect(recorder.log.value.sent == [700_000, 700_000, 700_000])
        #expect(recorder.log.value.written == [700_000, 700_000, 700_000])
    }

    @Test func aRequestsStreamIsSentOnceAndThenRefused() async throws {
        let (server, session, body) = (try TestServer.answering(), URLSession.adapted(), noise(400_000))
        let request = try URLRequest(server.url(), method: "POST") { $0.httpBodyStream = InputStream(data: Data(body)) }
        #expect(try await session.run(request).error == nil)
        #expect(try await session.run(request).code == .requestBodyStreamExhausted)
        #expect(server.requests.map(\.body) == [body])
    }

    @Test(.needsLinux) func aStreamedUploadAsksTheDelegateForEachHop() async throws {
        let server = try TestServer.answering { $0.target == "/" ? .redirect(307, to: "/next") : Answer() }
        let body = noise(400_000)
        let recorder = SessionRecorder(stream: body)
        URLSession.adapted(delegate: recorder)
            .uploadTask(withStreamedRequest: try URLRequest(server.url(), method: "POST")).resume()
        #expect(try await recorder.outcome().response?.statusCode == 200)
        #expect(server.requests.map(\.body) == [body, body])
    }

    @Test func aBodyThatCannotBeHadIsNeverSentEmpty() async throws {
        let (server, recorder, scratch) = (try TestServer.answering(), SessionRecorder(), try Scratch())
        var request = try URLRequest(server.url(), method: "POST")
        URLSession.adapted(delegate: recorder).uploadTask(withStreamedRequest: request).resume()
        #expect(try await recorder.outcome().cause?.code == .requestBodyFailed)

        let missing = try await URLSession.adapted().run(request, as: .uploadFile(scratch["none"]), by: .delegate)
        #expect(missing.cause?.code == .requestBodyFailed)
        #expect(server.connectionCount == 0)

        request.httpBodyStream = InputStream(fileAtPath: scratch["none"])
        #expect(try await URLSession.adapted().run(request).code == .requestBodyStreamExhausted)
    }
}
