import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns, .needsLinux) struct BrokenOutputTests {
    /// Redirections of standard output, with the error that each gives. `$0` is a named pipe.
    static let outputs = [(#"3<>"$0" >"$0" 3<&-"#, "Broken pipe"), (">/dev/full", "No space left on device")]

    let scratch = try! Scratch()
    let server = try! TestServer.answering(tls: nil) { _ in
        Answer(status: 200, headers: ["Set-Cookie": "a=1"], body: noise(9000))
    }
    var url: String { server.url(host: "127.0.0.1") }

    private func run(_ words: [String], _ redirection: String, failingWith cause: String) async throws {
        mkfifo(scratch["pipe"], 0o600)
        let result = try await Program("sh").run(
            ["-c", #"exec "$@" "# + redirection, scratch["pipe"], Program.dhttp.path] + words)
        #expect(result.status == 23, "\(words)")
        #expect(result.errors.contains("Cannot write to standard output: \(cause)"), "\(words)")
    }

    @Test(arguments: outputs) func aTransferFailsAndStillSavesItsCookies(redirection: String, cause: String)
        async throws
    {
        for flags in [[], ["-I"], ["-o", "/dev/null", "-w", "%{http_code}"]] {
            unlink(scratch["jar"])
            try await run([url, "-c", scratch["jar"]] + flags, redirection, failingWith: cause)
            #expect(try scratch.read("jar").text.contains("a\t1"))
        }
    }

    @Test(arguments: outputs) func aLoadRunFailsAndStillWritesItsPage(redirection: String, cause: String) async throws {
        try await run(["load", url, "-n", "2", "--html", scratch["page"]], redirection, failingWith: cause)
        #expect(try scratch.read("page").text.contains("</html>"))
    }

    @Test(.disabled(if: isSanitized, "a sanitizer writes a large file of its own as it starts"))
    func aLimitOnFileSizesIsAnErrorAndNoSignal() async throws {
        let file = try scratch.write("file", "earlier")
        let result = try await Program("sh").run([
            "-c", #"ulimit -f 2; exec "$@""#, "sh", Program.dhttp.path, url, "-o", file,
        ])
        #expect(result.status == 23)
        #expect(result.errors.contains("File too large"))
        #expect(try scratch.read("file").text == "earlier")
    }

    @Test func eachFileIsClosedWhenItsTransferEnds() async throws {
        let words = (0..<40).flatMap { [url, "-o", scratch["\($0)"]] }
        let result = try await Program("sh").run(["-c", #"ulimit -n 32; exec "$@""#, "sh", Program.dhttp.path] + words)
        #expect(result.status == 0)
        #expect(result.errors.isEmpty)
    }

    @Test func aReplacedFileKeepsItsModeAndItsOtherNames() async throws {
        let file = try scratch.write("file", "earlier")
        chmod(file, 0o751)
        #expect(try await Program.dhttp.run([url, "-o", file]).status == 0)
        #expect(try scratch.read("file") == noise(9000))
        #expect(try FileManager.default.attributesOfItem(atPath: file)[.posixPermissions] as? Int == 0o751)
        for makeName in [symlink, link] {
            try scratch.write("file", "earlier")
            unlink(scratch["alias"])
            try #require(makeName(file, scratch["alias"]) == 0)
            #expect(try await Program.dhttp.run([url, "-o", scratch["alias"]]).status == 0)
            #expect(try scratch.read("file") == noise(9000))
        }
    }
}
