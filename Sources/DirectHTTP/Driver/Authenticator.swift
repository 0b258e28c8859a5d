/// Decides what `Authorization` an attempt carries, and how a 401 is answered.
final class Authenticator {
    enum Answer {
        case ready
        /// Only other credentials could help.
        case ask(AuthenticationChallenge)
        case giveUp
    }

    /// A handler that never gives up must not make a request run for ever.
    private static let maxChallenges = 10

    private var credentials: Credentials?
    /// The shared token that the attempt carries, and whether the hop has had its refresh.
    private var token: TokenSource.Token?
    private var hasRefreshed = false
    private var authorization: [UInt8]?
    private var challenges = 0
    private var failures = 0
    private let isAtFirstOrigin: Bool
    /// What the handler gave for the first URL's origin, so that a redirect within it need not ask again.
    private var accepted: Credentials?

    /// For one hop or retry. `firstURL` is nil before any redirect.
    init(_ request: DirectRequest, settings: Settings, firstURL: DirectURL?, after earlier: Authenticator?)
        throws(DirectError)
    {
        isAtFirstOrigin = firstURL.map { !request.url.crossesOrigin(from: $0) } ?? true
        accepted = earlier?.accepted
        if !request.headerFields.contains(known: .authorization) {
            credentials = (isAtFirstOrigin ? accepted : nil) ?? settings.credentials ?? .from(request.url)
            if credentials == nil, isAtFirstOrigin, let firstURL { credentials = .from(firstURL) }
        }
        authorization = try credentials?.openingAuthorization()
    }

    /// Set if each attempt has to `use` a token from there.
    var tokens: TokenSource? { credentials?.tokens.flatMap { $0.isRefreshingCurrentTask ? nil : $0 } }

    func use(_ token: TokenSource.Token, isNew: Bool) {
        self.token = token
        hasRefreshed = hasRefreshed || isNew
        authorization = Array("Bearer \(token.text)".utf8)
    }

    func authorize(_ headers: inout HeaderFields) {
        guard let authorization else { return }
        if headers.contains(known: .authorization) { headers.remove(.authorization) }
        headers.append("Authorization", bytes: authorization)
    }

    /// The credentials at hand get one try with each scheme.
    func answer(_ head: IncomingHead, to request: DirectRequest) throws(DirectError) -> Answer {
        guard challenges < Self.maxChallenges else { return .giveUp }
        let canSendBody = request.body?.canBeSent ?? true
        challenges += 1
        // If the replacement of a token is refused too, another would do no better.
        if let tokens, let token, !exchange(&hasRefreshed, with: true) {
            tokens.refuse(token)
            return canSendBody ? .ready : .giveUp
        }
        let schemes = AuthenticationScheme.offered(in: head.headers)
        let refused = authorization?[...] ?? request.headerFields.rawValues("authorization").first
        if let next = try credentials?.authorization(answering: schemes, for: request) {
            let isOtherScheme = refused?.prefix { $0 != .space } != next.prefix { $0 != .space }
            let isStaleNonce = next.starts(with: "Digest".utf8) && DigestChallenge.best(of: schemes)?.isStale == true
            if isOtherScheme || isStaleNonce {
                // The 401 would pass for a refusal of credentials that were never tried.
                guard canSendBody else {
                    throw DirectError(
                        .requestBodyFailed, "the 401 needs the request's body again, which could be read only once",
                        setting: .replayableBody)
                }
                authorization = next
                return .ready
            }
        }
        guard canSendBody else { return .giveUp }
        if refused != nil { failures += 1 }
        let response = ResponseHead(head, url: request.url)
        return .ask(AuthenticationChallenge(response: response, schemes: schemes, previousFailureCount: failures))
    }

    /// The next 401 stands.
    func giveUp() { challenges = Self.maxChallenges }

    /// Takes what the handler gave. Returns whether that answers the challenge.
    func answer(_ challenge: AuthenticationChallenge, to request: DirectRequest, with given: Credentials?)
        throws(DirectError) -> Bool
    {
        credentials = given
        if isAtFirstOrigin { accepted = given }
        if tokens != nil { return true }
        guard let next = try given?.authorization(answering: challenge.schemes, for: request) else { return false }
        authorization = next
        return true
    }
}
