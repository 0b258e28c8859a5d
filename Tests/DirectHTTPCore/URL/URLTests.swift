import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct URLTests {
    @Test(arguments: [
        ("HTTPS://Example.TEST:443/a/./b/../c?x=' y#z z", "https://example.test/a/c?x=%27%20y#z%20z"),
        (" http:\\\\a.test\\b\t\n ", "http://a.test/b"), ("http://a.test.:080", "http://a.test./"),
        ("http://0x7f.1/", "http://127.0.0.1/"), ("http://2130706433", "http://127.0.0.1/"),
        ("http://[0:0::1]:81/%2e%2E/x", "http://[::1]:81/x"),
        ("http://u@x:p:w@a.test/é", "http://u%40x:p%3Aw@a.test/%C3%A9"),
        ("http://a.test/a/..", "http://a.test/"), ("http://a.test/a//b/.", "http://a.test/a//b/"),
    ])
    func urlsAreNormalised(text: String, expected: String) throws {
        #expect(try DirectURL(text).absoluteString == expected)
    }

    @Test(arguments: [
        ("", "https://a.test/b/c?q"), ("d", "https://a.test/b/d"), ("../../d", "https://a.test/d"),
        ("?r", "https://a.test/b/c?r"),
        ("#f", "https://a.test/b/c?q#f"), ("//b.test", "https://b.test/"), ("https:d", "https://a.test/b/d"),
        ("http:d", "http://d/"),
    ])
    func referencesAreResolved(text: String, expected: String) throws {
        #expect(try DirectURL(text, relativeTo: DirectURL("https://a.test/b/c?q#old")).absoluteString == expected)
    }

    @Test(arguments: [
        "", "a.test", "http://", "http://a b/", "http://a.test:65536", "http://[::1", "http://1.2.3.256",
        "http://a%00b", "http://a.09",
    ])
    func malformedURLsAreRefused(text: String) {
        #expect(#expect(throws: DirectError.self) { try DirectURL(text) }?.code == .invalidURL)
    }

    @Test func aHostMayHaveAKibibyteAndNoMore() throws {
        let host = String(repeating: "a.", count: 510) + "test"
        #expect(try DirectURL("http://\(host)/").host == host)
        #expect(#expect(throws: DirectError.self) { try DirectURL("http://a\(host)/") }?.code == .invalidURL)
    }

    @Test(arguments: ["ftp://a.test/", "file:///etc/passwd", "gopher://a.test", "javascript:x"])
    func otherSchemesAreRefused(text: String) {
        #expect(#expect(throws: DirectError.self) { try DirectURL(text) }?.code == .unsupportedScheme)
    }

    @Test func aPasswordShowsInNoDescription() throws {
        let request = try DirectRequest(
            url: "https://user:hunter2@a.test/", headerFields: ["Authorization": "Bearer hunter2"])
        var dumped = ""
        dump(request, to: &dumped)
        #expect(!"\(request) \(request.url) \(dumped)".contains("hunter2"))
    }

    @Test func internationalNamesNeedTheTrait() throws {
        #if IDNA
            #expect(try DirectURL("https://BÜcher.test/").host == "xn--bcher-kva.test")
            #expect(try DirectURL("https://faß.test/").host == "xn--fa-hia.test")
        #else
            #expect(
                #expect(throws: DirectError.self) { try DirectURL("https://bücher.test/") }?.description.contains(
                    "IDNA") == true)
        #endif
    }

    @Test(arguments: [
        ("1.2.3.4", "1.2.3.4"), ("[2001:DB8:0:0:1:0:0:1]", "2001:db8::1:0:0:1"), ("::ffff:1.2.3.4", "::ffff:102:304"),
        ("::", "::"),
    ])
    func addressesRoundTrip(text: String, expected: String) throws {
        let address = try IPAddress(text)
        #expect(address.description == expected)
        #expect(IPAddress(bytes: address.bytes) == address)
    }

    @Test(arguments: ["", "1.2.3", "01.2.3.4", "1.2.3.4.", ":::", "1::2::3", "1:2:3:4:5:6:7::8", "12345::", "a.test"])
    func malformedAddressesAreRefused(text: String) {
        #expect(#expect(throws: DirectError.self) { try IPAddress(text) }?.code == .invalidAddress)
    }

    @Test(.needsConformanceData) func theWebPlatformTestsPass() throws {
        let data = try Data(contentsOf: URL(fileURLWithPath: conformanceData! + "/whatwg-url/urltestdata.json"))
        let cases = try #require(JSONSerialization.jsonObject(with: data) as? [Any]).compactMap { $0 as? [String: Any] }
        var checked = 0
        for test in cases {
            let input = try #require(test["input"] as? String)
            // A base of another scheme cannot be written down here, and it lends an http URL nothing.
            let base = (test["base"] as? String).flatMap { try? DirectURL($0) }
            let expected = (test["href"] as? String).flatMap {
                $0.contains(/^(http|ws)s?:/) ? $0.replacing(/^ws/, with: "http") : nil
            }
            do {
                let parsed = try DirectURL(input, relativeTo: base)
                #expect(parsed.absoluteString == expected, "\(input)")
            } catch {
                if error.advice?.contains("IDNA trait") == true { continue }
                #expect(expected == nil, "\(input): \(error)")
            }
            checked += 1
        }
        #expect(checked > cases.count * 9 / 10)
    }

    @Test func theScanAcceptsOnlyWhatTheParserLeavesAsItIs() {
        var random = SeededGenerator(seed: 1)
        let pieces = [
            "a", "B", ".", "..", "/", "?", "#", ":", "@", "%2e", "%", "0", "0x1", "80", "443", "'", " ", "\\", "xn--",
            "é", "[", "^", "`", "-",
        ]
        var accepted = 0
        for _ in 0..<20_000 {
            let text =
                ["http://a", "https://", "https://a.test/"].randomElement(using: &random)!
                + (0..<Int.random(in: 0...5, using: &random)).map { _ in pieces.randomElement(using: &random)! }
                .joined()
            guard let scanned = DirectURL(canonical: text) else { continue }
            accepted += 1
            let parsed = try? DirectURL(parsing: text.utf8, base: nil, idna: IDNA.toASCII)
            let parts = [scanned, parsed].map {
                [$0?.absoluteString, $0?.host, $0?.port.description, $0?.path, $0?.query, $0?.fragment]
            }
            #expect(parts[0] == parts[1], "\(text)")
        }
        #expect(accepted > 1000)
    }
}
