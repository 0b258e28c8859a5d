extension Call {
    /// Credentials in the first URL hold for its whole origin, and for no other.
    mutating func authenticate(_ request: DirectRequest) async throws -> Reply {
        let source = request.url.hasCredentials ? request.url : firstURL
        guard source.hasCredentials, source.hasSameOrigin(as: request.url),
            !request.headerFields.contains("authorization")
        else { return try await fetch(request) }
        var request = request
        let pair = PercentEncoding.decode("\(source.parts.user):\(source.parts.password)".utf8)
        request.headerFields["Authorization"] = "Basic " + Base64.encode(pair)
        return try await fetch(request)
    }
}
