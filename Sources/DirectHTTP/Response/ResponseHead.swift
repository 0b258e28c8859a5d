/// What is known of a response before its body.
public struct ResponseHead: Sendable {
    /// The status.
    public var status: ResponseStatus
    /// The headers. A body that is decoded has no `Content-Encoding` or `Content-Length`; the metrics keep them.
    public var headerFields: HeaderFields
    /// The response's version of HTTP.
    public var version: ProtocolVersion
    /// The URL that answered: after redirects, the last one.
    public var url: DirectURL
    /// The redirects that were followed to get here, in order.
    public internal(set) var redirects: [Redirect]

    /// Makes a head, as an interceptor or a test may want to.
    public init(
        status: ResponseStatus, headerFields: HeaderFields = [:], version: ProtocolVersion = .http11, url: DirectURL
    ) {
        self.status = status
        self.headerFields = headerFields
        self.version = version
        self.url = url
        redirects = []
    }

    @inline(__always) init(_ head: IncomingHead, url: DirectURL, redirects: [Redirect] = []) {
        status = head.status
        headerFields = head.headers
        version = head.version
        self.url = url
        self.redirects = redirects
    }

    /// Returns the head if its status is from 200 to 299. Any other is the error `unexpectedStatus`.
    @discardableResult public func validated() throws(DirectError) -> ResponseHead {
        guard !status.isSuccessful else { return self }
        throw refusal
    }

    var refusal: DirectError { explain(DirectError(.unexpectedStatus, "the server answered \(status)")) }

    func explain(_ error: DirectError) -> DirectError {
        var error = error.during(.body)
        error.name = url.parsedHost.bareName
        error.serverMayHaveSeenRequest = true
        error.response = DirectError.Response(status: status, headerFields: headerFields, isBodyWhole: false)
        return error
    }
}

extension ResponseHead {
    /// A redirect that was followed.
    public struct Redirect: Sendable {
        /// The redirecting response. Its `url` is the one that was asked for.
        public let head: ResponseHead
        /// The metrics of the request that was redirected. `totalTime` runs from the start of the call.
        public let metrics: RequestMetrics
    }
}
