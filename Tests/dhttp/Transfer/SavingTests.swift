import DirectHTTP
import Foundation
import Testing

@testable import dhttp

@Suite(.takesTurns) struct SavingTests {
    let dhttp = CommandRunner()
    let contents = sampleJSON(records: 2000)

    /// Sends at most `share` new bytes of what is asked for, and then hangs up or waits for the client to.
    func startServer(share: Int, stalls: Bool) throws -> TestServer {
        try TestServer(tls: nil) { [contents] peer in
            let start = try peer.readRequest().headers["range"].flatMap { Int($0.dropFirst(6).dropLast()) } ?? 0
            let range = "Content-Range: bytes \(start)-\(contents.count - 1)/\(contents.count)\r\n"
            try peer.write("HTTP/1.1 \(start == 0 ? "200 OK\r\n" : "206 Partial\r\n" + range)ETag: \"1\"\r\n")
            let part = contents[start...].prefix(share + (start == 0 ? 0 : Resumption.overlapBytes))
            try peer.write("Content-Length: \(contents.count - start)\r\n\r\n" + part.text)
            if stalls { peer.waitForClose() }
        }
    }

    @Test func aDownloadSurvivesBeingKilled() async throws {
        let share = contents.count / 3 + 1
        let server = try startServer(share: share, stalls: true)
        let arguments = ["-C", "-", "-o", dhttp.scratch["file"], server.url(host: "127.0.0.1")]
        for round in 1...2 {
            let child = try Program.dhttp.start(arguments, in: dhttp.scratch)
            try await poll { (try? dhttp.scratch.read("file").count) == round * share }
            kill(child.id, SIGKILL)
            #expect(try await onThread { child.wait() } == 128 + SIGKILL)
        }
        #expect(try await dhttp.run(arguments).status == 0)
        #expect(try dhttp.scratch.read("file") == contents)
    }

    @Test func aRetryGoesOnFromWhereTheLastTryBroke() async throws {
        let server = try startServer(share: contents.count / 3 + 1, stalls: false)
        let result = try await dhttp(
            "-C-", "--retry", "2", "--retry-delay", "1ms", "-o", dhttp.scratch["file"], server.url())
        #expect(result.errors == "")
        #expect(try dhttp.scratch.read("file") == contents)
        #expect(server.requests.map { $0.headers["if-range"] } == [nil, "\"1\"", "\"1\""])
    }

    @Test func aRetryAddsNothingOfAnotherVersion() async throws {
        let server = try TestServer(tls: nil) { peer in
            try peer.write(
                try peer.readRequest().headers["range"] == nil
                    ? "HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 4\r\n\r\nAA"
                    : "HTTP/1.1 206 OK\r\nETag: \"2\"\r\nContent-Range: bytes 2-3/4\r\nContent-Length: 2\r\n\r\nBB")
        }
        let result = try await dhttp(
            "-C-", "--retry", "1", "--retry-delay", "1ms", "-o", dhttp.scratch["file"], server.url())
        #expect(result.status == 33)
        #expect(try dhttp.scratch.read("file").text == "AA")
    }

    @Test func anEmptyOutputFolderIsNotTheRoot() async throws {
        let server = try TestServer.answering()
        #expect(try await dhttp("--output-dir", "", "-o", dhttp.scratch["file"], server.url()).status == 2)
    }

    @Test func overlappingSavesLeaveTheCommandStoppable() async throws {
        let (quick, hung) = (try TestServer.answering(tls: nil), try TestServer(tls: nil) { $0.waitForClose() })
        let names = (0..<40).map { "file\($0)" }
        let saves = names.flatMap { ["-o", dhttp.scratch[$0], quick.url(host: "127.0.0.1")] }
        let child = try Program.dhttp.start(["-Z"] + saves + [hung.url(host: "127.0.0.1")], in: dhttp.scratch)
        try await poll { names.allSatisfy { (try? dhttp.scratch.read($0).text) == "ok" } }
        kill(child.id, SIGTERM)
        #expect(try await onThread { child.wait() } == 128 + SIGTERM)
    }

    @Test(arguments: [
        (200, ""), (206, "bytes 3-8/9"), (206, "bytes 4-9/10"), (206, ""), (416, "bytes */2"), (302, ""), (503, ""),
    ])
    func nothingButTheRestIsAppended(status: Int, range: String) async throws {
        let server = try TestServer.answering { _ in Answer(status, ["Content-Range": range], body: "abcdef") }
        #expect(try await dhttp("-C", "-", "-o", dhttp.scratch.write("file", "abc"), server.url()).status == 33)
        #expect(try dhttp.scratch.read("file").text == "abc")
    }

    @Test(arguments: [
        ("filename=\"../../a b\"", "a b"), ("filename=..\\c:\\d", "d"), ("x=\"; filename=no\"; FileName = e ; y", "e"),
        ("filename=\"\u{1B}[2J\"", "_[2J"), ("filename=/", "own"), ("filename*=UTF-8''x", "own"), ("filename=-", "-"),
        ("filename=..", nil), ("filename=a/.profile", nil), ("filename=old", nil), ("filename=link", nil),
    ])
    func aServerCannotChooseWhereAFileGoes(parameters: String, name: String?) async throws {
        let server = try TestServer.answering { _ in
            Answer(200, ["Content-Disposition": "attachment; " + parameters], body: "new")
        }
        let folder = try Scratch()
        try folder.write("old", "old")
        symlink(dhttp.scratch["outside"], folder["link"])
        #expect(
            try await dhttp("-OJ", "--output-dir", folder.path, server.url("/own")).status == (name == nil ? 23 : 0))
        #expect(try Set(File.names(inDirectory: folder.path)) == Set(["old", "link", name ?? "old"]))
        #expect(try folder.read("old").text == "old")
        #expect(access(dhttp.scratch["outside"], F_OK) != 0)
    }

    @Test func parallelTransfersAreUnderWayTogether() async throws {
        let arrived = Watched(0)
        let server = try TestServer.answering { _ in
            arrived.update { $0 += 1 }
            try arrived.block { $0 >= 3 }
            return Answer(body: "x")
        }
        #expect(
            try await dhttp(
                "-Z", "--ip", "127.0.0.1", server.url(), server.url(), "--next", server.url(host: "127.0.0.1"), "-k"
            ).text
                == "xxx")
    }

    @Test func theRateIsKeptAndAPauseEarnsASecondAtMost() throws {
        var rule = SpeedRule(PaceArguments(maxRate: 1000))
        #expect(try rule.pass(500, at: .zero) == .milliseconds(500))
        #expect(try rule.pass(500, at: .milliseconds(750)) == .milliseconds(250))
        #expect(try rule.pass(3000, at: .seconds(60)) == .seconds(2))
    }

    @Test func aTrickleFailsWhateverCameBefore() throws {
        var rule = SpeedRule(PaceArguments(leastRate: 100, leastRateTime: .seconds(10)))
        _ = try rule.pass(1 << 20, at: .seconds(10))
        _ = try rule.pass(500, at: .seconds(19))
        expectError(.timedOut) { _ = try rule.pass(499, at: .seconds(20)) }
    }
}
