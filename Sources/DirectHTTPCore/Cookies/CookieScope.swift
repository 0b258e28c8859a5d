/// A request as cookies see it.
package struct CookieScope {
    let url: DirectURL
    let host: Host
    /// Traffic to a loopback host never crosses a network, so it counts as secure.
    package let isSecure: Bool

    /// `urlHost` spares parsing the host again. If that is an address, a `Host` header names the site.
    package init(_ url: DirectURL, at urlHost: Host? = nil, headers: HeaderFields = HeaderFields()) {
        let urlHost = urlHost ?? url.parsedHost
        let named = urlHost.address != nil && headers.contains(known: .host) ? headers["host"] : nil
        self.url = url
        host =
            named.flatMap { DirectURL(canonical: "http://\($0.asciiLowercased.prefix { $0 != ":" })/")?.parsedHost }
            ?? urlHost
        isSecure = url.isSecure || (urlHost.isLoopback && host.isLoopback)
    }

    @inline(__always) func admits(_ cookie: StoredCookie, isHost: Bool) -> Bool {
        (isHost || cookie.includesSubdomains) && (isSecure || !cookie.isSecure)
            && url.with(url.offsets.path..<url.offsets.query, cookie.covers)
    }
}
