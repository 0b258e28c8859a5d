import DirectHTTPURLSession
import Testing

@Suite(.takesTurns) struct URLSessionChoiceTests {
    final class OnlyA: DirectURLProtocol {
        static let stored = LoopbackProtocol.makeClient { $0.userAgent = "only-a" }
        override class var directClient: DirectClient { stored }
        override class func takes(host: String) -> Bool { host == "a.example.test" }
    }

    /// libcurl would take a request to a proxy that the environment names.
    static let hasProxy = ProcessInfo.processInfo.environment.keys.contains {
        ["http_proxy", "all_proxy"].contains($0.lowercased())
    }

    @Test(arguments: [
        ("https://a.example.test/", true), ("HTTP://A.Example.Test.:8080/", true), ("https://b.example.test/", false),
        ("https://a.example.test@b.example.test/", false), ("wss://a.example.test/", true),
        ("ws://b.example.test/", false), ("file:///a", false),
    ])
    func theFilterSeesOneSpellingOfAHost(url: String, isTaken: Bool) throws {
        #expect(OnlyA.canInit(with: try URLRequest(url)) == isTaken)
    }

    @Test(.needsLinux, .disabled(if: hasProxy, "a proxy is set")) func otherHostsAreLeftToFoundation() async throws {
        let server = try TestServer.answering(tls: nil) { Answer(body: $0.headers["user-agent"] ?? "") }
        let session = URLSession.adapted {
            $0.protocolClasses = [OnlyA.self] + (URLSessionConfiguration.ephemeral.protocolClasses ?? [])
        }
        #expect(try await session.run(URLRequest(server.url())).body.text == "only-a")
        #expect(try await session.run(URLRequest(server.url(host: "127.0.0.1"))).body.text.contains("curl"))
    }

    @Test func sessionsUseTheirOwnClients() async throws {
        let server = try TestServer.answering { Answer(body: $0.headers["user-agent"] ?? "") }
        let request = try URLRequest(server.url())
        async let first = URLSession.adapted(OnlyA.self).run(request)
        async let second = URLSession.adapted().run(request)
        #expect(try await [first.body.text, second.body.text] == ["only-a", "DirectHTTP/\(DirectClient.version)"])
    }

    @Test func theBaseClassWorksAsItIs() async throws {
        let server = try TestServer.answering(tls: nil) { Answer(body: $0.headers["user-agent"] ?? "") }
        let outcome = try await URLSession.adapted(DirectURLProtocol.self).run(
            URLRequest(server.url(host: "127.0.0.1")))
        #expect(outcome.body.text.hasPrefix("DirectHTTP/"))
    }

    final class Caching: DirectURLProtocol {
        static let stored = LoopbackProtocol.makeClient { $0.options.cache = .memory() }
        override class var directClient: DirectClient { stored }
    }

    @Test func theCachePolicyAppliesToTheClientsCache() async throws {
        let (server, session) = (try TestServer.answering { _ in .cacheable() }, URLSession.adapted(Caching.self))
        var counts: [Int] = []
        for policy: URLRequest.CachePolicy in [
            .returnCacheDataDontLoad, .useProtocolCachePolicy, .useProtocolCachePolicy, .reloadIgnoringLocalCacheData,
        ] {
            var request = try URLRequest(server.url())
            request.cachePolicy = policy
            _ = try await session.run(request)
            counts.append(server.requests.count)
        }
        #expect(counts == [0, 1, 1, 2])
    }

    @Test(.needsLinux) func aCachedResponseSetsNoCookie() async throws {
        let server = try TestServer.answering { _ in .cacheable("public, max-age=60", ["Set-Cookie": "id=first"]) }
        let sessions = [URLSession.adapted(Caching.self), .adapted(Caching.self)]
        for session in sessions { _ = try await session.run(URLRequest(server.url())) }
        #expect(server.requests.count == 1)
        #expect(sessions.map { $0.configuration.httpCookieStorage?.cookies?.count } == [1, 0])
    }

    @Test(.needsLinux) func aSessionsProxyIsNotBypassed() async throws {
        let server = try TestServer.answering()
        let session = URLSession.adapted { $0.connectionProxyDictionary = ["HTTPSProxy": "127.0.0.1", "HTTPSPort": 1] }
        #expect(try await session.run(URLRequest(server.url())).cause?.code == .invalidConfiguration)
        #expect(server.connectionCount == 0)
    }
}
