import DirectHTTPCore

/// Judges the server of one handshake, whatever carries it. A connector hands on no connection until `trusted` is set.
///
/// Unchecked: other threads only hand it back to its loop.
final class Verifier: @unchecked Sendable {
    /// Is called on the loop after a wait, unless that was cancelled.
    typealias Resume = (DirectError?) -> Void

    private(set) var trusted: TrustedPeer?
    /// What to offer on a new connection, after the holder of the public name has rejected ECH.
    private(set) var nextECHOffer: ECHOffer?
    private let route: Route
    private let origin: Origin
    private let loop: EventLoop
    private var waiting: (task: Task<Void, Never>, resume: Resume)?

    var isWaiting: Bool { waiting != nil }

    init(for route: Route, to origin: Origin, on loop: EventLoop) {
        self.origin = origin
        self.route = route
        self.loop = loop
    }

    /// Sets `trusted`, throws, or begins to wait. After a wait without an error, it is to be called again unless
    /// `trusted` is set.
    func judge(_ session: TLSSession, after step: TLSSession.Step, resume: @escaping Resume) throws(DirectError) {
        if case .rejectedECH(let configs) = step {
            return try judgeRejection(of: session, retryConfigs: configs, resume: resume)
        }
        guard origin.trust.isLoaded else { return wait(for: origin.trust.load, then: resume) { $1 } }
        let verdict =
            session.resumedPeer.map(Verdict.init(accepting:))
            ?? origin.trust.judge(session.evidence, for: origin.verifiedName, serverName: origin.serverName)
        guard let handler = origin.trust.policy.handler else {
            trusted = try verdict.trustedPeer(after: .useDefault)
            return
        }
        let challenge = verdict.challenge(name: origin.verifiedName.bareName, endpoint: route.peer)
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
        let policy = origin.trust.policy
        let profile = TrustProfile(policy: policy.withAnchorsOnly, exceptions: [])
        guard profile.isLoaded else { return wait(for: profile.load, then: resume) { $1 } }
        if let failure = profile.judge(session.evidence, for: name, serverName: name.bareName).failure {
            var error = DirectError(
                .echFailed, "ECH was rejected by a server that is not \(name.text): \(failure.reason)",
                underlyingError: failure)
            error.certificates = failure.certificates
            throw error
        }
        nextECHOffer = try route.ech.successor(given: retryConfigs, under: origin.ech)
        throw DirectError(.echFailed, "the server rejected ECH")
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
