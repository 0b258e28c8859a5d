/// Wraps every call of a client, outside redirects and retries: for logging, metrics, trace headers or canned answers.
///
///     struct Tracing: Interceptor {
///         func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
///             var request = request
///             request.headerFields["traceparent"] = currentTrace()
///             return try await next(request)
///         }
///     }
public protocol Interceptor: Sendable {
    /// Hands a request to the next interceptor, or to the client. Calling it again frees the earlier response.
    typealias Next = nonisolated(nonsending) (DirectRequest) async throws -> InterceptedResponse

    /// Runs in the caller's task. Returns what `next` gave, changed or not, or a response of its own.
    nonisolated(nonsending) func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse
}

/// A response whose body has not been read yet.
public struct InterceptedResponse: Sendable {
    /// The head.
    public var head: ResponseHead
    /// The body. An interceptor that reads it must return a new response with the bytes.
    public internal(set) var body: StreamedBody

    /// A response made of bytes at hand. In place of one from `next`, it keeps the metrics and trailers of that one.
    public init(head: ResponseHead, body: [UInt8]) {
        self.init(head: head, body: StreamedBody(ResponseBody(BytesBody(body), from: head.url)))
    }

    init(head: ResponseHead, body: StreamedBody) {
        self.head = head
        self.body = body
    }
}
