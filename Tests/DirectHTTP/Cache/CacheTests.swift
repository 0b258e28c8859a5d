import Foundation
import Testing

@testable import DirectHTTP

enum StoreKind: CaseIterable { case memory, disk }

/// A client with a cache on a fake clock.
struct CachingClient {
    let scratch = try! Scratch()
    let now = Watched(1_800_000_000)
    let client: DirectClient

    init(_ kind: StoreKind, capacity: Int = 64 << 20) throws {
        var cache =
            kind == .disk
            ? try ResponseCache.disk(directory: scratch["a/b"], capacity: capacity) : .memory(capacity: capacity)
        cache.clock = { [now] in now.value }
        client = .testing { $0.options.cache = cache }
    }

    func status(_ request: DirectRequest) async throws -> CacheStatus? {
        try await client.send(request).metrics.cacheStatus
    }

    var files: [String] { scratch.files.filter { !$0.hasSuffix("/.usage") } }
}

extension Scratch {
    var files: [String] {
        (FileManager.default.subpaths(atPath: path) ?? []).map { self[$0] }
            .filter {
                (try? FileManager.default.attributesOfItem(atPath: $0)[.type]) as? FileAttributeType == .typeRegular
            }
    }
}

extension Answer {
    static func cacheable(
        _ control: String = "max-age=60", _ headers: HeaderFields = [:], body: [UInt8] = "stored".bytes
    ) -> Answer {
        var answer = Answer(headers: headers, body: body)
        answer.headers["Cache-Control"] = control
        return answer
    }
}

@Suite(.takesTurns) struct CacheTests {
    @Test(arguments: StoreKind.allCases, Wire.allCases) func aResponseIsServedUntilStaleAndThenValidated(
        kind: StoreKind, wire: Wire
    ) async throws {
        let (cache, body) = (try CachingClient(kind), sampleJSON(records: 20_000))
        let fresh = Answer.cacheable("max-age=60", ["ETag": "\"1\"", "Content-Encoding": "gzip"], body: body.gzipped)
        let server = try TestServer.answering(wire) {
            $0.headers["if-none-match"] == "\"1\"" ? Answer(304, ["X-New": "yes"]) : fresh
        }
        #expect(try await cache.status(server.request()) == .miss)
        cache.now.update { $0 += 59 }
        // No address works, and none is needed.
        let hit = try await cache.client.send(server.request().with { $0.options.addresses = [] })
        #expect(hit.metrics.cacheStatus == .hit)
        #expect(hit.body == body)
        #expect(hit.headerFields["age"] == "59")
        #expect(hit.metrics.connection == nil)
        cache.now.update { $0 += 1 }
        let validated = try await cache.client.send(server.request())
        #expect(validated.metrics.cacheStatus == .revalidated)
        #expect(validated.status == 200)
        #expect(validated.body == body)
        #expect(try await cache.client.send(server.request()).headerFields["x-new"] == "yes")
        #expect(server.requests.count == 2)
        #expect(server.connectionCount == 1)
    }

