extension Call {
    func addingCookies(to request: DirectRequest) -> DirectRequest {
        guard let cookies = settings.cookieJar?.cookies(for: request.url), !cookies.isEmpty else { return request }
        let values = request.headerFields.rawValues("cookie").map(Array.init) + [CookieStore.header(of: cookies)]
        var request = request
        request.headerFields["Cookie"] = nil
        request.headerFields.append("Cookie", bytes: Array(values.joined(separator: "; ".utf8)))
        return request
    }

    /// Only for what comes from the network: a cached response must not set its cookies again.
    func keepCookies(of head: IncomingHead, from url: DirectURL) {
        guard let jar = settings.cookieJar else { return }
        for value in head.headers.rawValues("set-cookie") { jar.receive(value, from: url) }
    }
}
