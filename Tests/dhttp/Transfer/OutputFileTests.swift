import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct OutputFileTests {
    let dhttp = CommandRunner()
    let server = try! TestServer.answering(tls: nil) {
        let headers: HeaderFields = ["Set-Cookie": "a=1", "Content-Range": "bytes 0-3/9"]
        return $0.target == "/304" ? Answer(304) : Answer(Int($0.target.dropFirst()) ?? 200, headers, body: "body")
    }

    @Test(arguments: [("/304", 0), ("/206", 18)]) func aResponseThatIsNotTheFileLeavesIt(path: String, status: Int32)
        async throws
    {
        let file = try dhttp.scratch.write("file", "earlier")
        #expect(try await dhttp("-o", file, server.url(path)).status == status)
        #expect(try dhttp.scratch.read("file").text == "earlier")
    }

    @Test(arguments: ["-c /dev/fd/1", "-o /dev/fd/1", "-D /dev/fd/1"]) func aDescriptorIsWrittenTo(flags: String)
        async throws
    {
        try dhttp.scratch.write("log", "earlier\n")
        #expect(try await dhttp.shell("dhttp \(flags) $URL >>log", url: server.url()).status == 0)
        #expect(try dhttp.scratch.read("log").text.hasPrefix("earlier\n"))
        #expect(try dhttp.scratch.read("log").text.contains("body"))
    }

    @Test func noFileStandsInForAClosedOutput() async throws {
        #expect(try await dhttp.shell("dhttp -D heads $URL >&-", url: server.url()).status == 23)
        #expect(try !dhttp.scratch.read("heads").text.contains("body"))
    }

    @Test func aSignalLeavesEveryFileAsItWas() async throws {
        let (isUnderWay, logs) = (Latch(), try Scratch())
        let server = try TestServer(tls: nil) { peer in
            let request = try peer.readRequest()
            try peer.sendHead(to: request)
            // More than the sockets hold, so the command has written some.
            for _ in 0..<400 { try peer.sendPiece([UInt8](repeating: 0, count: 100_000), to: request) }
            isUnderWay.open()
            peer.waitForClose()
        }
        let (file, heads) = (try dhttp.scratch.write("file", "earlier"), try dhttp.scratch.write("heads", "earlier"))
        try #require(link(file, dhttp.scratch["alias"]) == 0)
        let child = try Program.dhttp.start([server.url(host: "127.0.0.1"), "-o", file, "-D", heads], in: logs)
        try await isUnderWay.wait()
        kill(child.id, SIGKILL)
        _ = try await onThread { child.wait() }
        #expect(try dhttp.scratch.read("file").prefix(20).text == "earlier")
        #expect(try dhttp.scratch.read("heads").text == "earlier")
        #expect(try FileManager.default.contentsOfDirectory(atPath: dhttp.scratch.path).count == 3)
    }

    @Test func aLaterSuccessHidesNoFailure() async throws {
        #expect(try await dhttp("-f", server.url("/503"), server.url()).status == 22)
    }

    @Test func aLoadRunInWhichNothingSucceededFails() async throws {
        let run = try await dhttp("load", "-n", "3", "--format", "json", server.url("/503"))
        #expect(run.status == 22)
        #expect(try await Program.dhttp.run(["report", "-"], input: run.output).status == 22)
    }
}
