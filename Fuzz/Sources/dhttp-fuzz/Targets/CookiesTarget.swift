@testable import DirectHTTP
@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Input: whether the limits are tight, a cookie file, then URLs and the `Set-Cookie` of each in turn.
enum CookiesTarget: FuzzTarget {
    private static let now = 1_700_000_000

    static func run(_ input: inout Input) {
        var limits = CookieLimits()
        if input.flag() { (limits.maxCookieBytes, limits.maxPerDomain, limits.maxCount) = (16, 2, 3) }
        let jar = CookieJar(limits: limits) { now }
        let file = input.field()
        if attempt({ try jar.load(bytes: file) }).refusal != nil {
            require(jar.cookies.isEmpty, "a faulty file adds nothing")
        }
        let loaded = jar.cookies.count

        while !input.isEmpty {
            let text = input.text()
            let value = input.field()
            guard let url = try? DirectURL(text) else { continue }
            let before = Set(jar.cookies)
            var headers = HeaderFields()
            headers.append("Set-Cookie", bytes: value)
            jar.receive(headers, for: DirectRequest(url: url))
            for cookie in jar.cookies where !before.contains(cookie) { check(cookie, setBy: url, limits: limits) }
            require(jar.cookies.count <= max(loaded, limits.maxCount), "the jar keeps to its limit")
            checkHeader(of: jar, for: url)
        }

        let copy = CookieJar(limits: limits) { now }
        requireEqual(attempt { try copy.load(bytes: jar.fileContents) }.refusal, nil, "a saved jar can be loaded")
        requireEqual(copy.cookies, jar.cookies, "a jar survives being saved")
        jar.removeAll { $0.isSecure }
        requireEqual(jar.cookies, copy.cookies.filter { !$0.isSecure }, "removing takes just what matches")
    }

    private static func reaches(_ cookie: StoredCookie, _ url: DirectURL) -> Bool {
        let host = url.parsedHost
        return host.bareName == cookie.domain
            || cookie.includesSubdomains && host.address == nil && host.bareName.hasSuffix("." + cookie.domain)
    }

    private static func check(_ cookie: StoredCookie, setBy url: DirectURL, limits: CookieLimits) {
        require(reaches(cookie, url), "a host sets cookies only for itself")
        require(url.isSecure || url.parsedHost.isLoopback || !cookie.isSecure, "cleartext sets no secure cookie")
        require(
            !cookie.includesSubdomains || PublicSuffix.test?(cookie.domain, cookie.domain) == false,
            "no cookie spans a registry")
        // A byte that is not UTF-8 reads as three.
        require(cookie.name.utf8.count + cookie.value.utf8.count <= 3 * limits.maxCookieBytes, "a cookie is limited")
        require(cookie.expires?.timeIntervalSince1970 ?? .infinity > Double(now), "an expired cookie is not kept")
        require(cookie.description.isPrintable, "a cookie is safe to print")
        if cookie.name.asciiLowercased.hasPrefix("__host-") {
            require(cookie.isSecure && !cookie.includesSubdomains && cookie.path == "/", "__Host- keeps its promise")
        }
    }

    private static func checkHeader(of jar: CookieJar, for url: DirectURL) {
        let sent = jar.cookies(for: url)
        for cookie in sent {
            require(reaches(cookie, url) && url.path.utf8.starts(with: cookie.path.utf8), "a cookie stays in its scope")
            require(
                url.isSecure || url.parsedHost.isLoopback || !cookie.isSecure,
                "a secure cookie never travels in the clear")
        }
        // Twice, since the second is remembered from the first.
        let headers = (0..<2).map { _ in
            var headers = HeaderFields()
            jar.addCookies(to: &headers, for: url, at: url.parsedHost)
            return headers.rawValues("cookie").first ?? []
        }
        let header = headers[0]
        requireEqual(headers[1], header, "the header stays the same")
        require(!header.contains(where: \.isControl), "the header can be sent")
        require(header.split(separator: UInt8(ascii: ";")).count == sent.count, "no cookie passes for two")
    }
}
