import Synchronization

/// One request through nothing but the public `URLProtocol` interface, which is all that Apple's systems offer.
///
/// It is one hop. Foundation asks the delegate about a redirect, and then starts another load.
final class PublicLoad: Sendable {
    /// Foundation hands over even `httpBody` as a stream. One of up to this length is kept, so that it can be sent again.
    private static let longestKeptBody = 1 << 20

    private let request: URLRequest
    private let firstURL: URL?
    private let client: DirectClient
    private let thread: ClientThread
    private let redirect = Mutex<URLRequest?>(nil)

    /// `firstURL` is the task's, before any redirect.
    init(_ request: URLRequest, firstURL: URL?, client: DirectClient, thread: ClientThread) {
        self.request = request
        self.firstURL = firstURL
        self.client = client
        self.thread = thread
    }

    func run() async {
        do {
            try await client.stream(prepare()) { head, body in
                let response = try response(for: head)
                if let next = redirect.withLock({ $0 }) {
                    // As in Apple's sample. Told of a response too, URLSession has been seen to drop the redirect.
                    return try await thread.conclude {
                        $0.urlProtocol($1, wasRedirectedTo: next, redirectResponse: response)
                        $0.urlProtocol($1, didFailWithError: CocoaError(.userCancelled))
                    }
                }
                try await thread.tell { $0.urlProtocol($1, didReceive: response, cacheStoragePolicy: .notAllowed) }
                for try await chunk in body { try await thread.tell { $0.urlProtocol($1, didLoad: Data(chunk)) } }
            }
            try await thread.conclude { $0.urlProtocolDidFinishLoading($1) }
        } catch {
            let failure = URLError(wrapping: error, url: request.url)
            try? await thread.conclude { $0.urlProtocol($1, didFailWithError: failure) }
        }
    }

    private func prepare() async throws -> DirectRequest {
        var direct = try DirectRequest(request, body: nil)
        let first = try firstURL.map { try DirectURL($0.absoluteString) } ?? direct.url
        let isAtFirstOrigin = !direct.url.crossesOrigin(from: first)
        if !isAtFirstOrigin { try checkCrossing(from: first, to: direct.url) }
        let kept = try await keptBody()
        if let kept {
            direct.body = kept.isEmpty ? nil : .bytes(kept)
        } else if let stream = request.httpBodyStream {
            direct.body = .init(startingWith: try BodyStream(stream), replacement: nil)
        }
        direct.options.setTimeouts(of: request, in: nil)
        direct.options.setCacheMode(of: request)
        var redirects = policy
        redirects.handler = { [self] head, next in
            try await noteRedirect(after: head, to: next, keptBody: kept)
            return nil
        }
        direct.options.redirects = redirects
        direct.options.challengeHandler = { [self] in isAtFirstOrigin ? try await credentials(for: $0) : nil }
        return direct
    }

    private var policy: RedirectPolicy { client.configuration.options.redirects ?? .follow() }

    /// The client takes each load for a new call, and would give it what is meant for the first origin alone.
    private func checkCrossing(from first: DirectURL, to url: DirectURL) throws {
        let configuration = client.configuration
        let options = configuration.options
        let boundToHost: [Any?] = [
            options.addresses, options.endpoints, options.unixSocketPath, options.serverName, options.verifiedName,
            options.trust, options.identity,
        ]
        let hasSecrets =
            options.credentials != nil || !configuration.interceptors.isEmpty
            || configuration.attemptInterceptors.contains { !$0.seesEveryOrigin }
        guard
            (hasSecrets && !policy.crossing.trustsEveryOrigin)
                || (boundToHost.contains { $0 != nil } && !url.hasSameHostAndPort(as: first))
        else { return }
        throw DirectError(
            .redirectRefused, "the client has options or interceptors that must not follow a redirect to \(url.host)",
            advice: "Leave that host out in takes(host:), or give it a client of its own.")
    }

    private func keptBody() async throws -> [UInt8]? {
        guard let source = request.httpBodyStream else { return request.httpBody.map(Array.init) }
        guard let length = request.value(forHTTPHeaderField: "Content-Length")?.utf8.decimalValue,
            length <= Self.longestKeptBody
        else { return nil }
        let stream = try BodyStream(source)
        var bytes: [UInt8] = []
        while bytes.count <= length, let piece = try await stream.read() { bytes += piece }
        guard bytes.count == length else {
            throw DirectError(.requestBodyFailed, "the request's body stream is not as long as its Content-Length says")
        }
        return bytes
    }

    private func response(for head: ResponseHead) throws -> HTTPURLResponse {
        try .make(from: head, url: request.url ?? URL(head.url))
    }

    private func noteRedirect(after head: ResponseHead, to proposed: DirectRequest, keptBody: [UInt8]?) async throws {
        var next = proposed
        if let handler = policy.handler {
            guard let changed = try await handler(head, proposed) else { return }
            next = changed
            next.headerFields = policy.crossing.headers(
                next.headerFields, for: next.url, inheriting: proposed.headerFields, from: proposed.url)
        }
        try policy.checkDowngrade(
            from: head.url, to: next.url, advice: "Set allowsDowngrade in the client's redirect policy.")
        var proposal = try URLRequest(next, following: request)
        if next.body != nil {
            guard let keptBody else {
                throw DirectError(.redirectRefused, "the redirect needs the request's body again, which was a stream")
            }
            proposal.httpBody = Data(keptBody)
        }
        redirect.withLock { [proposal] in $0 = proposal }
    }

    private func credentials(for challenge: AuthenticationChallenge) async throws -> Credentials? {
        if let credentials = try await client.configuration.options.challengeHandler?(challenge) { return credentials }
        guard let offer = ChallengeOffer(challenge, response: try response(for: challenge.response)) else { return nil }
        let answer: ChallengeSender.Answer = try await thread.ask { client, owner, reply in
            client.urlProtocol(owner, didReceive: offer.challenge(answering: ChallengeSender(reply)))
        }
        return try answer.credentials
    }
}
