import DirectHTTPCore
import DirectHTTPFoundation
import Synchronization

// Apple's Foundation has a `Host` too.
import struct DirectHTTPCore.Host

/// Shared by the profiles of one trust configuration, so that all can be withdrawn at once.
package final class TrustGeneration: Sendable {
    private let replaced = Atomic(false)

    package init() {}

    package var isReplaced: Bool { replaced.load(ordering: .acquiring) }

    package func markReplaced() { replaced.store(true, ordering: .releasing) }
}

/// The policy and the exceptions for one name. Connections and sessions are shared only within one instance.
package final class TrustProfile: Sendable {
    package let policy: TrustPolicy
    package let exceptions: BaselineExceptions
    package let generation: TrustGeneration

    /// Every requirement and exception, in a form that is stable across processes. A handler's code cannot be
    /// compared, so each handler has a fingerprint of its own.
    let fingerprint: String

    package init(policy: TrustPolicy, exceptions: BaselineExceptions, generation: TrustGeneration = TrustGeneration()) {
        self.policy = policy
        self.generation = generation
        self.exceptions = exceptions
        let requirements = [
            "\(policy.minimumTLSVersion.wireValue) \(policy.stapling.strictness) \(exceptions.rawValue)",
            policy.handler?.fingerprint ?? "",
        ]
        fingerprint =
            (requirements + policy.revocationLists.map(\.fingerprint) + policy.transparency.map(\.fingerprint)
            + policy.pins.map(\.expiryFingerprint) + [Self.acceptance(by: policy)]).joined(separator: " ")
    }

    /// The part of the fingerprint under which version 1 of the disk cache stored its entries.
    static func acceptance(by policy: TrustPolicy) -> String {
        let waivers = [policy.dangerouslySkipsVerification, policy.dangerouslySkipsNameCheck, policy.handler != nil]
        let parts =
            waivers.map { $0 ? "1" : "0" } + policy.allAnchors.map(\.fingerprint) + policy.pins.map(\.fingerprint)
        return parts.joined(separator: " ")
    }

    var isLoaded: Bool { policy.dangerouslySkipsVerification || policy.allAnchors.allSatisfy(\.isLoaded) }

    /// Returns why the anchors cannot be loaded now, if so.
    func load() async -> DirectError? {
        do { _ = try await BlockingWork.files.run { [policy] in try policy.allAnchors.map { try $0.store } } } catch {
            return error as? DirectError
        }
        return nil
    }

    /// Every check, in order. Those after the first read only the verified chain.
    func judge(_ evidence: Evidence, for name: Host, serverName: String?, now: Date = Date()) -> Verdict {
        var chain = evidence.certificates
        do throws(DirectError) {
            guard let leaf = chain.first else {
                throw DirectError(.certificateInvalid, "the server sent no certificate")
            }
            guard !policy.dangerouslySkipsVerification else {
                try refuseChecksThatNeedAChain()
                // The handshake proves possession of the leaf's key and nothing about the rest.
                for pins in policy.pins { try pins.check([leaf], name: name, now: now) }
                return Verdict(accepting: TrustedPeer(chain: chain, validUntil: leaf.notAfter))
            }
            let chains = try policy.allAnchors.map { anchors throws(DirectError) in
                try ChainCheck(anchors: anchors, lists: policy.revocationLists, exceptions: exceptions)
                    .verify(evidence.certificates, now: now)
            }
            chain = chains[0]
            if !policy.dangerouslySkipsNameCheck {
                try NameCheck.check(leaf, isFor: name, serverName: serverName, exceptions: exceptions)
            }
            for verified in chains { try Baseline.check(verified, exceptions: exceptions) }
            for pins in policy.pins { try pins.check(chain, name: name, now: now) }
            let stapleExpiry = try StapleCheck(chain: chain, now: now).check(evidence.staple, stapling: policy.stapling)
            for requirement in policy.transparency {
                try requirement.check(evidence.timestamps, chain: chain, now: now)
            }

            let listExpiries = policy.revocationLists.flatMap(\.lists).compactMap(\.nextUpdate).filter { $0 > now }
            let validUntil = (chains.joined().map(\.notAfter) + listExpiries).reduce(stapleExpiry, min)
            return Verdict(accepting: TrustedPeer(chain: chain, validUntil: validUntil))
        } catch {
            return Verdict(refusing: chain, because: error)
        }
    }

    /// Skipping a check that was asked for would look as if it had passed.
    private func refuseChecksThatNeedAChain() throws(DirectError) {
        func refusal(_ code: DirectError.Code, _ subject: String) -> DirectError {
            DirectError(
                code, "\(subject) cannot be checked while verification is skipped",
                advice: "Verify the certificate, or drop that demand.")
        }
        guard policy.stapling != .required else { throw refusal(.stapleInvalid, "a stapled OCSP response") }
        guard policy.revocationLists.isEmpty else { throw refusal(.revocationUnknown, "revocation lists") }
        guard policy.transparency.isEmpty else { throw refusal(.transparencyNotMet, "certificate transparency") }
    }
}