    @Test func modesAndRequestDirectivesDecideWhatIsUsed() async throws {
        let cache = try CachingClient(.memory)
        let server = try TestServer.answering {
            $0.headers.contains("if-none-match") ? Answer(304) : .cacheable("max-age=60", ["ETag": "\"1\""])
        }
        func status(_ mode: CacheMode, _ control: String? = nil) async throws -> CacheStatus? {
            try await cache.status(
                server.request().with { ($0.options.cacheMode, $0.headerFields["Cache-Control"]) = (mode, control) })
        }
        #expect(try await status(.bypass) == .miss)
        #expect(
            try await cache.client.failure(of: server.request().with { $0.options.cacheMode = .cacheOnly }).code
                == .notInCache)
        #expect(
            try await cache.client.send(server.request().with { $0.headerFields["Cache-Control"] = "only-if-cached" })
                .status == 504)
        let steps: [(wait: Int, CacheMode, String?, CacheStatus)] = [
            (0, .standard, nil, .miss), (0, .reload, nil, .miss), (0, .revalidate, nil, .revalidated),
            (0, .standard, "no-cache", .revalidated),
            (0, .standard, "no-store", .miss), (10, .standard, "max-age=10", .hit),
            (0, .standard, "min-fresh=51", .revalidated),
            (10, .standard, "max-age=9", .revalidated), (70, .standard, "max-stale=10", .stale),
            (0, .preferCache, nil, .stale),
            (0, .cacheOnly, nil, .stale), (0, .standard, "max-stale=9", .revalidated),
        ]
        for (wait, mode, control, expected) in steps {
            cache.now.update { $0 += wait }
            #expect(try await status(mode, control) == expected, "\(mode) \(control ?? "")")
        }
    }

    @Test(arguments: StoreKind.allCases) func aStaleResponseIsServedWhileOneRefreshRuns(kind: StoreKind) async throws {
        let (cache, mayAnswer, count) = (try CachingClient(kind), Latch(), Watched(0))
        let server = try TestServer.answering { _ in
            let number = count.update {
                $0 += 1
                return $0
            }
            if number > 1 { try mayAnswer.block() }
            return .cacheable("max-age=1, stale-while-revalidate=60", body: "\(number)".bytes)
        }
        _ = try await cache.status(server.request())
        cache.now.update { $0 += 5 }
        for _ in 0..<3 { #expect(try await cache.client.send(server.request()).text == "1") }
        mayAnswer.open()
        try await cache.client.engine.background.finish()
        #expect(try await cache.client.send(server.request()).text == "2")
        #expect(server.requests.count == 2)
    }

    @Test(.needsLoopbackAddresses) func staleIfErrorCoversOutagesButNotBadCertificates() async throws {
        let (cache, port) = (try CachingClient(.memory), freePort())
        let server = try TestServer.answering(port: port) {
            $0.headers.contains("x-request-id") ? Answer(503) : .cacheable("max-age=1, stale-if-error=60")
        }
        let impostor = try TestServer.answering(
            tls: ServerTLS(certificate: TestCertificate(names: ["other.test"])), address: .loopback(2), port: port)
        _ = try await cache.status(server.request())
        cache.now.update { $0 += 30 }
        let (failing, refused) = (
            try server.request().with { $0.headerFields["X-Request-ID"] = "1" },
            try server.request().with { $0.options.addresses = [.loopback(3)] }
        )
        for request in [failing, refused] { #expect(try await cache.status(request) == .stale) }
        #expect(try await cache.client.failure(of: impostor.request()).code == .certificateNameMismatch)
        cache.now.update { $0 += 60 }
        #expect(try await cache.client.send(failing).status == 503)
    }

    @Test(arguments: StoreKind.allCases, [true, false]) func aBodyThatIsCutOrLeftUnreadIsNotStored(
        kind: StoreKind, isSecure: Bool
    ) async throws {
        let cache = try CachingClient(kind)
        let server = try TestServer(tls: isSecure ? ServerTLS() : nil) { peer in
            let request = try peer.readRequest()
            let framing = request.target == "/unconfirmed" ? "" : "Content-Length: 9\r\n"
            try peer.write("HTTP/1.1 200 OK\r\nCache-Control: max-age=60\r\n\(framing)\r\npart")
            if request.target == "/unread" { peer.waitForClose() }
        }
        _ = try await cache.client.failure(of: server.request("/cut"))
        _ = try await cache.client.send(server.request("/unconfirmed").with { $0.options.requiresCloseNotify = false })
        _ = try await cache.client.stream(server.request("/unread")) { try await $1.first { _ in true } }
        for path in ["/cut", "/unconfirmed", "/unread"] {
            #expect(
                try await cache.client.failure(of: server.request(path).with { $0.options.cacheMode = .cacheOnly }).code
                    == .notInCache)
        }
    }

    @Test(arguments: StoreKind.allCases) func theLeastRecentlyUsedGoFirstAndHugeBodiesPassThrough(kind: StoreKind)
        async throws
    {
        let cache = try CachingClient(kind, capacity: 1_000_000)
        let server = try TestServer.answering { .cacheable(body: noise($0.target == "/huge" ? 300_000 : 200_000)) }
        for path in ["/1", "/2", "/3", "/4", "/1", "/5", "/huge"] { _ = try await cache.status(server.request(path)) }
        var kept: [String] = []
        for path in ["/1", "/2", "/3", "/4", "/5", "/huge"] {
            if (try? await cache.status(server.request(path).with { $0.options.cacheMode = .cacheOnly })) != nil {
                kept.append(path)
            }
        }
        #expect(kept == ["/1", "/3", "/4", "/5"])
        await cache.client.configuration.options.cache?.removeAll()
        #expect(cache.files.isEmpty)
        #expect(try await cache.status(server.request("/1")) == .miss)
    }

    @Test(arguments: StoreKind.allCases) func entriesAreNotSharedAcrossTrustOrIdentity(kind: StoreKind) async throws {
        let (cache, server) = (try CachingClient(kind), try TestServer.answering { _ in .cacheable() })
        var unverified = TrustPolicy()
        unverified.dangerouslySkipsVerification = true
        let identities = try (0..<2).map { _ in
            let certificate = TestCertificate(names: ["client.test"])
            return try ClientIdentity(certificate: certificate.der, key: certificate.keyPEM.bytes)
        }
        let requests = [
            try server.request().with { $0.options.trust = unverified }, try server.request(),
            try server.request().with { $0.options.identity = identities[0] },
            try server.request().with { $0.options.identity = identities[1] },
            try server.request().with { $0.options.credentials = .bearer("hunter2") },
        ]
        for expected in [CacheStatus.miss, .hit] {
            for request in requests { #expect(try await cache.status(request) == expected) }
        }
        #expect(try cache.files.allSatisfy { try !Data(contentsOf: URL(fileURLWithPath: $0)).text.contains("hunter2") })
    }

    @Test(arguments: Wire.allCases) func aCachedRedirectIsFollowedAndSetsNoCookieAgain(wire: Wire) async throws {
        let (cache, jar) = (try CachingClient(.memory), CookieJar())
        let server = try TestServer.answering(wire) {
            $0.target == "/"
                ? Answer(301, ["Location": "/to", "Cache-Control": "max-age=60", "Set-Cookie": "a=b"])
                : .cacheable("public, max-age=60")
        }
        let request = try server.request().with { $0.options.cookieJar = jar }
        _ = try await cache.status(request)
        jar.removeAll()
        #expect(try await cache.client.send(request).redirects.map(\.metrics.cacheStatus) == [.hit])
        #expect(server.requests.count == 2)
        #expect(jar.cookies.isEmpty)
    }
}
