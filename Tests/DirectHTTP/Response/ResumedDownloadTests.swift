import DirectHTTP
import Testing

@Suite(.takesTurns) struct ResumedDownloadTests {
    /// What one connection serves. It breaks after `share` bytes of the body.
    struct Copy {
        var bytes = ResumedDownloadTests.old
        var headers: HeaderFields = ["ETag": "\"1\""]
        var share = Int.max
        var obeysIfRange = true
        var hasRanges = true
    }

    static let old = noise(100_000)
    /// It differs only far from where a first try breaks, so the overlap does not show the change.
    static let new = [~old[0]] + old.dropFirst()

    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    /// The last copy serves all further connections.
    func server(_ copies: Copy...) throws -> TestServer {
        try TestServer(tls: nil) { peer in
            let (request, copy) = (try peer.readRequest(), copies[min(peer.number, copies.count - 1)])
            var (headers, status, range) = (copy.headers, 200, 0..<copy.bytes.count)
            let isSame = request.headers["if-range"].map { $0 == headers["etag"] ?? headers["last-modified"] } ?? true
            if let asked = request.headers["range"], copy.hasRanges, isSame || !copy.obeysIfRange {
                let part = ByteRange.parse(asked, length: range.count)
                headers["Content-Range"] =
                    "bytes \(part.map { "\($0.lowerBound)-\($0.upperBound - 1)" } ?? "*")/\(range.count)"
                (status, range) = (part == nil ? 416 : 206, part ?? 0..<0)
            }
            let lines = headers.map { "\($0.name): \($0.value)\r\n" }.joined()
            try peer.write(
                "HTTP/1.1 \(status) OK\r\n\(lines)Connection: close\r\nContent-Length: \(range.count)\r\n\r\n")
            try peer.write(Array(copy.bytes[range].prefix(copy.share)))
        }
    }

    @discardableResult func download(from server: TestServer, change: (inout DirectRequest) -> Void = { _ in })
        async throws -> DirectResponse
    {
        let client = DirectClient.testing {
            $0.clock = .sleeping { _ in }
            $0.options.retries = RetryPolicy(maxRetries: 1, budgetShare: 0, budgetReserve: 1)
        }
        return try await client.download(server.request().with(change), to: scratch["file"])
    }

    @Test func progressRenewsTheRetriesAndTheBudget() async throws {
        let server = try server(Copy(share: 20_000))
        let response = try await download(from: server)
        #expect(try scratch.read("file").isSame(as: Self.old))
        #expect(response.status == .ok)
        #expect(response.headerFields["Content-Length"] == "100000")
        #expect(response.metrics.retryCount == 6)
        #expect(server.requests.dropFirst().allSatisfy { $0.headers["if-range"] == "\"1\"" })
    }

    @Test func triesThatGetNoFurtherRunOutAndLeaveNoFile() async throws {
        let server = try server(Copy(share: 20_000), Copy(share: Resumption.overlapBytes))
        #expect(try await failure { try await download(from: server) }.metrics?.retryEnd == .maxRetries)
        #expect(server.requests.count == 2)
        #expect((try? scratch.read("file")) == nil)
    }

    static let changes = [
        Copy(bytes: new, headers: ["ETag": "\"2\""]),
        Copy(bytes: new, headers: ["ETag": "\"2\""], obeysIfRange: false),
        Copy(bytes: new, headers: ["ETag": "W/\"2\""], obeysIfRange: false),
        Copy(bytes: new, hasRanges: false),
        Copy(bytes: new + [1]),
        Copy(bytes: old.map(~)),
        Copy(bytes: Array(new.prefix(100))),
    ]

    @Test(arguments: changes.indices) func twoVersionsAreNeverJoined(index: Int) async throws {
        let changed = Self.changes[index]
        try await download(from: server(Copy(share: 20_000), changed))
        #expect(try scratch.read("file").isSame(as: changed.bytes))
    }

    @Test(
        arguments: [
            ([:], false), (["ETag": "W/\"1\""], false), (["Last-Modified": httpDate(5), "Date": httpDate(5)], false),
            (["ETag": "W/\"1\"", "Last-Modified": httpDate(5), "Date": httpDate(99)], false),
            (["Last-Modified": httpDate(5), "Date": httpDate(99)], true),
        ] as [(HeaderFields, Bool)]) func onlyAStrongValidatorAllowsResuming(headers: HeaderFields, resumes: Bool)
        async throws
    {
        let server = try server(Copy(headers: headers, share: 20_000), Copy(headers: headers))
        try await download(from: server)
        #expect(try scratch.read("file").isSame(as: Self.old))
        #expect(server.requests.map { $0.headers.contains("range") } == [false, resumes])
    }

