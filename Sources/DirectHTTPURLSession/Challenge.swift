typealias Reply<Value> = @Sendable (Value) -> Void

/// The best scheme of a 401 that Foundation has a name for.
struct ChallengeOffer: Sendable {
    private let original: AuthenticationChallenge
    private let response: HTTPURLResponse
    private let scheme: AuthenticationScheme
    private let method: String

    init?(_ challenge: AuthenticationChallenge, response: HTTPURLResponse) {
        let methods = [("digest", NSURLAuthenticationMethodHTTPDigest), ("basic", NSURLAuthenticationMethodHTTPBasic)]
        let offers = methods.flatMap { name, method in
            challenge.schemes.filter { $0.name == name }.map { ($0, method) }
        }
        guard let offer = offers.first else { return nil }
        (scheme, method) = offer
        original = challenge
        self.response = response
    }

    func challenge(answering sender: ChallengeSender) -> URLAuthenticationChallenge {
        let url = original.response.url
        let space = URLProtectionSpace(
            host: url.parsedHost.bareName, port: Int(url.port), protocol: url.scheme, realm: scheme.realm,
            authenticationMethod: method)
        return URLAuthenticationChallenge(
            protectionSpace: space, proposedCredential: nil, previousFailureCount: original.previousFailureCount,
            failureResponse: response, error: nil, sender: sender)
    }
}

/// Takes a delegate's answer, whether it comes through the completion handler or the challenge's `sender`.
final class ChallengeSender: NSObject, URLAuthenticationChallengeSender, Sendable {
    struct Answer {
        let disposition: URLSession.AuthChallengeDisposition
        fileprivate let given: Credentials?

        /// Nil makes the 401 the response.
        var credentials: Credentials? {
            get throws {
                guard disposition != .cancelAuthenticationChallenge else { throw URLError(.cancelled) }
                return disposition == .useCredential ? given : nil
            }
        }
    }

    private let reply: Reply<Answer>

    init(_ reply: @escaping Reply<Answer>) { self.reply = reply }

    @Sendable func answer(_ disposition: URLSession.AuthChallengeDisposition, _ credential: URLCredential?) {
        let given = credential?.user.map { Credentials.digestOrBasic(user: $0, password: credential?.password ?? "") }
        reply(Answer(disposition: disposition, given: given))
    }

    func use(_ credential: URLCredential, for _: URLAuthenticationChallenge) { answer(.useCredential, credential) }
    func continueWithoutCredential(for _: URLAuthenticationChallenge) { answer(.useCredential, nil) }
    func cancel(_: URLAuthenticationChallenge) { answer(.cancelAuthenticationChallenge, nil) }
    func performDefaultHandling(for _: URLAuthenticationChallenge) { answer(.performDefaultHandling, nil) }
    func rejectProtectionSpaceAndContinue(with _: URLAuthenticationChallenge) { answer(.rejectProtectionSpace, nil) }
}
