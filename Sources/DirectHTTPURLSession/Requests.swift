extension DirectRequest {
    init(_ request: URLRequest, body: Body?) throws {
        try self.init(
            method: RequestMethod(rawValue: request.httpMethod ?? "GET"), url: request.url?.absoluteString ?? "",
            headerFields: request.headerFields, body: body)
    }
}

extension URLRequest {
    /// What a redirect proposes, without its body.
    init(_ next: DirectRequest, following previous: URLRequest) throws {
        self.init(url: try URL(next.url), cachePolicy: previous.cachePolicy, timeoutInterval: previous.timeoutInterval)
        httpMethod = next.method.rawValue
        allHTTPHeaderFields = next.headerFields.joinedByName
        httpShouldHandleCookies = previous.httpShouldHandleCookies
        mainDocumentURL = previous.mainDocumentURL
    }

    var headerFields: HeaderFields {
        (allHTTPHeaderFields ?? [:]).sorted(by: <).reduce(into: HeaderFields()) { $0.append($1.key, $1.value) }
    }
}

extension URL {
    init(_ url: DirectURL) throws {
        guard let converted = URL(string: url.absoluteString) else {
            throw DirectError(.invalidURL, "Foundation cannot represent the URL \(url)")
        }
        self = converted
    }
}

extension RedirectPolicy {
    func checkDowngrade(from source: DirectURL, to url: DirectURL, advice: String) throws {
        guard url.isSecure || !source.isSecure || allowsDowngrade else {
            throw DirectError(
                .redirectRefused, "the redirect leads from https to http (\(url.host))",
                advice: advice)
        }
    }
}
