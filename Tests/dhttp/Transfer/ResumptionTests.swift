import Testing

@Suite(.takesTurns) struct ResumptionTests {
    let dhttp = CommandRunner()
    let contents = noise(20_000)

    func serve(_ body: [UInt8], hasRanges: Bool = true) throws -> TestServer {
        try TestServer.answering { request in
            guard hasRanges, let start = request.headers["range"].flatMap({ Int($0.dropFirst(6).dropLast()) }) else {
                return Answer(body: body)
            }
            guard start < body.count else { return Answer(416, ["Content-Range": "bytes */\(body.count)"]) }
            let range = "bytes \(start)-\(body.count - 1)/\(body.count)"
            return Answer(status: 206, headers: ["Content-Range": range], body: Array(body[start...]))
        }
    }

    func resume(_ saved: some Sequence<UInt8>, from server: TestServer, _ flags: String...) async throws -> Int32 {
        let path = try dhttp.scratch.write("file", Array(saved))
        return try await dhttp.run(["-C-", "-o", path, "--ip", "127.0.0.1", server.url()] + flags).status
    }

    @Test(arguments: [3, 10_000, 20_000]) func aChangedFileIsNotJoinedToTheOldOne(size: Int) async throws {
        let old = contents.prefix(size).map { ~$0 }
        #expect(try await resume(old, from: serve(contents)) == 33)
        #expect(try dhttp.scratch.read("file").isSame(as: old))
    }

    @Test(arguments: [3, 10_000, 20_000]) func aGrowingFileIsFollowed(size: Int) async throws {
        #expect(try await resume(contents.prefix(size), from: serve(contents), "-f") == 0)
        #expect(try dhttp.scratch.read("file").isSame(as: contents))
    }

    @Test(arguments: [10, 19_999]) func aFileThatHasShrunkIsNotTakenForComplete(size: Int) async throws {
        #expect(try await resume(contents, from: serve(Array(contents.prefix(size)))) == 33)
        #expect(try dhttp.scratch.read("file").isSame(as: contents))
    }

    @Test func withoutRangesTheSameSizeIsNotEnough() async throws {
        let server = try serve(contents, hasRanges: false)
        #expect(try await resume(contents.map { ~$0 }, from: server) == 33)
        #expect(try await resume(contents, from: server) == 0)
        #expect(try dhttp.scratch.read("file").isSame(as: contents))
    }

    @Test func theOverlapDoesNotCountTowardsTheLargestSize() async throws {
        #expect(try await resume(contents.dropLast(10), from: serve(contents), "--max-filesize", "10") == 0)
    }

    @Test func aRetryNoticesAChangeThatNoHeaderShows() async throws {
        let server = try TestServer(tls: nil) { peer in
            guard let start = try peer.readRequest().headers["range"].flatMap({ Int($0.dropFirst(6).dropLast()) })
            else { return try peer.write("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nAA") }
            try peer.write("HTTP/1.1 206 OK\r\nContent-Range: bytes \(start)-3/4\r\n")
            try peer.write("Content-Length: \(4 - start)\r\n\r\n" + "BBBB".dropFirst(start))
        }
        #expect(try await resume([], from: server, "--retry", "1", "--retry-delay", "1ms") == 33)
        #expect(try dhttp.scratch.read("file").text == "AA")
    }
}
