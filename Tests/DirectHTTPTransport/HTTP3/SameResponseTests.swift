import DirectHTTP
import Testing

/// A response is read, and an exchange runs, the same way over HTTP/1.1, 2 and 3.
@Suite(.takesTurns) struct SameResponseTests {
    typealias Fields = KeyValuePairs<String, String>

    struct Sample: Sendable {
        var status = "200"
        var headers: Fields = [:]
        var body = "ok"
        var trailers: Fields = [:]
        /// The headers, the body and the trailers that the caller gets, or nil if the response is refused.
        var expected: String?
    }

    static let samples = [
        Sample(headers: ["set-cookie": "sid=1; Path=/; ", "a": "\t1"], expected: "set-cookie=sid=1; Path=/;|a=1|ok"),
        Sample(trailers: ["grpc-message": "not found ", "b c": "1"], expected: "ok|grpc-message=not found"),
        Sample(headers: ["a": "1\u{1}\u{7F}é", "b": " "], expected: "a=1\u{1}\u{7F}é|b=|ok"),
        Sample(headers: ["Upper": "1", "padded ": "2"], expected: "upper=1|padded=2|ok"),
        Sample(headers: ["a b": "1", "": "2", "c": "3"], expected: "c=3|ok"),
        Sample(headers: ["upgrade": "h2", "connection": "upgrade"], expected: "upgrade=h2|connection=upgrade|ok"),
        Sample(
            headers: ["content-length": "2 ", "Content-Length": "2, 2"],
            expected: "content-length=2|content-length=2, 2|ok"),
        Sample(headers: ["transfer-encoding": "identity"], expected: "transfer-encoding=identity|ok"),
        Sample(status: "204", headers: ["content-length": "5"], body: "", expected: "content-length=5|"),
        Sample(status: "304", headers: ["content-length": "many"], body: "", expected: "content-length=many|"),
        Sample(trailers: ["content-length": "7"], expected: "ok|content-length=7"),
        Sample(headers: ["a": "1\u{0}2"]), Sample(headers: ["a": "1\r2"]), Sample(headers: ["a\r": "1"]),
        Sample(trailers: ["a": "1\u{0}2"]), Sample(headers: ["content encoding": "gzip"]),
        Sample(headers: ["content-length ": "2"]), Sample(headers: ["content-length": "2, 3"]),
        Sample(headers: ["content-length": "+2"]), Sample(headers: ["content-length": "3"]),
        Sample(headers: ["transfer-encoding": "gzip"]), Sample(status: "101"), Sample(status: "0200"),
    ]

    let client = DirectClient.testing()

    func check(_ sample: Sample, _ request: DirectRequest) async {
        let response = try? await client.send(request)
        let parts = response.map { response in
            let lines = [response.headerFields, response.trailers].map { fields in
                fields.filter { $0.value != "chunked" }.map { "\($0.name.lowercased())=\($0.value)" }
            }
            return lines[0] + [response.text] + lines[1]
        }
        #expect(parts?.joined(separator: "|") == sample.expected, "\(sample)")
    }

    @Test func overHTTP1() async throws {
        for sample in Self.samples {
            let server = try TestServer { peer in
                func lines(_ fields: Fields) -> String { fields.map { "\($0): \($1)\r\n" }.joined() + "\r\n" }
                let (framing, body) =
                    sample.trailers.isEmpty
                    ? ("", sample.body)
                    : ("transfer-encoding: chunked\r\n", "2\r\nok\r\n0\r\n" + lines(sample.trailers))
                try peer.readRequest()
                try peer.write("HTTP/1.1 \(sample.status) \r\n" + framing + lines(sample.headers) + body)
                peer.sendCloseNotify()
            }
            await check(sample, try server.request())
            withExtendedLifetime(server) {}
        }
    }

