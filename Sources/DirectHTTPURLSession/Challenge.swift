import Foundation
import FoundationNetworking

extension TaskLink {
    /// Asks the delegates about a 401, as Foundation would. An async call's comes first, and may leave it to the next.
    func credentials(for challenge: AuthenticationChallenge, response: HTTPURLResponse) async throws -> Credentials? {
        let methods = [("digest", NSURLAuthenticationMethodHTTPDigest), ("basic", NSURLAuthenticationMethodHTTPBasic)]
        let offers = methods.flatMap { name, method in
            challenge.schemes.filter { $0.name == name }.map { ($0, method) }
        }
        guard let (scheme, method) = offers.first else { return nil }
        let url = challenge.response.url
        for delegate in delegates {
            let answer: ChallengeSender.Answer = try await askDelegate { [self] reply in
                let space = URLProtectionSpace(
                    host: url.parsedHost.bareName, port: Int(url.port), protocol: url.scheme, realm: scheme.realm,
                    authenticationMethod: method)
                let sender = ChallengeSender(reply)
                let asked = URLAuthenticationChallenge(
                    protectionSpace: space, proposedCredential: nil,
                    previousFailureCount: challenge.previousFailureCount,
                    failureResponse: response, error: nil, sender: sender)
                delegate.urlSession(session, task: task, didReceive: asked, completionHandler: sender.answer)
            }
            switch answer.disposition {
            case .performDefaultHandling: continue
            case .useCredential: return answer.credentials
            case .rejectProtectionSpace: return nil
            case .cancelAuthenticationChallenge: throw URLError(.cancelled)
            }
        }
        return nil
    }
}

/// Takes a delegate's answer, whether it comes through the completion handler or the challenge's `sender`.
private final class ChallengeSender: NSObject, URLAuthenticationChallengeSender, Sendable {
    typealias Answer = (disposition: URLSession.AuthChallengeDisposition, credentials: Credentials?)

    private let reply: TaskLink.Reply<Answer>

    init(_ reply: @escaping TaskLink.Reply<Answer>) { self.reply = reply }

    @Sendable func answer(_ disposition: URLSession.AuthChallengeDisposition, _ credential: URLCredential?) {
        reply((disposition, credential?.user.map { .digestOrBasic(user: $0, password: credential?.password ?? "") }))
    }

    func use(_ credential: URLCredential, for _: URLAuthenticationChallenge) { answer(.useCredential, credential) }
    func continueWithoutCredential(for _: URLAuthenticationChallenge) { answer(.useCredential, nil) }
    func cancel(_: URLAuthenticationChallenge) { answer(.cancelAuthenticationChallenge, nil) }
    func performDefaultHandling(for _: URLAuthenticationChallenge) { answer(.performDefaultHandling, nil) }
    func rejectProtectionSpaceAndContinue(with _: URLAuthenticationChallenge) { answer(.rejectProtectionSpace, nil) }
}
