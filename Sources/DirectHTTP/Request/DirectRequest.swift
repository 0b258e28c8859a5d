/// A request. The URL keeps the name; where to connect is an option.
///
///     var request = try DirectRequest(method: .post, url: "https://api.example.com/v1/items", body: .text("hello"))
///     request.options.addresses = [try IPAddress("203.0.113.7")]
public struct DirectRequest: Sendable {
    /// The method.
    public var method: RequestMethod
    /// The URL. Its host is used for SNI, verification and `Host`.
    public var url: DirectURL
    /// The headers. `Host` and the body's framing are added unless they are here.
    public var headerFields: HeaderFields
    /// The body, if any.
    public var body: DirectRequest.Body?
    /// What this request does differently from the client's options.
    public var options: RequestOptions {
        get { ownOptions?.value ?? RequestOptions() }
        _modify {
            var options = ownOptions.take() ?? CopyOnWrite(RequestOptions())
            defer { ownOptions = options }
            yield &options.value
        }
    }

    /// Nil while the request inherits everything.
    var ownOptions: CopyOnWrite<RequestOptions>?

    /// Makes a request for a parsed URL.
    public init(
        method: RequestMethod = .get, url: DirectURL, headerFields: HeaderFields = [:], body: DirectRequest.Body? = nil
    ) {
        self.method = method
        self.url = url
        self.headerFields = headerFields
        self.body = body
    }

    /// Makes a request, parsing its URL.
    public init(
        method: RequestMethod = .get, url: String, headerFields: HeaderFields = [:], body: DirectRequest.Body? = nil
    ) throws(DirectError) {
        self.init(method: method, url: try DirectURL(url), headerFields: headerFields, body: body)
    }

    /// Whether sending it twice does no more than sending it once.
    var isIdempotent: Bool { method.isIdempotent || headerFields.contains("idempotency-key") }
    var canBeSentTwice: Bool { isIdempotent && body?.isReplayable != false }
}
