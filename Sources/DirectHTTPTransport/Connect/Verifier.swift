import DirectHTTPCore

/// Judges the server of one handshake, whatever carries it. A connector hands on no connection until `trusted` is set.
///
/// Unchecked: other threads only hand it back to its loop.
final class Verifier: @unchecked Sendable {
    /// Is called on the loop after a wait, unless that was cancelled.
    typealias Resume = (DirectError?) -> Void

    private(set) var trusted: TrustedPeer?
    private let route: Route
    private let loop: EventLoop
    private var waiting: (task: Task<Void, Never>, resume: Resume)?

    var isWaiting: Bool { waiting != nil }

    init(for route: Route, on loop: EventLoop) {
        self.route = route
        self.loop = loop
    }

    /// Sets `trusted`, throws, or begins to wait. After a wait without an error, it is to be called again unless
    /// `trusted` is set.
    func judge(_ session: TLSSession, after step: TLSSession.Step, at endpoint: Endpoint, resume: @escaping Resume)
        throws(DirectError)
    {
        if case .rejectedECH(let configs) = step {
            return try judgeRejection(of: session, retryConfigs: configs, resume: resume)
        }
        let origin = route.origin
        guard origin.trust.isLoaded else { return wait(for: origin.trust.load, then: resume) { $1 } }
        let verdict =
            session.resumedPeer.map(Verdict.init(accepting:))
            ?? origin.trust.judge(session.evidence, for: origin.verifiedName, serverName: origin.serverName)
        guard let handler = origin.trust.policy.handler else {
            trusted = try verdict.trustedPeer(after: .useDefault)
            return
        }
        let challenge = verdict.challenge(name: origin.verifiedName.bareName, endpoint: endpoint)
        wait(
            for: { await handler.decide(challenge) }, then: resume,
            settle: { verifier, decision in
                do throws(DirectError) { verifier.trusted = try verdict.trustedPeer(after: decision) } catch {
                    return error
                }
                return nil
            })
    }

    func cancel() {
        if let task = waiting.take()?.task { loop.submit { task.cancel() } }
    }

    /// Never a success. Anyone on the path can reject, so only the holder of the public name is listened to.
    private func judgeRejection(of session: TLSSession, retryConfigs: [UInt8], resume: @escaping Resume)
        throws(DirectError)
    {
        guard let name = route.ech.config?.publicName else { throw DirectError(.echFailed, "the server rejected ECH") }
        let policy = route.origin.trust.policy
        let profile = TrustProfile(policy: policy.withAnchorsOnly, exceptions: [])
        guard profile.isLoaded else { return wait(for: profile.load, then: resume) { $1 } }
        if let failure = profile.judge(session.evidence, for: name, serverName: name.bareName).failure {
            var error = DirectError(
                .echFailed, "ECH was rejected by a server that is not \(name.text): \(failure.reason)",
                underlyingError: failure)
            error.certificates = failure.certificates
            throw error
        }
        let retry = ECHRetry(offer: try route.ech.successor(given: retryConfigs, under: policy.echInForce))
        throw DirectError(.echFailed, "the server rejected ECH", underlyingError: retry)
    }

    /// For work that must not hold up the loop.
    private func wait<Value: Sendable>(
        for operation: @escaping @Sendable () async -> Value, then resume: @escaping Resume,
        settle: @escaping @Sendable (Verifier, Value) -> DirectError?
    ) {
        let task = Task.detached { [self] in
            let value = await operation()
            loop.submit { [self] in
                if let resume = waiting.take()?.resume { resume(settle(self, value)) }
            }
        }
        waiting = (task, resume)
    }
}
