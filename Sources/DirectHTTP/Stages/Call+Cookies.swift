extension Call {
    /// Runs for every hop, challenge and retry, so each gets the cookies of its own URL and of that moment.
    mutating func addCookies(to request: DirectRequest) async throws -> Reply {
        guard let cookies = settings.cookieJar?.cookies(for: request.url), !cookies.isEmpty else {
            return try await consultCache(request)
        }
        var request = request
        let values = request.headerFields.rawValues("cookie").map(Array.init) + [CookieStore.header(of: cookies)]
        request.headerFields["Cookie"] = nil
        request.headerFields.append("Cookie", bytes: Array(values.joined(separator: "; ".utf8)))
        return try await consultCache(request)
    }

    /// Only for what comes from the network: a cached response must not set its cookies again.
    func keepCookies(of head: IncomingHead, from url: DirectURL) {
        guard let jar = settings.cookieJar else { return }
        for value in head.fields.rawValues("set-cookie") { jar.receive(value, from: url) }
    }
}
