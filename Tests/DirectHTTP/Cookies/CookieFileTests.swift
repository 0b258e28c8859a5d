import DirectHTTP
import Testing

@Suite(.takesTurns) struct CookieFileTests {
    let jar = CookieJar()

    @Test(arguments: [("a.test:8080", "/p"), ("a.test", "\"/p\""), ("a.test", "")]) func filesOfWgetAndCurlLoad(
        host: String, path: String
    ) throws {
        try jar.load(bytes: "\(host)\tFALSE\t\(path)\tFALSE\t0\tn\tv\n".bytes)
        #expect(jar.cookies(for: try DirectURL("http://a.test:8080/p/q")).map(\.value) == ["v"])
    }

    @Test func aNamelessCookieIsSentAsItsValueAndSavedAgain() async throws {
        let line = "a.example.test\tFALSE\t/\tFALSE\t0\t"
        let contents = "# Netscape HTTP Cookie File\n\n\(line)\tbare\n\(line)n\tv\n"
        try jar.load(bytes: (contents + line + "\t\n").bytes)
        let server = try TestServer.answering()
        _ = try await DirectClient.testing { $0.options.cookieJar = jar }.send(server.request())
        #expect(server.requests.map { $0.headers["cookie"] } == ["bare; n=v"])
        #expect(jar.fileContents.text == contents)
    }

    @Test func valuesAreBytes() throws {
        let contents =
            "# Netscape HTTP Cookie File\n\na.test\tFALSE\t/\tFALSE\t0\tn\t".bytes + [0xE9, 0x85, 0xFF, 0x0A]
        try jar.load(bytes: contents)
        #expect(jar.fileContents == contents)
    }

    @Test func filesMayBeJoined() throws {
        let line = "a.test\tFALSE\t/\tFALSE\t0\t"
        try jar.load(bytes: "# one\n# two\r\(line)a\t1\r\u{FEFF}# three\r\n\(line)b\t2".bytes)
        #expect(jar.cookies.map(\.name) == ["a", "b"])
    }

    @Test(arguments: [
        ("a.test\tFALSE\t/\tFALSE\t4.000.000.000\tn\tv", "not a Unix time"),
        ("a.test\tFALSE\t/\tFALSE\t4.1E+09\tn\tv", "not a Unix time"), (#"[{"name": "a"}]"#, "it is JSON"),
        ("# one\n#\0 \0t\0w\0o\0", "line 2 is binary, or UTF-16"),
    ])
    func anotherFormFailsWithItsCause(contents: String, cause: String) {
        let error = #expect(throws: DirectError.self) { try jar.load(bytes: contents.bytes) }
        #expect(error?.reason.contains(cause) == true)
    }
}
