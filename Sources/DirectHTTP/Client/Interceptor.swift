/// Wraps every call of a client, outside redirects and retries: for logging, metrics, trace headers or canned answers.
/// As one of the `attemptInterceptors` it wraps every attempt instead: for signing, or to stand in for the network.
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

    /// Runs in the caller's task. Returns what `next` gave, changed or not, or a response of its own. An actor
    /// can implement it too.
    nonisolated(nonsending) func intercept(_ request: DirectRequest, next: sending Next) async throws
        -> InterceptedResponse

    /// Whether, as an attempt interceptor, it also sees the requests that redirects send to other origins. The default
    /// is false, or a signer would sign for anyone.
    var seesEveryOrigin: Bool { get }
}

extension Interceptor {
    /// False, so an attempt interceptor sees only the first URL's origin.
    public var seesEveryOrigin: Bool { false }
}
