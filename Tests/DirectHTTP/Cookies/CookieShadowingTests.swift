import DirectHTTP
import Testing

@Suite(.takesTurns) struct CookieShadowingTests {
    @Test(arguments: [
        ("x.a.test", "x.a.test", true), ("x.a.test", "a.test", true), ("a.test", "x.a.test", true),
        ("x.a.test", "test", true), ("x.a.test", "y.a.test", false), ("xa.test", "a.test", false),
        ("k.j.i.h.g.f.e.d.c.b.a.test", "j.i.h.g.f.e.d.c.b.a.test", true),
        ("k.j.i.h.g.f.e.d.c.b.a.test", "x.i.h.g.f.e.d.c.b.a.test", false),
    ])
    func aSecureCookieGuardsItsNameAboveAndBelowItsDomain(owner: String, other: String, isRefused: Bool) throws {
        let jar = CookieJar()
        let (secure, cleartext) = (try DirectURL("https://\(owner)/"), try DirectURL("http://\(other)/"))
        jar.setCookie("id=old; Secure", from: secure)
        jar.setCookie("id=real; Secure", from: secure)
        jar.setCookie("id=fake", from: cleartext)
        #expect(jar.cookies.map(\.value) == (isRefused ? ["real"] : ["real", "fake"]))

        jar.setCookie("id=; Secure; Max-Age=0", from: secure)
        jar.setCookie("id=fake", from: cleartext)
        #expect(jar.cookies.map(\.value) == ["fake"])
    }
}
