import DirectHTTP
import DirectHTTPResolvers
import Foundation
import Testing

@Suite(.takesTurns) struct FileLimitTests {
    let dhttp = CommandRunner()

    /// It takes no room on the disk.
    private func hugeFile() throws -> String {
        let path = try dhttp.scratch.write("huge", "")
        try #require(truncate(path, 3 << 30) == 0)
        return path
    }

    @Test(
        .measuresMemory,
        arguments: [
            ("-b huge", "32 MiB"), ("-H @huge", "1 MiB"), ("-w @huge", "1 MiB"), ("-d @huge", "256 MiB"),
            ("--cacert huge", "4 MiB"), ("--crlfile huge", "64 MiB"), ("load --urls huge", "32 MiB"),
            ("load --steps huge", "16 MiB"), ("inspect --targets huge", "16 MiB"), ("report huge", "64 MiB"),
            ("-H @/dev/zero", "1 MiB"),
        ])
    func anOversizedFileIsRefusedWithItsLimit(words: String, limit: String) async throws {
        _ = try hugeFile()
        let result = try await dhttp.shell(#"\#(Caps.shellCommands) && "$0" \#(words) http://127.0.0.1:\#(freePort())"#)
        #expect(result.errors.contains("limit of \(limit)"))
    }

    @Test func theLibraryNamesItsLimits() throws {
        let path = try hugeFile()
        let cookies = #expect(throws: DirectError.self) { try CookieJar().load(file: path) }
        #expect(cookies?.reason.contains("limit of 32 MiB") == true)
        let hosts = #expect(throws: DirectError.self) { try HostsResolver(file: path) }
        #expect(hosts?.reason.contains("limit of 64 MiB") == true)
    }

    @Test func aLargeFileOfAnotherKindIsRefused() throws {
        let log = try dhttp.scratch.write("log", String(repeating: "GET / 200\n", count: 10_000))
        let error = #expect(throws: DirectError.self) { try TrustAnchors(file: log) }
        #expect(error?.reason.contains("holds no certificate in PEM or DER form") == true)
    }

    @Test(.measuresMemory) func lineEndsTakeNoMemory() async throws {
        let server = try TestServer.answering(tls: nil)
        try dhttp.scratch.write("jar", [UInt8](repeating: 0x0A, count: 20_000_000))
        let result = try await dhttp.shell("\(Caps.shellCommands) && dhttp -b jar $URL", url: server.url())
        #expect(result.text == "ok")
    }

    @Test(.measuresMemory) func aBinaryBodyIsStreamed() async throws {
        let server = try TestServer(tls: nil) { peer in
            let request = try peer.readHead()
            try peer.send(Answer(413, body: request.headers["content-length"] ?? ""), to: request)
            peer.waitForClose()
        }
        _ = try hugeFile()
        let result = try await dhttp.shell(
            "\(Caps.shellCommands) && dhttp -d a --data-binary @huge $URL", url: server.url())
        #expect(result.text == "\(3 << 30 + 2)")
    }
}
