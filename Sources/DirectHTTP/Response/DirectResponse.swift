/// A response with its whole body.
///
///     let items: [Item] = try await client.send(request).validated().decode()
public struct DirectResponse: Sendable {
    /// The status, headers and URL of the response.
    public let head: ResponseHead
    /// The decoded body.
    public let body: [UInt8]
    /// The headers that followed the body.
    public let trailers: HeaderFields
    /// The times, byte counts and connection of the request.
    public let metrics: RequestMetrics

    /// The status.
    public var status: ResponseStatus { head.status }
    /// The headers.
    public var headerFields: HeaderFields { head.headerFields }
    /// The response's version of HTTP.
    public var version: ProtocolVersion { head.version }
    /// The URL that answered: after redirects, the last one.
    public var url: DirectURL { head.url }
    /// The redirects that were followed, in order.
    public var redirects: [ResponseHead.Redirect] { head.redirects }
    /// The body in the charset that `Content-Type` declares, or else in UTF-8. Invalid bytes are replaced.
    public var text: String { headerFields.text(of: body) }

    /// Makes a response, as a test may want to.
    public init(head: ResponseHead, body: [UInt8] = [], trailers: HeaderFields = [:]) {
        self.init(head: head, body: body, trailers: trailers, metrics: RequestMetrics())
    }

    init(head: ResponseHead, body: [UInt8], trailers: HeaderFields, metrics: RequestMetrics) {
        self.head = head
        self.body = body
        self.trailers = trailers
        self.metrics = metrics
    }

    /// Returns the response if its status is from 200 to 299. Any other is the error `unexpectedStatus`, which keeps the
    /// answer in its `response`.
    @discardableResult public func validated() throws(DirectError) -> DirectResponse {
        do { try head.validated() } catch { throw explain(error) }
        return self
    }

    func explain(_ error: DirectError) -> DirectError {
        var error = head.explain(error)
        error.metrics = metrics
        error.response = DirectError.Response(status: status, headerFields: headerFields, body: body)
        return error
    }
}

extension DirectError.Response {
    /// The body in the charset that `Content-Type` declares, or else in UTF-8. Invalid bytes are replaced.
    public var text: String { headerFields.text(of: body) }
}

extension HeaderFields {
    fileprivate func text(of body: [UInt8]) -> String {
        charset.flatMap { $0 == "utf-8" ? nil : String(decoding: body, charset: $0) }
            ?? String(decoding: body, as: UTF8.self)
    }
}
