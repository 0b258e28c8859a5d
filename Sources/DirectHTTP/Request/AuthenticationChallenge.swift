/// A 401 response, as a challenge handler sees it.
public struct AuthenticationChallenge: Sendable {
    /// Returns the credentials to try, or nil to make the 401 the response.
    public typealias Handler = @Sendable (AuthenticationChallenge) async throws -> Credentials?

    /// The response.
    public let response: ResponseHead
    /// The authentication schemes that the server offers.
    public let schemes: [AuthenticationScheme]
    /// How many credentials the server has already refused for this request.
    public let previousFailureCount: Int
}
