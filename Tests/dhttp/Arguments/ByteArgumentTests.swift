import DirectHTTP
import Foundation
import Testing

extension CommandRunner {
    /// Runs a script in the scratch folder. `dhttp` sends every name to loopback, and `$E` and `$F` are bytes that
    /// are not UTF-8.
    func shell(_ script: String, url: String = "") async throws -> Program.Result {
        let prelude = #"""
            cd "$1" || exit; URL=$2; E=$(printf '\351'); F=$(printf '\352')
            dhttp() { "$0" --connect-to ::127.0.0.1: "$@"; }

            """#
        return try await Program("sh").run(["-c", prelude + script, Program.dhttp.path, scratch.path, url])
    }
}

@Suite(.takesTurns, .needsLinux) struct ByteArgumentTests {
    let dhttp = CommandRunner()
    let server = try! TestServer.answering(tls: nil) { _ in Answer(200, ["Set-Cookie": "a=1"], body: "ok") }

    private func request(_ script: String) async throws -> ReceivedRequest {
        let result = try await dhttp.shell(script, url: server.url())
        try #require(result.status == 0, "\(result.errors)")
        return try #require(server.requests.last)
    }

    @Test func valuesPassUnchanged() async throws {
        let sent = try await request(#"dhttp -d "d$E" -H "X-A: h$E" -A "a$E" -b "c=$E" -u "u$E:p$F" "$URL$E?$F""#)
        #expect(sent.target == "/%E9?%EA")
        #expect(sent.body == [0x64, 0xE9])
        #expect(sent.headers.rawValues("x-a") == [[0x68, 0xE9]])
        #expect(sent.headers.rawValues("user-agent") == [[0x61, 0xE9]])
        #expect(sent.headers.rawValues("cookie") == [[0x63, 0x3D, 0xE9]])
        #expect(sent.headers["authorization"] == "Basic dek6cOo=")
    }

    @Test(arguments: ["\u{301}a", "\u{A0}a\u{3000}", "\u{10FFE9}"]) func unusualTextPassesUnchanged(text: String)
        async throws
    {
        let sent = try await request("dhttp -H 'X-A:\(text)' -d '\(text)' $URL")
        #expect(sent.headers.rawValues("x-a") == [text.bytes[...]])
        #expect(sent.body == text.bytes)
    }

    @Test func aFormPassesUnchanged() async throws {
        let sent = try await request(#"printf x >"f$E"; dhttp -F "n$E=v$F" -F "g=@f$E" $URL"#)
        #expect(sent.body.contains("name=\"n".bytes + [0xE9] + "\"\r\n\r\nv".bytes + [0xEA]))
        #expect(sent.body.contains("filename=\"f".bytes + [0xE9, 0x22]))
    }

    @Test(arguments: ["-o", "-D", "-c", "--cache-dir"]) func twoNamesAreTwoFiles(flag: String) async throws {
        _ = try await request(
            #"dhttp \#(flag) $E $URL && dhttp \#(flag) $F $URL && test -e $E -a -e $F; s=$?; rm -rf $E $F; exit $s"#)
    }

    @Test(arguments: ["-T ", "-d @", "--data-binary @", "-H @", "-w @", "-b ", "--cacert "])
    func aFileIsReadByItsName(flag: String) async throws {
        let contents = ["-b ": "a.example.test\tFALSE\t/\tFALSE\t0\tb\t2", "--cacert ": TestCertificate.root.pem]
        try dhttp.scratch.write("file", contents[flag] ?? "X-A: 1")
        let sent = try await request("mv file $E; dhttp \(flag)$E $URL; s=$?; rm $E; exit $s")
        #expect(sent.headers["cookie"] == (flag == "-b " ? "b=2" : nil))
    }

    @Test(arguments: ["-T -", "-T /dev/stdin", "--data-binary @-"]) func standardInputIsReadFromWhereItStands(
        flags: String
    ) async throws {
        try dhttp.scratch.write("rows", "heading\nrow\n")
        #expect(try await request("{ read heading; dhttp \(flags) $URL; } <rows").body.text == "row\n")
    }

    @Test(.needs("perl")) func standardInputMayBeASocket() async throws {
        let script = #"""
            perl -MSocket -e 'socketpair(A, B, AF_UNIX, SOCK_STREAM, 0); syswrite(A, "row"); close(A);
                open(STDIN, "<&B"); exec @ARGV' "$0" --connect-to ::127.0.0.1: -T - $URL
            """#
        #expect(try await request(script).body.text == "row")
    }

    @Test(
        .needs("curl"),
        arguments: [
            #"f="a;type=b""#, #"f="a; \"b\" \\";type=text/x"#, "f=a;headers=X-A: 1;headers=\"X-B: 2;3\"", "f= a ",
            "f=a;headers=@headers", #"f=@"a;b";filename="c;type=d""#, "f=a;type=text/x; charset=y;filename=z",
            "f=a;headers=Content-Type: text/y",
        ])
    func aFormIsThatOfCurl(form: String) async throws {
        try dhttp.scratch.write("headers", "# two\nX-A: 1\n\nX-B: folded\n line\n")
        try dhttp.scratch.write("a;b", "file")
        _ = try await request("dhttp -F '\(form)' $URL && curl -s --connect-to ::127.0.0.1: -F '\(form)' $URL")
        let bodies = server.requests.map { $0.body.text.split(separator: "\r\n").filter { !$0.hasPrefix("--") } }
        #expect(bodies.first == bodies.last)
    }

    @Test func digestSendsNoPasswordOfTheURLAsBasic() async throws {
        let server = try TestServer.answering(tls: nil) {
            $0.headers.contains("authorization") ? Answer() : Answer(401, ["WWW-Authenticate": "Digest nonce=n"])
        }
        _ = try await dhttp("--digest", server.url(host: "me:pw@a.example.test"))
        #expect(server.requests.map { $0.headers["authorization"]?.prefix(20) } == [nil, #"Digest username="me""#])
    }
}
