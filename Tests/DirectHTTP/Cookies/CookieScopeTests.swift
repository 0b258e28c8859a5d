import DirectHTTP
import Testing

@Suite(.takesTurns) struct CookieScopeTests {
    let jar = CookieJar()

    #if PublicSuffix
        @Test func aDomainCannotReachPastAPublicSuffix() throws {
            jar.setCookie("id=1; Domain=amazonaws.com", from: try DirectURL("https://tenant.s3.amazonaws.com/"))
            #expect(jar.cookies.isEmpty)
        }
    #endif

    #if IDNA
        @Test func aCapitalSharpSNamesTheSameHostAsASmallOne() throws {
            #expect(try DirectURL("http://fa\u{1E9E}.test/").host == "xn--fa-hia.test")
        }
    #endif

    @Test(arguments: [(domains: 4000, each: 1), (domains: 1, each: 200)])
    func aReplacementEvictsNothing(size: (domains: Int, each: Int)) throws {
        let lines = (0..<size.domains).flatMap { domain in
            (0..<size.each).map { "d\(domain).test\tFALSE\t/\tFALSE\t0\tc\($0)\told\n" }
        }
        try jar.load(bytes: lines.joined().bytes)
        for value in 1...5 { jar.setCookie("c0=\(value)", from: try DirectURL("https://d0.test/")) }
        #expect(jar.cookies.count == lines.count)
    }
}
