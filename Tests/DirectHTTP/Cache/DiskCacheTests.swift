import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct DiskCacheTests {
    @Test func onlyTheOwnerCanReadIt() async throws {
        let (cache, server) = (try CachingClient(.disk), try TestServer.answering { _ in .cacheable() })
        _ = try await cache.status(server.request())
        let modes = try [cache.scratch["a/b/direct-http-1"], cache.files[0]].map {
            try FileManager.default.attributesOfItem(atPath: $0)[.posixPermissions] as? Int
        }
        #expect(modes == [0o700, 0o600])
        #expect(
            #expect(throws: DirectError.self) { try ResponseCache.disk(directory: cache.files[0]) }?.reason.contains(
                cache.files[0]) == true)
    }

    @Test func anyDamageMakesAMiss() async throws {
        let (cache, server) = (try CachingClient(.disk), try TestServer.answering(tls: nil) { _ in .cacheable() })
        _ = try await cache.status(server.request())
        let file = URL(fileURLWithPath: cache.files[0])
        let whole = try Data(contentsOf: file)
        let request = try server.request().with { $0.options.cacheMode = .cacheOnly }
        for index in whole.indices where index % 5 == 0 || index > whole.count - 21 {
            var changed = whole
            changed[index] ^= 0x01
            for damaged in [changed, whole.prefix(index)] {
                try damaged.write(to: file)
                #expect(try await cache.client.failure(of: request).code == .notInCache)
            }
        }
        #expect(try await cache.status(server.request()) == .miss)
        #expect(try await cache.status(server.request()) == .hit)
    }

    @Test(arguments: [("cache-1", nil), ("cache-2", "bonjour")])
    func onlyAnEntryThatNamesItsUserIsServedWithoutTheServer(fixture: String, text: String?) async throws {
        let scratch = try Scratch()
        try FileManager.default.copyItem(atPath: fixturePath(fixture), toPath: scratch["cache"])
        let client = try DirectClient.testing {
            $0.options.cache = try .disk(directory: scratch["cache"])
            $0.options.cacheMode = .cacheOnly
            $0.trust = TrustConfiguration()
        }
        let request = try DirectRequest(url: "https://a.example.test/item", headerFields: ["Accept-Language": "fr"])
        guard let text else { return #expect(try await client.failure(of: request).code == .notInCache) }
        #expect(try await client.send(request).text == text)
    }

    /// A limit on file sizes makes writes fail as a full disk does, in a process of its own.
    @Test func aDiskThatTakesNoMoreFailsNoRequest() async {
        await #expect(processExitsWith: .success) {
            let (cache, body) = (try CachingClient(.disk), noise(1 << 20))
            let server = try TestServer.answering { _ in .cacheable(body: body) }
            signal(SIGXFSZ, SIG_IGN)
            setLimit(RLIMIT_FSIZE, to: 100_000)
            for _ in 0..<2 {
                let response = try await cache.client.send(server.request())
                #expect(response.body.isSame(as: body))
                #expect(response.metrics.cacheStatus == .miss)
            }
            _ = cache.scratch
        }
    }

    /// Several processes write one entry, and each is killed when the server has sent a different share of its body.
    @Test func killingWritersNeverYieldsAWrongBody() async throws {
        let (scratch, size) = (try Scratch(), 2 << 20)
        let (bodies, sent, current) = ((0..<3).map { noise(size, seed: $0) }, Watched(0), Watched(0))
        let server = try TestServer(tls: nil) { peer in
            let (request, version) = (try peer.readRequest(), peer.number % 3)
            let round = Int(request.headers["x-round"] ?? "")
            try peer.sendHead(200, ["Cache-Control": "no-cache", "X-Version": "\(version)"], to: request)
            for start in stride(from: 0, to: size, by: size / 16) {
                try peer.sendPiece(Array(bodies[version][start..<start + size / 16]), to: request)
                if round == current.value { sent.update { $0 += 1 } }
            }
            try peer.finish(request)
        }
        let url = server.url(host: "127.0.0.1")
        let arguments = ["-s", "-o", "/dev/null", "--cache-dir", scratch["cache"], url]
        let client = try DirectClient.testing {
            ($0.options.cache, $0.options.cacheMode) = (try .disk(directory: scratch["cache"]), .cacheOnly)
        }
        #expect(try await Program.dhttp.run(arguments).status == 0)
        for round in 1...16 {
            current.update { $0 = round }
            sent.update { $0 = 0 }
            let writers = try (0..<2).map { _ in
                try Program.dhttp.start(arguments + ["-H", "X-Round: \(round)"], in: scratch)
            }
            try await sent.wait { $0 >= 2 * round }
            for writer in writers { kill(writer.id, SIGKILL) }
            let response = try await client.send(DirectRequest(url: url))
            #expect(response.body == bodies[Int(response.headerFields["x-version"]!)!])
        }
    }

    /// A file that no writer has counted is found only by measuring the folder.
    @Test func aWriterMeasuresTheFolderOnlyWhenItsCountIsOverOrMissing() async throws {
        let (scratch, server) = (try Scratch(), try TestServer.answering(tls: nil) { _ in .cacheable() })
        func store(_ path: String) async throws {
            let client = try DirectClient.testing {
                $0.options.cache = try .disk(directory: scratch.path, capacity: 8 << 20)
            }
            _ = try await client.send(server.request(path))
            await client.shutdown()
        }
        try await store("/1")
        for number in 0..<2000 { try scratch.write("direct-http-1/\(String(repeating: "0", count: 60))\(number)", "") }
        try await store("/2")
        #expect(scratch.files.count == 2003)
        unlink(scratch["direct-http-1/.usage"])
        try await store("/3")
        #expect((900...930).contains(scratch.files.count))
    }
}