    @Test(arguments: [false, true]) func aCompressedBodyIsResumedOnlyIfItIsSavedAsItComes(decodes: Bool) async throws {
        let coded = Copy(bytes: Self.old.gzipped, headers: ["ETag": "\"1\"", "Content-Encoding": "gzip"])
        let server = try server(Copy(bytes: coded.bytes, headers: coded.headers, share: 20_000), coded)
        try await download(from: server) { $0.options.decodesContent = decodes }
        #expect(try scratch.read("file").isSame(as: decodes ? Self.old : coded.bytes))
        #expect(server.requests.map { $0.headers.contains("range") } == [false, !decodes])
    }

    @Test(arguments: [("15904-49999/*", 34_096), ("15904-99999/100000", 30_000), ("15904-99999/100000", 90_000)])
    func aRestOfTheWrongSizeIsNotSaved(range: String, count: Int) async throws {
        let server = try TestServer(tls: nil) { peer in
            guard try peer.readRequest().headers.contains("range") else {
                try peer.write("HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 100000\r\n\r\n")
                return try peer.write(peer.number == 0 ? Array(Self.old.prefix(20_000)) : Self.old)
            }
            try peer.write("HTTP/1.1 206 OK\r\nETag: \"1\"\r\nContent-Range: bytes \(range)\r\n\r\n")
            try peer.write(Array((Self.old + Self.old)[15_904...].prefix(count)))
        }
        try await download(from: server)
        #expect(try scratch.read("file").isSame(as: Self.old))
    }

    @Test func aRestIsNotSavedWhileNoLengthIsKnown() async throws {
        let server = try TestServer(tls: nil) { peer in
            let isRest = try peer.readRequest().headers.contains("range")
            let status = isRest ? "206 OK\r\nContent-Range: bytes 15904-49999/*" : "200 OK"
            let bytes = isRest ? Self.old[15_904..<50_000] : Self.old.prefix(peer.number == 0 ? 20_000 : .max)
            try peer.write("HTTP/1.1 \(status)\r\nETag: \"1\"\r\nTransfer-Encoding: chunked\r\n\r\n")
            try peer.write("\(String(bytes.count, radix: 16))\r\n".bytes + bytes + "\r\n".bytes)
            if peer.number > 0 { try peer.write("0\r\n\r\n") }
        }
        try await download(from: server)
        #expect(try scratch.read("file").isSame(as: Self.old))
        #expect(server.requests.map { $0.headers.contains("range") } == [false, true, false])
    }

    @Test func aRedirectToAnotherResourceWithTheSameValidatorIsNotJoined() async throws {
        let (files, asked) = (try server(Copy(share: 20_000), Copy(bytes: Self.new)), Watched(0))
        let latest = try TestServer.answering(tls: nil) { _ in
            .redirect(to: files.url(asked.update { exchange(&$0, with: 1) } == 0 ? "/v1" : "/v2", host: "127.0.0.1"))
        }
        try await download(from: latest)
        #expect(try scratch.read("file").isSame(as: Self.new))
    }

    @Test func aNewVersionMakesProgressOfItsOwn() async throws {
        try await download(
            from: server(Copy(share: 90_000), Copy(bytes: Self.new, headers: ["ETag": "\"2\""], share: 20_000)))
        #expect(try scratch.read("file").isSame(as: Self.new))
    }

    @Test func twoCodingsAreNeverJoined() async throws {
        let relabelled = Copy(bytes: Self.new, headers: ["ETag": "\"1\"", "Content-Encoding": "gzip"])
        try await download(from: server(Copy(share: 20_000), relabelled)) { $0.options.decodesContent = false }
        #expect(try scratch.read("file").isSame(as: Self.new))
    }

    @Test(arguments: [("bytes=1000-60999", 1000..<61_000), ("bytes=-50000", 50_000..<100_000)])
    func aRangeOfTheCallersIsResumedWithinItself(asked: String, range: Range<Int>) async throws {
        let response = try await download(from: server(Copy(share: 20_000))) { $0.headerFields["Range"] = asked }
        #expect(try scratch.read("file").isSame(as: Array(Self.old[range])))
        #expect(response.headerFields["Content-Range"] == "bytes \(range.lowerBound)-\(range.upperBound - 1)/100000")
    }
}