    @Test func overHTTP2() async throws {
        for sample in Self.samples {
            let server = try TestServer(.http2) { peer in
                let stream = try peer.readRequest().stream
                let headers = [(":status".bytes, sample.status.bytes)] + sample.headers.map { ($0.bytes, $1.bytes) }
                try peer.sendHeaders(headers, on: stream)
                try peer.sendData(sample.body.bytes, on: stream, endsStream: sample.trailers.isEmpty)
                if !sample.trailers.isEmpty {
                    try peer.sendHeaders(sample.trailers.map { ($0.bytes, $1.bytes) }, on: stream, endsStream: true)
                }
                peer.waitForClose()
            }
            await check(sample, try server.request())
            withExtendedLifetime(server) {}
        }
    }

    @Test(.needsHTTP3) func overHTTP3() async throws {
        let server = try await QUICServer.aioquic.start()
        for sample in Self.samples {
            let head = Self.headersFrame([(":status", sample.status)] + sample.headers.map { ($0, $1) })
            let trailers = sample.trailers.isEmpty ? [] : Self.headersFrame(sample.trailers.map { ($0, $1) })
            try server.scratch.write("frames", head + Self.frame(0, sample.body.bytes) + trailers)
            await check(sample, try server.request("/raw/frames", using: .http3Only))
        }
        withExtendedLifetime(server) {}
    }

    // MARK: The course of an exchange

    @TaskLocal static var callersText = ""

    struct Course: Sendable {
        enum Upload { case none, small, afterContinue, large, endless, fromTaskLocal }

        var upload = Upload.none
        /// The heads that the server sends as soon as it has the request's head.
        var statuses: [Int]
        /// Whether the final head is followed by a whole body, or by silence.
        var ends = true
        let expected: String
    }

    static let courses = [
        Course(statuses: [103, 100, 102, 200], expected: "200 after 0 bytes"),
        Course(statuses: Array(repeating: 103, count: 32) + [200], expected: "200 after 0 bytes"),
        Course(statuses: Array(repeating: 103, count: 33) + [200], expected: "invalidResponse in request"),
        Course(upload: .afterContinue, statuses: [100, 200], expected: "200 after 5 bytes"),
        Course(upload: .afterContinue, statuses: [200], expected: "200 after 5 bytes"),
        Course(upload: .afterContinue, statuses: [103, 417], expected: "417 after 0 bytes"),
        Course(upload: .large, statuses: [200], expected: "200 after 300000 bytes"),
        Course(upload: .endless, statuses: [413], expected: "413"),
        Course(upload: .fromTaskLocal, statuses: [200], expected: "200 after 6 bytes"),
        Course(upload: .small, statuses: [], ends: false, expected: "timedOut in request"),
        Course(statuses: [200], ends: false, expected: "timedOut in body"),
    ]

    func check(_ course: Course, _ request: DirectRequest) async {
        var request = request
        request.method = course.upload == .none ? .get : .post
        request.options.continueTimeout = .seconds(3600)
        if !course.ends { request.options.silenceTimeout = .milliseconds(500) }
        if course.upload == .afterContinue { request.headerFields["Expect"] = "100-continue" }
        switch course.upload {
        case .none: break
        case .small, .afterContinue: request.body = .text("hello")
        case .large: request.body = .bytes(noise(300_000))
        case .endless: request.body = .stream(AsyncStream { [UInt8](repeating: 0, count: 1000) })
        case .fromTaskLocal: request.body = .replayableStream { Self.once(Self.callersText.bytes) }
        }
        let outcome: String
        do {
            let response = try await Self.$callersText.withValue("caller") { try await client.send(request) }
            let sent = course.upload == .endless ? "" : " after \(response.metrics.bodyBytesSent) bytes"
            outcome = "\(response.status.code)\(sent)"
        } catch {
            outcome = (error as? DirectError).map { "\($0.code) in \($0.phase)" } ?? "\(error)"
        }
        #expect(outcome == course.expected, "\(course)")
    }

    static func once(_ bytes: [UInt8]) -> AsyncStream<[UInt8]> {
        AsyncStream {
            $0.yield(bytes)
            $0.finish()
        }
    }

