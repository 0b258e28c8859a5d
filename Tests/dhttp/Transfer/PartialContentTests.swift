import DirectHTTPURLSession
import Foundation
import Testing

@Suite(.takesTurns) struct PartialContentTests {
    let dhttp = CommandRunner()
    let contents = sampleJSON(records: 300) + noise(20_000)

    /// Stores the object gzipped, as a bucket does. Its first answer may break.
    func startBucket(breaks: Bool) throws -> TestServer {
        let (stored, answers) = (contents.deflated(windowBits: 31) + noise(40_000).gzipped, Watched(0))
        return try TestServer(tls: nil) { peer in
            let start = try peer.readRequest().headers["range"].flatMap { Int($0.dropFirst(6).dropLast()) }
            answers.update { $0 += 1 }
            let status = start.map { "206 OK\r\nContent-Range: bytes \($0)-\(stored.count - 1)/\(stored.count)" }
            let rest = stored.dropFirst(start ?? 0)
            try peer.write("HTTP/1.1 \(status ?? "200 OK")\r\nETag: \"1\"\r\nContent-Encoding: gzip\r\n")
            try peer.write("Content-Length: \(rest.count)\r\n\r\n")
            try peer.write(Array(rest.prefix(breaks && answers.value == 1 ? 10_000 : .max)))
        }
    }

    var whole: [UInt8] { contents + noise(40_000) }

    @Test func aRetryOfADecompressedDownloadStartsOver() async throws {
        let server = try startBucket(breaks: true)
        let result = try await dhttp(
            "--compressed", "-C-", "--retry", "1", "--retry-delay", "1ms", "-o", dhttp.scratch["file"], server.url())
        #expect(result.status == 0)
        #expect(try dhttp.scratch.read("file").isSame(as: whole))
    }

    @Test func whatWasDecompressedToStandardOutputIsNotResumed() async throws {
        let server = try startBucket(breaks: true)
        let result = try await dhttp("--compressed", "-C0", "--retry", "1", "--retry-delay", "1ms", server.url())
        #expect(result.status == 18)
        #expect(whole.starts(with: result.output) == true)
    }

    @Test func aLaterRunAppendsNothingCompressed() async throws {
        let server = try startBucket(breaks: false)
        let path = try dhttp.scratch.write("file", Array(contents.prefix(100)))
        #expect(try await dhttp("--compressed", "-C-", "-o", path, server.url()).status == 33)
        #expect(try dhttp.scratch.read("file").count == 100)
    }

    @Test(arguments: [false, true]) func aRestOfUnknownLengthIsAskedForUntilNothingIsNew(toFile: Bool) async throws {
        let whole = noise(50_000)
        let server = try TestServer(tls: nil) { peer in
            let start = try peer.readRequest().headers["range"].flatMap { Int($0.dropFirst(6).dropLast()) } ?? 0
            let part = whole[start...].prefix(20_000)
            try peer.write("HTTP/1.1 206 OK\r\nContent-Range: bytes \(start)-\(part.endIndex - 1)/*\r\n")
            try peer.write("Connection: close\r\nContent-Length: \(part.count)\r\n\r\n".bytes + part)
        }
        let path = try dhttp.scratch.write("file", Array(whole.prefix(100)))
        let result = try await dhttp("-C100", "-o", toFile ? path : "-", server.url())
        #expect(result.status == 0)
        #expect(try (toFile ? dhttp.scratch.read("file") : whole.prefix(100) + result.output).isSame(as: whole))
        #expect(server.requests.count == 4)
        #expect(try await dhttp("-C100", "--max-filesize", "30000", server.url()).status == 63)
    }

    @Test func aBare416DoesNotProveADecompressedFileComplete() async throws {
        let server = try TestServer.answering { _ in Answer(416) }
        #expect(try await dhttp("--compressed", "-C3", server.url()).status == 33)
        #expect(try await dhttp("-C3", server.url()).status == 0)
    }

    @Test(
        arguments: [
            ("0-1,5-6", ["Content-Type": "multipart/byteranges; boundary=x"]),
            ("2-5", ["Content-Range": "bytes 2-5/9", "Content-Encoding": "gzip"]),
        ] as [(String, HeaderFields)])
    func onlyTheBytesAskedForAreSaved(range: String, headers: HeaderFields) async throws {
        let server = try TestServer.answering { _ in Answer(206, headers, body: "part") }
        let path = try dhttp.scratch.write("file", "earlier")
        #expect(try await dhttp("--compressed", "-r", range, "-o", path, server.url()).status == 18)
        let request = try server.request().with { $0.headerFields["Range"] = "bytes=" + range }
        await #expect(throws: DirectError.self) { try await DirectClient.testing().download(request, to: path) }
        #expect(try dhttp.scratch.read("file").text == "earlier")

        var task = try URLRequest(server.url())
        task.setValue("bytes=" + range, forHTTPHeaderField: "Range")
        let recorder = SessionRecorder()
        URLSession.adapted(delegate: recorder).downloadTask(with: task).resume()
        #expect(try await recorder.outcome().cause?.code == .unexpectedStatus)
    }

    @Test func aCompressedPartIsSavedForACallerWhoDecompressesNothing() async throws {
        let server = try TestServer.answering { _ in
            Answer(206, ["Content-Range": "bytes 2-5/9", "Content-Encoding": "gzip"], body: "part")
        }
        var request = try server.request().with { $0.headerFields["Range"] = "bytes=2-5" }
        request.options.decodesContent = false
        try await DirectClient.testing().download(request, to: dhttp.scratch["library"])
        #expect(try await dhttp("-r", "2-5", "-o", dhttp.scratch["command"], server.url()).status == 0)
        #expect(try ["library", "command"].map { try dhttp.scratch.read($0).text } == ["part", "part"])
    }

    @Test(arguments: [
        ("5-9223372036854775807", "bytes 5-8/9"), ("5-18446744073709551615", "bytes 5-8/*"),
        ("-9223372036854775807", "bytes 0-3/4"), ("5-", "bytes=5-8/9"),
    ])
    func aRangeMayEndFarBeyondTheBody(range: String, answer: String) async throws {
        let server = try TestServer.answering { _ in Answer(206, ["Content-Range": answer], body: "part") }
        let request = try server.request().with { $0.headerFields["Range"] = "bytes=" + range }
        try await DirectClient.testing().download(request, to: dhttp.scratch["file"])
        #expect(try dhttp.scratch.read("file").text == "part")
    }

    @Test func aRedirectMayNameTheFile() async throws {
        let server = try TestServer.answering { request in
            request.target == "/blob"
                ? Answer(body: "ok")
                : Answer(302, ["Location": "/blob", "Content-Disposition": "attachment; filename=report.pdf"])
        }
        let folder = try Scratch()
        #expect(try await dhttp("-LOJ", "--output-dir", folder.path, server.url("/get")).status == 0)
        #expect(try File.names(inDirectory: folder.path) == ["report.pdf"])
    }
}
