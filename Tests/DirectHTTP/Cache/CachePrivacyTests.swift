import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct CachePrivacyTests {
    @Test(arguments: StoreKind.allCases, ["Cookie", "X-Api-Key", "Authorization"])
    func anEntryServesOnlyTheUserWhoFetchedIt(kind: StoreKind, header: String) async throws {
        let cache = try CachingClient(kind)
        let server = try TestServer.answering { .cacheable(body: ($0.headers[header] ?? "nobody").bytes) }
        for user in ["id=1", "id=2", nil, "id=1", "id=2", nil] {
            let response = try await cache.client.send(server.request().with { $0.headerFields[header] = user })
            #expect(response.text == user ?? "nobody")
        }
        #expect(server.requests.count == 3)
    }

    @Test func aPublicEntryServesEveryUserAndSetsNoCookie() async throws {
        let cache = try CachingClient(.memory)
        let server = try TestServer.answering { _ in .cacheable("public, max-age=60", ["Set-Cookie": "id=1"]) }
        let first = try await cache.client.send(server.request().with { $0.headerFields["Cookie"] = "a=1" })
        let second = try await cache.client.send(server.request().with { $0.options.credentials = .bearer("x") })
        #expect(first.headerFields["set-cookie"] == "id=1")
        #expect(second.metrics.cacheStatus == .hit)
        #expect(second.headerFields["set-cookie"] == nil)
    }

    @Test func aRevalidationPassesOnOnlyItsOwnCookie() async throws {
        let cache = try CachingClient(.memory)
        let server = try TestServer.answering { request in
            request.headers.contains("if-none-match")
                ? Answer(304, ["Set-Cookie": "b=2"]) : .cacheable("max-age=60", ["ETag": "\"1\"", "Set-Cookie": "a=1"])
        }
        _ = try await cache.client.send(server.request())
        cache.now.update { $0 += 60 }
        #expect(try await cache.client.send(server.request()).headerFields["set-cookie"] == "b=2")
        #expect(try await cache.client.send(server.request()).headerFields["set-cookie"] == nil)
    }

    @Test(arguments: PolicyLayeringTests.Demand.allCases)
    func anEntryDoesNotAnswerForAStricterPolicy(demand: PolicyLayeringTests.Demand) async throws {
        let cache = try CachingClient(.memory)
        let server = try TestServer.answering(tls: ServerTLS(maxVersion: TLS1_2_VERSION)) { _ in
            .cacheable("public, max-age=60")
        }
        let lenient = TrustPolicy.changing { if demand == .handler { $0.handler = TrustHandler { _ in .useDefault } } }
        _ = try await cache.client.send(server.request().with { $0.options.trust = lenient })
        let strict = try server.request().with { $0.options.trust = try .changing(demand.add) }
        #expect(try await cache.client.failure(of: strict).code == demand.code)
    }

    @Test func retriesReachTheServer() async throws {
        let cache = try CachingClient(.memory)
        let server = try TestServer { peer in
            try peer.send(Answer(503, ["Cache-Control": "max-age=60"]), to: peer.readRequest())
            try peer.serve { _ in Answer() }
        }
        let request = try server.request().with { $0.options.retries = RetryPolicy(firstDelay: .zero) }
        #expect(try await cache.client.send(request).status == 200)
    }

    @Test(arguments: [428, 429, 431, 511]) func theStatusesOfRFC6585AreNotStored(status: Int) async throws {
        let cache = try CachingClient(.memory)
        let server = try TestServer.answering { _ in Answer(status, ["Cache-Control": "max-age=60"]) }
        for _ in 0..<2 { #expect(try await cache.status(server.request()) == .miss) }
    }

    @Test(arguments: [true, false]) func immutableCountsOnlyOverTLS(isSecure: Bool) async throws {
        let cache = try CachingClient(.memory)
        let server = try TestServer.answering(tls: isSecure ? ServerTLS() : nil) { _ in
            .cacheable("max-age=60, immutable")
        }
        _ = try await cache.status(server.request())
        let reload = try server.request().with { $0.headerFields["Cache-Control"] = "max-age=0" }
        #expect(try await cache.status(reload) == (isSecure ? .hit : .miss))
    }

    /// The entry does not say whose cookies fetched it. It was fetched under the system's roots, which only another
    /// process can replace.
    @Test(arguments: [true, false]) func aVersion1EntryIsServedOnceTheServerConfirmsIt(isConfirmed: Bool) async throws {
        let scratch = try Scratch()
        try FileManager.default.copyItem(atPath: fixturePath("cache-1"), toPath: scratch["cache"])
        let server = try TestServer.answering { request in
            isConfirmed && request.headers["if-none-match"] == "\"1\"" ? Answer(304) : .cacheable(body: "salut".bytes)
        }
        let arguments = [
            "https://a.example.test/item", "--connect-to", "::127.0.0.1:\(server.port)", "-H", "Accept-Language: fr",
            "--cache-dir", scratch["cache"], "-w", " %{cache} %header{x-note}",
        ]
        let roots = ["SSL_CERT_FILE": try scratch.write("ca.pem", TestCertificate.root.pem)]
        let first = try await Program.dhttp.run(arguments + ["-H", "Cache-Control: max-stale"], environment: roots)
        let second = try await Program.dhttp.run(arguments, environment: roots)
        #expect(first.output == (isConfirmed ? "bonjour revalidated caf".bytes + [0xE9] : "salut miss ".bytes))
        #expect(second.output == (isConfirmed ? "bonjour hit caf".bytes + [0xE9] : "salut hit ".bytes))
    }
}
