import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct CookieTests {
    let now = Watched(1_800_000_000)

    func makeJar(_ limits: CookieLimits = CookieLimits()) -> CookieJar {
        CookieJar(limits: limits) { [now] in now.value }
    }

    func sent(_ jar: CookieJar, to url: String) throws -> String {
        jar.cookies(for: try DirectURL(url)).map { "\($0.name)=\($0.value)" }.joined(separator: "; ")
    }

    @Test(arguments: [
        ("a=b", "https://www.example.test/dir/x", true), ("a=b", "https://www.example.test/dir", true),
        ("a=b", "https://www.example.test/dirx", false),
        ("a=b", "https://sub.www.example.test/dir/", false), ("a=b", "http://WWW.example.test.:81/dir/", true),
        ("a=b; Path=/", "https://www.example.test/else", true),
        ("a=b; path=nonsense", "https://www.example.test/else", false),
        ("a=b; Secure", "http://www.example.test/dir/", false),
        ("a=b; Domain=other.test", "https://other.test/dir/", false),
        ("a=b; Domain=ample.test", "https://www.example.test/dir/", false),
        ("a=b; Domain=test", "https://other.test/dir/", false),
        (" a = b ; Max-Age=x; Expires=junk; Unknown", "https://www.example.test/dir/", true),
        ("a=b; Max-Age=-1", "https://www.example.test/dir/", false),
        (
            "a=b; Max-Age=99999999999999999999; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "https://www.example.test/dir/",
            true
        ),
    ])
    func aCookieGoesWhereItsAttributesSay(text: String, url: String, isSent: Bool) throws {
        let jar = makeJar()
        jar.setCookie(text, from: try DirectURL("https://www.example.test/dir/page"))
        #expect(try sent(jar, to: url) == (isSent ? "a=b" : ""))
    }

    @Test func aDomainCookieIsSharedOnlyWithTheListOfPublicSuffixes() throws {
        let jar = makeJar()
        for text in ["site=1; Domain=.Example.co.uk", "suffix=1; Domain=co.uk"] {
            jar.setCookie(text, from: try DirectURL("https://www.example.co.uk/"))
        }
        #expect(try sent(jar, to: "https://other.co.uk/") == "")
        #if PublicSuffix
            #expect(try sent(jar, to: "https://api.example.co.uk/") == "site=1")
        #else
            #expect(try sent(jar, to: "https://api.example.co.uk/") == "")
            #expect(try sent(jar, to: "https://www.example.co.uk/").hasPrefix("site=1"))
        #endif
    }

    @Test(arguments: [
        ("__Secure-a=b; Secure", true), ("__secure-a=b", false), ("__Host-a=b; Secure; Path=/", true),
        ("__Host-a=b; Secure", false),
        ("__HOST-a=b; Secure; Path=/; Domain=a.test", false), ("novalue", false), ("=b", false), ("a=b\u{1}", false),
        ("a=" + String(repeating: "x", count: 4095), true),
        ("a=" + String(repeating: "x", count: 4096), false),
    ])
    func prefixesAndSizesAreEnforced(text: String, isKept: Bool) throws {
        let jar = makeJar()
        jar.setCookie(text, from: try DirectURL("https://a.test/"))
        #expect(jar.cookies.count == (isKept ? 1 : 0))
    }

    /// Saved and loaded, these would have gone to other hosts or made the whole file unreadable.
    @Test(arguments: [(".a.test", ""), ("a.test..", ""), (".", ""), ("a..co.uk", "; Domain=..co.uk")])
    func aHostWithAnEmptyLabelSetsNoCookie(host: String, attributes: String) throws {
        let jar = makeJar()
        jar.setCookie("a=b" + attributes, from: try DirectURL("https://\(host)/"))
        #expect(jar.cookies.isEmpty)
    }

    @Test func cleartextCannotSetOrShadowASecureCookie() throws {
        let jar = makeJar()
        jar.setCookie("id=real; Secure", from: try DirectURL("https://a.test/"))
        for text in ["id=fake", "id=fake; Path=/account", "other=x; Secure"] {
            jar.setCookie(text, from: try DirectURL("http://a.test/"))
        }
        #expect(try sent(jar, to: "https://a.test/account") == "id=real")
    }

    @Test(arguments: [
        "Sat, 15 Jan 2028 08:09:10 GMT", "Sat, 15-Jan-2028 08:09:10 GMT", "Saturday, 15-Jan-28 08:09:10 GMT",
        "Sat Jan 15 08:09:10 2028",
        "15 january 2028 8:9:10 UTC", "\"Sat, 15 Jan 2028 08:09:10 +0000\"", "Sat Jan 15 2028 08:09:10 GMT+0000 (UTC)",
    ])
    func datesAreReadAsServersSpellThem(text: String) {
        #expect(CookieDate.parse(text.bytes[...]) == 1_831_536_550)
        #expect(CookieDate.parse(text.replacing("15", with: "32").bytes[...]) == nil)
    }

    @Test func orderExpiryAndCountsFollowTheRules() throws {
        var limits = CookieLimits()
        (limits.maxPerDomain, limits.maxCount) = (3, 4)
        let (jar, url) = (makeJar(limits), try DirectURL("https://a.test/"))
        for text in ["old=1", "brief=1; Max-Age=10", "deep=1; Path=/x", "old=2"] { jar.setCookie(text, from: url) }
        #expect(try sent(jar, to: "https://a.test/x") == "deep=1; old=2; brief=1")
        now.update { $0 += 10 }
        #expect(try sent(jar, to: "https://a.test/") == "old=2")
        for text in ["third=1", "fourth=1"] { jar.setCookie(text, from: url) }
        #expect(jar.cookies.map(\.name) == ["old", "third", "fourth"])
        for index in 0..<9 { jar.setCookie("n=1", from: try DirectURL("https://\(index).b.test/")) }
        #expect(jar.cookies.count == 4)
    }

    @Test(.needsLoopbackAddresses, arguments: Wire.allCases)
    func aLoginSurvivesTheAddressChangingAndCookiesFollowEachHop(wire: Wire)
        async throws
    {
        let port = freePort()
        let answer: @Sendable (ReceivedRequest) -> Answer = { request in
            request.target == "/login"
                ? Answer(302, ["Set-Cookie": "id=7; Secure; HttpOnly", "Location": "/home"])
                : request.target == "/away"
                    ? .redirect(to: "https://b.example.test:\(port)/")
                    : Answer(body: request.headers["cookie"] ?? "none")
        }
        let servers = try [1, 2].map { try TestServer.answering(wire, address: .loopback($0), port: port, answer) }
        let client = try DirectClient.testing {
            $0.options.cookieJar = CookieJar()
            try $0.routes.add(host: "b.example.test", addresses: [.loopback])
        }
        #expect(try await client.send(servers[0].request("/login", method: .post)).text == "id=7")
        #expect(
            try await client.send(servers[1].request().with { $0.headerFields["Cookie"] = "mine=1" }).text
                == "mine=1; id=7")
        #expect(try await client.send(servers[0].request("/away")).text == "none")
    }

    static let file =
        "# Netscape HTTP Cookie File\n\n#HttpOnly_.a.test\tTRUE\t/\tTRUE\t4000000000\tid\t7 8\nb.a.test\tFALSE\t/x\tFALSE\t0\tempty\t\n"

    @Test(
        arguments: [
            file.bytes, [0xEF, 0xBB, 0xBF] + file.replacing("\n", with: "\r\n").bytes,
            file.replacing("\t", with: "    ").bytes,
            file.replacing("\n", with: "\r").replacing("TRUE", with: "true").replacing("a.test", with: "A.TEST").bytes,
            file.replacing("4000000000", with: "4000000000.5").bytes,
        ] as [[UInt8]])
    func aFileIsReadHoweverItWasSaved(contents: [UInt8]) throws {
        let jar = makeJar()
        try jar.load(bytes: contents)
        #expect(jar.fileContents.text == Self.file)
    }

    @Test func theFileOfTheFirstReleaseIsReadAndWrittenAlike() throws {
        let (jar, path) = (makeJar(), fixturePath("cookies-v1.txt"))
        try jar.load(file: path)
        #expect(try sent(jar, to: "https://a.example.test/shop") == "basket=café; login=abc 123; empty=")
        #expect(try sent(jar, to: "https://b.example.test/shop") == "login=abc 123")
        #expect(try sent(jar, to: "http://a.example.test/") == "empty=")
        #expect(try sent(jar, to: "http://127.0.0.1/") == "local=\"quoted\"")
        #expect(jar.cookies.map(\.isHTTPOnly) == [true, false, false, false])
        #expect(jar.cookies.map(\.expires?.timeIntervalSince1970) == [4e9, nil, 4e9, nil])
        #expect(try jar.fileContents == Array(Data(contentsOf: URL(fileURLWithPath: path))))
    }

    @Test func aFaultyFileIsNamedWithItsLineAndNoSecret() throws {
        let (jar, scratch) = (makeJar(), try Scratch())
        let path = try scratch.write("jar", Self.file + "Set-Cookie: id=hunter2\n")
        let error = try #require(throws: DirectError.self) { try jar.load(file: path) }
        #expect(error.reason.contains(path))
        #expect(error.reason.contains("line 5"))
        #expect(!error.description.contains("hunter2"))
        #expect(jar.cookies.isEmpty)
    }

    @Test(.needs("curl")) func aFileRoundTripsThroughCurl() async throws {
        let scratch = try Scratch()
        let server = try TestServer.answering(tls: nil) { request in
            Answer(
                200, ["Set-Cookie": "\(request.target.dropFirst())=1; Max-Age=999; HttpOnly", "set-cookie": "s=a b"],
                body: request.headers["cookie"] ?? "")
        }
        var seen: [Set<Substring>] = []
        for (program, name) in [(Program.dhttp, "ours"), (Program("curl"), "theirs"), (.dhttp, "again")] {
            let result = try await program.run([
                "-s", "-b", scratch["jar"], "-c", scratch["jar"], "--connect-to", "::127.0.0.1:",
                server.url("/" + name),
            ])
            seen.append(Set(result.text.split(separator: "; ")))
        }
        #expect(seen == [[], ["ours=1", "s=a b"], ["ours=1", "theirs=1", "s=a b"]])
        #expect(try FileManager.default.attributesOfItem(atPath: scratch["jar"])[.posixPermissions] as? Int == 0o600)
    }

    @Test func whateverIsKeptCanBeSavedAndLoadedAgain() throws {
        let (jar, copy) = (makeJar(), makeJar())
        jar.setCookie("a=b; Path=/\u{301}", from: try DirectURL("https://a.test/"))
        jar.setCookie("long=1", from: try DirectURL("https://a.test/\(String(repeating: "x", count: 1024))/page"))
        try copy.load(bytes: jar.fileContents)
        #expect(copy.cookies == jar.cookies)
        #expect(jar.cookies.map(\.name) == ["a"])
    }

    @Test func aFullJarEvictsInTheOrderOfUse() throws {
        var limits = CookieLimits()
        limits.maxCount = 40
        let jar = CookieJar(limits: limits)
        let sites = try (0..<60).map { try DirectURL("https://n\($0).test/") }
        for site in sites[..<41] { jar.setCookie("a=1", from: site) }
        _ = jar.cookies(for: sites[2])
        for site in sites[41...] { jar.setCookie("a=1", from: site) }
        let kept: [Int] = [2] + Array(21..<60)
        #expect(jar.cookies.map(\.domain) == kept.map { "n\($0).test" })
    }

    @Test func eachRequestGetsTheCookiesOfItsOwnPathAndMoment() async throws {
        let server = try TestServer.answering { Answer(body: $0.headers["cookie"] ?? "") }
        let now = Watched(1000)
        let jar = CookieJar(limits: CookieLimits()) { now.value }
        let client = DirectClient.testing { $0.options.cookieJar = jar }
        func sent(to path: String) async throws -> String { try await client.send(server.request(path)).text }
        jar.setCookie("a=1; Max-Age=10", from: try DirectURL(server.url()))
        #expect(try await [sent(to: "/"), sent(to: "/b")] == ["a=1", "a=1"])
        jar.setCookie("b=1; Path=/b", from: try DirectURL(server.url()))
        #expect(try await [sent(to: "/"), sent(to: "/b")] == ["a=1", "b=1; a=1"])
        now.update { $0 += 10 }
        #expect(try await sent(to: "/b") == "b=1")
    }

    @Test func cleartextCannotPushASecureCookieOut() throws {
        let (jar, secure, cleartext) = (CookieJar(), try DirectURL("https://a.test/"), try DirectURL("http://a.test/"))
        jar.setCookie("session=good; Secure", from: secure)
        for number in 0..<200 { jar.setCookie("filler\(number)=1", from: cleartext) }
        jar.setCookie("session=evil", from: cleartext)
        #expect(jar.cookies.filter { $0.name == "session" }.map(\.value) == ["good"])
    }
}
