extension Call {
    /// A handler that never gives up must not make a request run for ever.
    private static let maxChallenges = 10

    mutating func authenticate(_ request: DirectRequest) async throws -> Reply {
        guard
            settings.credentials != nil || settings.challengeHandler != nil || request.url.hasCredentials
                || firstURL.hasCredentials
        else { return try await ask(request) }

        let isFirstOrigin = request.url.hasSameOrigin(as: firstURL)
        var credentials =
            (isFirstOrigin ? acceptedCredentials : nil) ?? settings.credentials ?? .from(request.url)
            ?? (isFirstOrigin ? .from(firstURL) : nil)
        var request = request
        if request.headerFields.contains("authorization") {
            credentials = nil
        } else if let authorization = try credentials?.openingAuthorization() {
            request.headerFields.append("Authorization", bytes: authorization)
        }

        var failures = 0
        for _ in 0..<Self.maxChallenges {
            let reply = try await ask(request)
            guard reply.head.status.code == 401, request.body?.canBeSent ?? true else {
                if isFirstOrigin { acceptedCredentials = credentials }
                return reply
            }
            record.serverMayHaveSeenRequest = true
            do {
                guard
                    let authorization = try await answer(
                        reply.head, to: request, with: &credentials, failures: &failures)
                else { return reply }
                request.headerFields["Authorization"] = nil
                request.headerFields.append("Authorization", bytes: authorization)
            } catch {
                reply.body.close()
                throw error
            }
            await reply.discard(by: deadline)
        }
        return try await ask(request)
    }

    /// The credentials at hand get one try with each scheme. After that, the handler is asked for others.
    private func answer(
        _ head: IncomingHead, to request: DirectRequest, with credentials: inout Credentials?, failures: inout Int
    ) async throws -> [UInt8]? {
        let schemes = AuthenticationScheme.offered(in: head.headers)
        let refused = request.headerFields.rawValues("authorization").first
        if let next = try credentials?.authorization(answering: schemes, for: request) {
            let isOtherScheme = refused?.prefix { $0 != .space } != next.prefix { $0 != .space }
            if isOtherScheme || (next.starts(with: "Digest".utf8) && DigestChallenge.best(of: schemes)?.isStale == true)
            {
                return next
            }
        }
        if refused != nil { failures += 1 }
        guard let handler = settings.challengeHandler else { return nil }
        let challenge = AuthenticationChallenge(
            response: ResponseHead(head, url: request.url), schemes: schemes, previousFailureCount: failures)
        credentials = try await runCallback { try await handler(challenge) }
        return try credentials?.authorization(answering: schemes, for: request)
    }
}
