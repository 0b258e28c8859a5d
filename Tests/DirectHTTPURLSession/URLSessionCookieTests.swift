import DirectHTTPURLSession
import Testing

@Suite(.takesTurns, .needsLinux) struct URLSessionCookieTests {
    /// Sets `lines` at /set, and answers everything with the cookies it got.
    static func server(setting lines: [String] = [], tls: ServerTLS? = ServerTLS()) throws -> TestServer {
        try TestServer.answering(tls: tls) { request in
            var answer = Answer(body: request.headers["cookie"] ?? "")
            if request.target == "/set" { for line in lines { answer.headers.append("Set-Cookie", line) } }
            return answer
        }
    }

    @Test func eachHopReadsAndWritesTheSessionsStorage() async throws {
        let server = try TestServer.answering { request in
            switch request.target {
            case "/in": Answer(302, ["Location": "/", "Set-Cookie": "id=a,b=c; HttpOnly"])
            case "/out": Answer(302, ["Location": "/", "Set-Cookie": "id=gone; Max-Age=0"])
            default: Answer(body: request.headers["cookie"] ?? "none")
            }
        }
        let session = URLSession.adapted()
        #expect(try await session.run(URLRequest(server.url("/in"))).body.text == "id=a,b=c")
        #expect(session.configuration.httpCookieStorage?.cookies?.map(\.isHTTPOnly) == [true])
        #expect(try await session.run(URLRequest(server.url())).body.text == "id=a,b=c")
        #expect(try await URLSession.adapted().run(URLRequest(server.url())).body.text == "none")
        #expect(try await session.run(URLRequest(server.url("/out"))).body.text == "none")
    }

    @Test func cookiesKeepToTheirHostPathSchemeAndTime() async throws {
        let server = try Self.server(setting: [
            "host=1", "site=1; Domain=Example.test", "path=1; Path=/app", "safe=1; Secure", "tld=1; Domain=test",
            "other=1; Domain=b.example.test", "old=1; Expires=Thu, 01 Jan 2015 00:00:00 GMT", "", ";", "=x", "bare",
        ])
        let (plain, session) = (try Self.server(tls: nil), URLSession.adapted())
        #expect(try await session.run(URLRequest(server.url("/set"))).error == nil)
        #if PublicSuffix
            let (kept, shared) = ("site=1", "site=1")
        #else
            // Without the list, both cookies that name a domain above the host stay with the host.
            let (kept, shared) = ("site=1; tld=1", "")
        #endif
        let expectations = [
            server.url("/app/x"): "path=1; host=1; safe=1; \(kept)", server.url("/apple"): "host=1; safe=1; \(kept)",
            plain.url(): "host=1; \(kept)", server.url(host: "b.example.test"): shared,
        ]
        for (url, cookies) in expectations { #expect(try await session.run(URLRequest(url)).body.text == cookies) }
    }

    @Test func eachSwitchTurnsCookiesOff() async throws {
        let server = try Self.server(setting: ["id=1"])
        let (set, get) = (try URLRequest(server.url("/set")), try URLRequest(server.url()))
        let (mute, deaf) = (
            URLSession.adapted { $0.httpShouldSetCookies = false },
            URLSession.adapted { $0.httpCookieAcceptPolicy = .never }
        )
        for session in [mute, deaf, .adapted { $0.httpCookieStorage = nil }] {
            #expect(try await session.run(set).error == nil)
            #expect(try await session.run(get).body.isEmpty)
        }

        let session = URLSession.adapted()
        let aloof = try URLRequest(server.url("/set")) { $0.httpShouldHandleCookies = false }
        #expect(try await session.run(aloof).error == nil)
        #expect(try await session.run(set).body.isEmpty)
        #expect(try await session.run(aloof).body.isEmpty)
        #expect(try await session.run(get).body.text == "id=1")
    }

    @Test func aHostCannotFillTheStorage() async throws {
        let huge = "huge=" + String(repeating: "x", count: 5000)
        let server = try Self.server(setting: [huge] + (0..<200).map { "c\($0)=1; Max-Age=\(Int.max)" })
        let session = URLSession.adapted()
        #expect(try await session.run(URLRequest(server.url("/set"))).error == nil)
        let names = try #require(session.configuration.httpCookieStorage?.cookies).map(\.name)
        #expect(names.count == 180)
        #expect(!names.contains("huge"))
    }

    @Test func cleartextCannotReplaceASecureCookie() async throws {
        let secure = try Self.server(setting: ["id=real; Secure"])
        let plain = try Self.server(setting: ["id=forged"], tls: nil)
        let session = URLSession.adapted()
        for server in [secure, plain] { _ = try await session.run(URLRequest(server.url("/set"))) }
        #expect(try await session.run(URLRequest(secure.url())).body.text == "id=real")
    }

    @Test func aSecureCookieThatIsDeletedBeforeResumingStaysOffCleartext() async throws {
        let secure = try Self.server(setting: ["id=real; Secure"])
        let plain = try Self.server(tls: nil)
        let recorder = SessionRecorder()
        let session = URLSession.adapted(delegate: recorder)
        _ = try await session.run(URLRequest(secure.url("/set")))
        let task = session.dataTask(with: try URLRequest(plain.url()))
        let storage = try #require(session.configuration.httpCookieStorage)
        for cookie in storage.cookies ?? [] { storage.deleteCookie(cookie) }
        task.resume()
        #expect(try await recorder.outcome().body.text == "")
    }

    @Test func theCallersOwnCookieGoesBeforeAStoredOneOfItsName() async throws {
        let server = try Self.server(setting: ["id=stored"])
        let recorder = SessionRecorder()
        let session = URLSession.adapted(delegate: recorder)
        let task = session.dataTask(
            with: try URLRequest(server.url()) { $0.setValue("id=own", forHTTPHeaderField: "Cookie") })
        _ = try await session.run(URLRequest(server.url("/set")))
        task.resume()
        #expect(try await recorder.outcome().body.text == "id=own; id=stored")
    }

    final class WithJar: DirectURLProtocol {
        static let stored = LoopbackProtocol.makeClient { $0.options.cookieJar = CookieJar() }
        override class var directClient: DirectClient { stored }
    }

    @Test func theClientsJarJoinsNoSessions() async throws {
        let server = try Self.server(setting: ["id=1"])
        _ = try await URLSession.adapted(WithJar.self).run(URLRequest(server.url("/set")))
        #expect(try await URLSession.adapted(WithJar.self).run(URLRequest(server.url())).body.text == "")
    }
}