    @Test(arguments: Wire.allCases) func anExchangeTakesItsCourse(wire: Wire) async throws {
        for course in Self.courses {
            let server = try TestServer(wire) { peer in
                let request = try peer.readHead()
                for status in course.statuses { try peer.sendHead(status, to: request) }
                if course.ends { try peer.finish(request) }
                _ = try peer.readWholeBody(of: request)
                try peer.serve { _ in Answer() }
            }
            await check(course, try server.request())
            withExtendedLifetime(server) {}
        }
    }

    @Test(.needsHTTP3) func anExchangeTakesItsCourseOverHTTP3() async throws {
        let server = try await QUICServer.aioquic.start()
        for course in Self.courses {
            try server.scratch.write("frames", course.statuses.flatMap { Self.headersFrame([(":status", "\($0)")]) })
            let path = course.ends ? "/raw/frames" : course.statuses.isEmpty ? "/silent" : "/unfinished"
            await check(course, try server.request(path, using: .http3Only))
        }
        withExtendedLifetime(server) {}
    }

    // MARK: HTTP/3 alone

    @Test(.needsHTTP3) func aCookieThatNginxPadsIsKept() async throws {
        let server = try await QUICServer.nginx.start(extra: "add_header Set-Cookie 'a=1; Path=/; ';")
        let client = DirectClient.testing { $0.options.cookieJar = CookieJar() }
        _ = try await client.send(server.request("/name", using: .http3Only))
        #expect(try await client.send(server.request("/name", using: .http3Only)).text == "HTTP/3.0 1")
    }

    @Test(.needsHTTP3) func framesOutOfPlaceFailOnlyTheirOwnStream() async throws {
        let server = try await QUICServer.aioquic.start()
        let (head, data) = (Self.headersFrame([(":status", "200")]), Self.frame(0, "ok".bytes))
        let (interim, trailers) = (Self.headersFrame([(":status", "103")]), Self.headersFrame([("a", "1")]))
        let broken: [[[UInt8]]] = [
            [], [data], [interim], [interim, data], [trailers], [head, head], [head, trailers, data],
            [head, trailers, trailers], [head, [0, 5, 1]], [head, [0x40]], [head, Self.frame(7, [0])],
            [Self.frame(1, [])], [Self.frame(1, [1, 0, 0x80])], [Self.headersFrame([("a", "1"), (":status", "200")])],
            [Self.headersFrame([(":status", "200"), (":status", "200")])], [Self.headersFrame([(":path", "200")])],
            [Self.headersFrame([(":status", "200"), ("content-length", "1")]), data],
            [Self.headersFrame([(":status", "204")]), data], [Self.headersFrame([(":status", "200"), ("a", "1\n2")])],
        ]
        let request = try server.request("/raw/frames", using: .http3Only)
        for frames in broken {
            try server.scratch.write("frames", frames.flatMap(\.self))
            #expect(try await client.failure(of: request).code == .http3StreamFailed, "\(frames)")
        }
        let reserved = Self.frame(0x21, [1, 2, 3])
        try server.scratch.write("frames", [reserved, interim, head, data, reserved, data, trailers].flatMap(\.self))
        let response = try await client.send(request)
        #expect(response.text == "okok")
        #expect(response.metrics.isConnectionReused)
    }

    static func frame(_ type: UInt8, _ payload: [UInt8]) -> [UInt8] { [type, 0x40, UInt8(payload.count)] + payload }

    /// QPACK with literal names and values.
    static func headersFrame(_ fields: [(name: String, value: String)]) -> [UInt8] {
        var block: [UInt8] = [0, 0]
        for (name, value) in fields {
            let size = UInt8(name.utf8.count)
            block += size < 7 ? [0x20 | size] : [0x27, size - 7]
            block += name.bytes + [UInt8(value.utf8.count)] + value.bytes
        }
        return frame(1, block)
    }
}
