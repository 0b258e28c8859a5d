import CDirectSystem
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct FileReplacementTests {
    enum Writer: CaseIterable {
        case download, cookieJar, command
    }

    let client = DirectClient.testing()
    let scratch = try! Scratch()

    private func replace(_ path: String, by writer: Writer) async throws {
        let server = try TestServer.answering(tls: nil) { _ in Answer(body: "# new") }
        switch writer {
        case .download: try await client.download(server.request(), to: path)
        case .cookieJar: try CookieJar().save(to: path)
        case .command: #expect(try await Program.dhttp.run([server.url(host: "127.0.0.1"), "-o", path]).status == 0)
        }
    }

    private func status(of name: String) -> stat {
        var status = stat()
        lstat(scratch[name], &status)
        return status
    }

    @Test(arguments: Writer.allCases, [0o600, 0o750] as [mode_t]) func theModeAndOwnerAreKept(
        writer: Writer, mode: mode_t
    ) async throws {
        let path = try scratch.write("file", "earlier")
        chmod(path, mode)
        // Only root can give a file away.
        let owner = chown(path, 12345, 12345) == 0 ? 12345 : geteuid()
        try await replace(path, by: writer)
        #expect(try scratch.read("file").text.hasPrefix("# "))
        #expect(status(of: "file").st_mode & 0o777 == mode)
        #expect(status(of: "file").st_uid == owner)
    }

    #if os(Linux)
        @Test(arguments: Writer.allCases) func theAccessListIsKept(writer: Writer) async throws {
            let (path, name) = (try scratch.write("file", "earlier"), "system.posix_acl_access")
            // The kernel's form of user::rw-, user:7:r--, group::---, mask::r--, other::---.
            let words: [UInt32] = [2, 0x60001, .max, 0x40002, 7, 0x4, .max, 0x40010, .max, 0x20, .max]
            try #require(setxattr(path, name, words, 44, 0) == 0)
            try await replace(path, by: writer)
            var kept = [UInt32](repeating: 0, count: 11)
            #expect(getxattr(path, name, &kept, 44) == 44)
            #expect(kept == words)
        }
    #endif

    @Test(arguments: Writer.allCases) func linksAreKept(writer: Writer) async throws {
        let path = try scratch.write("file", String(repeating: "earlier", count: 20))
        try #require(link(path, scratch["hard"]) == 0)
        try #require(symlink("absent", scratch["dangling"]) == 0)
        try await replace(path, by: writer)
        try await replace(scratch["dangling"], by: writer)
        #expect(status(of: "dangling").st_mode & S_IFMT == S_IFLNK)
        #expect(try scratch.read("hard") == scratch.read("absent"))
    }

    @Test func aCookieFileThatAllCouldReadBecomesPrivate() async throws {
        chmod(try scratch.write("jar", ""), 0o644)
        try await replace(scratch["jar"], by: .cookieJar)
        #expect(status(of: "jar").st_mode & 0o777 == 0o600)
    }

    @Test func aDownloadHasNoNameUntilItIsWhole() async throws {
        let server = try TestServer.answering { [scratch] _ in
            Answer(body: "\(try FileManager.default.contentsOfDirectory(atPath: scratch.path))")
        }
        try await client.download(server.request(), to: scratch["file"])
        #expect(try scratch.read("file").text == "[]")
    }

    static let ranges: [(String?, Bool)] = [
        (nil, false), ("bytes=0-3", false), ("bytes=2-", false), ("bytes=2-5", true), ("bytes=4-5, 2-2", true),
        ("bytes=2-5,7-8", false), ("bytes=0-0,3-5", false), ("bytes=2-5,20-30", true),
    ]

    @Test(arguments: ranges) func aPartIsWrittenOnlyIfItWasAskedFor(range: String?, isWritten: Bool) async throws {
        let server = try TestServer.answering { _ in Answer(206, ["Content-Range": "bytes 2-5/9"], body: "part") }
        let request = try server.request().with { $0.headerFields["Range"] = range }
        let path = try scratch.write("file", "earlier")
        if isWritten {
            try await client.download(request, to: path)
        } else {
            let error = await #expect(throws: DirectError.self) { try await client.download(request, to: path) }
            #expect(error?.code == .unexpectedStatus)
        }
        #expect(try scratch.read("file").text == (isWritten ? "part" : "earlier"))
    }
}
