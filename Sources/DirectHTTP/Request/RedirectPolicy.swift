/// Whether and how redirects are followed.
///
///     request.options.redirects = .follow(limit: 5) { response, next in next.url.host == "example.com" ? next : nil }
public struct RedirectPolicy: Sendable {
    /// Sees each redirect and the request that it asks for. Returns that request, a changed one, or nil to stop and
    /// make the redirect the response. If you change the origin, what you set goes there and what you leave does not.
    public typealias Handler =
        @Sendable (_ response: ResponseHead, _ next: DirectRequest) async throws -> DirectRequest?

    package var limit: Int?
    package var allowsDowngrade = false
    package var crossing = CrossOriginRule()
    package var quirks = RedirectRule.Quirks()
    package var handler: Handler?

    /// A redirect is the response.
    public static let never = RedirectPolicy()

    /// Follows up to `limit` redirects.
    ///
    /// - Parameters:
    ///   - limit: More redirects are an error.
    ///   - allowsDowngrade: Whether a redirect from https to http is followed. Otherwise it is an error.
    ///   - forwardedHeaders: The names of headers that follow to another origin, besides the harmless ones.
    ///   - trustsEveryOrigin: Whether all headers and the credentials follow to any origin.
    ///   - handler: Can change or stop each redirect.
    /// - Returns: The policy.
    public static func follow(
        limit: Int = 20, allowsDowngrade: Bool = false, forwardedHeaders: [String] = [],
        trustsEveryOrigin: Bool = false,
        handler: Handler? = nil
    ) -> RedirectPolicy {
        RedirectPolicy(
            limit: limit, allowsDowngrade: allowsDowngrade,
            crossing: CrossOriginRule(forwarding: forwardedHeaders, trustsEveryOrigin: trustsEveryOrigin),
            handler: handler)
    }
}
