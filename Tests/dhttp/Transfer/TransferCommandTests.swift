import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct TransferCommandTests {
    let dhttp = CommandRunner()

    @Test(.needsLoopbackAddresses, .needs("nginx"), arguments: ["--http1.1", "--http2"])
    func theMainJobWorksAgainstNginx(version: String)
        async throws
    {
        let (nginx, text) = (try await Daemon.nginx(), sampleJSON(records: 5000))
        try nginx.scratch.write("text.json", text)
        let result = try await dhttp.run(["-L", "--compressed", version, "--ip", "127.0.0.1", nginx.url("/moved")])
        #expect(result.status == 0)
        #expect(result.output == text)
        #expect(result.errors.isEmpty)
        let across = try await dhttp.run([
            "-sSL", nginx.url("/to-b"), "--resolve", "*:\(nginx.port):127.0.0.2,127.0.0.1",
        ])
        #expect(across.text.hasPrefix("b "))
    }

    static let requestFlags: [[String]] = [
        [], ["-X", "PATCH", "-d", "a=1", "-d", "b=2"], ["-d", "@FILE"], ["--data-binary", "@FILE"],
        ["--data-raw", "@x"], ["--data-binary", "@-"],
        ["--json", "{\"a\":", "--json", "1}"], ["-T", "FILE"], ["-I"], ["-r", "0-9"], ["-A", "one", "-A", "two"],
        ["-A", ""],
        ["-H", "Accept:", "-H", "X-Empty;", "-H", "X-A: 1", "-H", "X-A: 2"], ["-H", "Content-Type: text/x", "-d", "x"],
        ["-H", "Host: other.test"],
    ]

    @Test(.needs("curl"), arguments: requestFlags) func requestsAreThoseOfCurl(flags: [String]) async throws {
        let server = try TestServer.answering(.http2)
        let file = try dhttp.scratch.write("da ta.txt", "line 1\r\nline 2\n")
        let arguments =
            [
                "-s", "-A", "same", "--cacert", try dhttp.scratch.write("ca.pem", TestCertificate.root.pem),
                "--connect-to", "::127.0.0.1:",
            ]
            + flags.map { $0.replacing("FILE", with: file) } + [server.url("/folder/")]
        let results = [
            try await Program.dhttp.run(arguments, input: "in".bytes),
            try await Program("curl").run(arguments, input: "in".bytes),
        ]
        let seen = server.requests.map {
            [$0.method, $0.target, $0.body.text] + $0.headers.map { "\($0.name): \($0.value)" }.sorted()
        }
        #expect(seen.count == 2)
        #expect(seen.first == seen.last)
        #expect(results[0].status == results[1].status)
        #expect(results[0].text == results[1].text)
    }

    @Test(
        .needs("curl"),
        arguments: [
            ["-i"], ["-iL"], ["-D", "-", "-o", "/dev/null"], ["-f"], ["-fL"], ["-L", "--max-redirs", "0"],
            ["--max-filesize", "2"],
            [
                "-L", "-w",
                "%{http_code} %{http_version} %{num_redirects} %{num_connects} %{size_download} %{size_header} %{url_effective} %{remote_ip}\\n%%",
            ],
            ["-w", "%{redirect_url} %{content_type} %header{x-a} %{method} %{scheme} %{exitcode}"],
        ])
    func outputIsThatOfCurl(flags: [String]) async throws {
        let server = try TestServer.answering(tls: nil) {
            $0.target == "/"
                ? Answer(302, ["Location": "/gone", "X-A": "b"], body: "moved") : Answer(404, body: "gone")
        }
        let arguments = ["-s", server.url(host: "127.0.0.1")] + flags
        let (ours, theirs) = (try await Program.dhttp.run(arguments), try await Program("curl").run(arguments))
        #expect(ours.text.lowercased() == theirs.text.lowercased())
        #expect(ours.status == theirs.status)
    }

    @Test(arguments: [
        ("", 52), ("SSH-2.0\r\n", 8), ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc", 18),
        ("HTTP/1.1 500 X\r\n\r\n", 22),
        ("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nnot gzip at all", 61),
        ("HTTP/1.1 302 X\r\nLocation: ftp://a.test/\r\n\r\n", 1),
        ("HTTP/1.1 302 X\r\nLocation: /\r\nConnection: close\r\n\r\n", 47),
        ("HTTP/1.1 200 OK\r\n" + String(repeating: "A: b\r\n", count: 1001) + "\r\n", 100),
    ])
    func aBadResponseHasItsExitCode(response: String, status: Int32) async throws {
        let server = try TestServer { peer in
            try peer.readRequest()
            try peer.write(response)
        }
        let result = try await dhttp("-fL", "--compressed", "--max-redirs", "2", server.url())
        #expect(result.status == status)
        #expect(result.errors.hasPrefix("dhttp: (\(status)) "))
        #expect(!result.errors.contains("options."))
    }

    @Test(.needsLinux) func otherFailuresHaveTheirExitCodes() async throws {
        let (server, hole, mute) = (try TestServer.answering(), try BlackHole(), try TestServer { $0.waitForClose() })
        let cases: [([String], Int32)] = [
            ([], 2), (["-m", "soon", server.url()], 2), (["--ip", "x", server.url()], 2), (["-H"], 2),
            (["-I", "-d", "x", server.url()], 2),
            (["ftp://a.test"], 1), (["https://a b/"], 3), (["-6", server.url()], 6),
            (["http://a.test:\(freePort())"], 7),
            (["-o", dhttp.scratch["no/folder"], server.url()], 23), (["-o", "/dev/full", server.url()], 23),
            (["-T", dhttp.scratch["no"], server.url()], 26),
            (["--connect-timeout", "0.05", "a.test:\(hole.endpoint.port)"], 28), (["-m", "0.2", mute.url()], 28),
            (["--interface", "nosuch0", server.url()], 45),
            ([server.url(host: "c.test")], 60), (["--cacert", dhttp.scratch["no"], server.url()], 77),
        ]
        for (arguments, status) in cases {
            let result = try await dhttp.run(["--connect-to", "::127.0.0.1:"] + arguments)
            #expect(result.status == status, "\(arguments): \(result.errors)")
            #expect(result.output.isEmpty, "\(arguments): \(result.errors)")
        }
    }

    @Test func anUnknownFlagSuggestsTheNearest() async throws {
        let result = try await dhttp("--compresed")
        #expect(result.status == 2)
        #expect(result.errors.contains("Did you mean --compressed?"))
        #expect(try await dhttp("--help").text.contains("--ip ADDRESS"))
        #expect(try await dhttp("--version").text == "dhttp \(DirectClient.version)\n")
    }

    @Test func severalURLsShareAConnectionAndPairWithTheirFiles() async throws {
        let server = try TestServer.answering { Answer(body: $0.target) }
        let result = try await dhttp(
            server.url("/1"), server.url("/2"), "-o", dhttp.scratch["one"], "-w", " %{num_connects}")
        #expect(result.text == " 1/2 0")
        #expect(try dhttp.scratch.read("one").text == "/1")
    }

    @Test func standardInputIsStreamed() async throws {
        let server = try TestServer.answering()
        _ = try await dhttp("-T", "-", server.url(), input: "piped")
        #expect(server.requests[0].method == "PUT")
        #expect(server.requests[0].body.text == "piped")
    }

    @Test func theSizeLimitCountsDecodedBytesAndDecodingIsAskedFor() async throws {
        let coded = [UInt8](repeating: 0x20, count: 5000).gzipped
        let server = try TestServer.answering { _ in Answer(headers: ["Content-Encoding": "gzip"], body: coded) }
        #expect(try await dhttp("--max-filesize", "4k", server.url()).output == coded)
        #expect(try await dhttp("--max-filesize", "4k", "--compressed", server.url()).status == 63)
    }

    @Test func diagnosticsHideSecretsAndEscapeControls() async throws {
        let server = try TestServer.answering { _ in Answer(200, ["X-Evil": "\u{1B}[2J", "Set-Cookie": "id=hunter2"]) }
        let result = try await dhttp(
            "-v", "--timings", "-H", "X-Api-Key: hunter2", "-w", "%{json}", server.url(host: "u:hunter2@a.example.test")
        )
        #expect(result.errors.contains("> Authorization: <hidden>"))
        #expect(result.errors.contains("SNI a.example.test"))
        #expect(result.errors.contains("first byte"))
        #expect(!(result.errors + result.text).contains("hunter2"))
        #expect(!result.errors.contains("\u{1B}"))
        let json = try JSONSerialization.jsonObject(with: Data(result.output)) as? [String: Any]
        #expect(json?["http_code"] as? Int == 200)
        #expect(json?["time_total"] as? Double ?? 0 > 0)
    }
}
