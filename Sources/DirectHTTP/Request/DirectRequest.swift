/// A request. The URL keeps the name; where to connect is an option.
///
///     var request = try DirectRequest(method: .post, url: "https://api.example.com/v1/items", body: .text("hello"))
///     request.options.addresses = [try IPAddress("203.0.113.7")]
public struct DirectRequest: Sendable {
    struct Parts {
        var method: RequestMethod
        var url: DirectURL
        var body: DirectRequest.Body?
        var options: CopyOnWrite<RequestOptions>?
        var attachments = Attachments()
        var attemptNumber: Int?
    }

    /// One reference, since the call, its attempts and its events all hold the request. The headers are apart, so
    /// that an interceptor which adds one copies nothing else.
    private(set) var parts: CopyOnWrite<Parts>

    /// The method.
    public var method: RequestMethod {
        get { parts.method }
        set { parts.value.method = newValue }
    }
    /// The URL. Its host is used for SNI, verification and `Host`.
    public var url: DirectURL {
        get { parts.url }
        set { parts.value.url = newValue }
    }
    /// The headers. `Host` and the body's framing are added unless they are here.
    public var headerFields: HeaderFields
    /// The body, if any.
    public var body: DirectRequest.Body? {
        get { parts.body }
        _modify { yield &parts.value.body }
    }
    /// The options in which this request differs from the client's.
    public var options: RequestOptions {
        get { ownOptions?.value ?? RequestOptions() }
        _modify {
            var options = parts.value.options.take() ?? CopyOnWrite(RequestOptions())
            defer { ownOptions = options }
            yield &options.value
        }
    }

    /// Values of your own for interceptors and observers. They follow redirects, and are never sent.
    public var attachments: Attachments {
        get { parts.attachments }
        _modify { yield &parts.value.attachments }
    }
    /// The number of this attempt, counting the call's hops, challenges, retries and hedges from 1. It is set for
    /// attempt interceptors.
    public internal(set) var attemptNumber: Int? {
        get { parts.attemptNumber }
        set { parts.value.attemptNumber = newValue }
    }

    /// Nil while the request inherits everything.
    var ownOptions: CopyOnWrite<RequestOptions>? {
        get { parts.options }
        set { parts.value.options = newValue }
    }

    /// Makes a request for a parsed URL.
    public init(
        method: RequestMethod = .get, url: DirectURL, headerFields: HeaderFields = [:], body: DirectRequest.Body? = nil
    ) {
        parts = CopyOnWrite(Parts(method: method, url: url, body: body))
        self.headerFields = headerFields
    }

    /// Makes a request, parsing its URL.
    public init(
        method: RequestMethod = .get, url: String, headerFields: HeaderFields = [:], body: DirectRequest.Body? = nil
    ) throws(DirectError) {
        self.init(method: method, url: try DirectURL(url), headerFields: headerFields, body: body)
    }

    init(_ parts: CopyOnWrite<Parts>, headerFields: HeaderFields) {
        self.parts = parts
        self.headerFields = headerFields
    }

    /// For a request that events will hold.
    @inline(__always) var withoutObserver: DirectRequest {
        if case .some = ownOptions?.value.boxedObserver { removingObserver() } else { self }
    }

    @inline(never) private func removingObserver() -> DirectRequest {
        var request = self
        request.options.observer = nil
        return request
    }

    /// Whether sending it twice does no more than sending it once.
    var isIdempotent: Bool { method.isIdempotent || headerFields.contains("idempotency-key") }
    var canBeSentTwice: Bool { isIdempotent && hasReplayableBody }
    var hasReplayableBody: Bool { parts.value.body?.isReplayable != false }
}
