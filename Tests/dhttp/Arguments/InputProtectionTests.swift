import Foundation
import Testing

@Suite(.takesTurns) struct InputProtectionTests {
    let dhttp = CommandRunner()
    let server = try! TestServer.answering(tls: nil) { _ in Answer(200, ["ETag": "\"1\""], body: "new") }

    /// `FILE` and `LINK` are two names of one file.
    private func run(_ line: String, contents: String) async throws -> Program.Result {
        let file = try dhttp.scratch.write("file", contents)
        try FileManager.default.createSymbolicLink(atPath: dhttp.scratch["link"], withDestinationPath: file)
        let names = ["FILE": file, "LINK": dhttp.scratch["link"], "DIR": dhttp.scratch[""], "URL": server.url("/file")]
        let words = line.split(separator: " ").map { $0.replacing(/FILE|LINK|DIR|URL/) { names[String($0.0)]! } }
        let route = words[0] == "report" ? [] : ["--ip", "127.0.0.1", "--no-system-dns"]
        return try await Program.dhttp.run(words.map(String.init) + route)
    }

    @Test(arguments: [
        ("load URL?{{id}} -n 1 --rows FILE --log FILE", "id\n1\n"), ("load URL -n 1 --urls FILE --html LINK", "/a\n"),
        ("load URL -n 1 --mix FILE --stderr FILE", #"{"name":"a"}"#), ("report FILE --stderr LINK", "{}"),
        ("load URL -n 1 --steps FILE -o LINK", #"{"name":"a"}"#), ("report FILE -o FILE", "{}"),
        ("inspect URL --targets FILE -o LINK", #"{"name":"a"}"#),
        ("inspect URL -H @FILE -o FILE", "A: b\n"), ("URL -T FILE -o LINK", "old"), ("URL -d @FILE -D FILE", "old"),
        ("URL --json @FILE -O --output-dir DIR", "[]"), ("URL --data-urlencode a@FILE --etag-save FILE", "old"),
        ("URL -w @FILE -c FILE", "old"), ("URL -b FILE -o FILE", "# Netscape HTTP Cookie File\n"),
        ("URL --cacert FILE -o FILE", TestCertificate.root.pem), ("URL --netrc-file FILE -o FILE", "default login a"),
        ("URL -K FILE -o LINK", "silent\n"), ("URL -F a=@FILE -o FILE", "old"),
        ("URL -F a=b;headers=@FILE -D FILE", "A: b"),
        ("URL --cert FILE:password -o FILE", TestCertificate.server.pem + TestCertificate.server.keyPEM),
    ])
    func noOutputReplacesAnInput(line: String, contents: String) async throws {
        let result = try await run(line, contents: contents)
        #expect(try dhttp.scratch.read("file").text == contents)
        #expect(result.status == 2)
        #expect(result.errors.contains("would replace"))
        #expect(server.connectionCount == 0)
    }

    @Test(arguments: [
        "URL -b FILE -c LINK", "URL --etag-compare FILE --etag-save FILE", "URL -z FILE -o FILE",
        "URL --dns-cache FILE", "URL -d @/dev/null -o /dev/null",
    ])
    func whatIsMeantToBeReadAndWrittenStillIs(line: String) async throws {
        #expect(try await run(line, contents: "").status == 0)
    }
}
