import DirectHTTPCore
import DirectHTTPFoundation

/// Your own judgement of a server, asked once per new connection before any request byte is sent.
///
/// It runs in a task of its own, and the connect timeout includes it. Connections are shared only among requests
/// with the same handler, so make it once and keep it.
public final class TrustHandler: Sendable, Hashable {
    /// What the handler is shown.
    public struct Challenge: Sendable {
        /// The name that the certificate was checked against.
        public let name: String
        /// The peer's address.
        public let endpoint: Endpoint
        /// The verified chain or, if there is none, what the server sent. Its own certificate is first.
        public let certificates: [PeerCertificate]
        /// Why the policy refuses the server. Nil if it accepts.
        public let failure: DirectError?
    }

    /// The handler's answer.
    public struct Decision: Sendable, Hashable {
        fileprivate let strictness: Int

        /// Accept the server even if the policy refuses it.
        public static let dangerouslyAccept = Decision(strictness: 0)
        /// Do as the policy says.
        public static let useDefault = Decision(strictness: 1)
        /// Refuse the server.
        public static let reject = Decision(strictness: 2)
    }

    let decide: @Sendable (Challenge) async -> Decision
    /// The handlers that this one was combined from, so that combining the same ones twice gives equal results.
    private let parts: [TrustHandler]
    let fingerprint: String

    /// Makes a handler.
    public convenience init(_ decide: @escaping @Sendable (Challenge) async -> Decision) {
        self.init(parts: [], decide)
    }

    private init(parts: [TrustHandler], _ decide: @escaping @Sendable (Challenge) async -> Decision) {
        self.parts = parts
        self.decide = decide
        fingerprint = parts.isEmpty ? UUID().uuidString : parts.map(\.fingerprint).joined(separator: "+") + "+"
    }

    /// The stricter answer holds, and a policy without a handler answers `.useDefault`: one policy's handler cannot
    /// waive what the other requires.
    static func both(_ first: TrustHandler?, _ second: TrustHandler?) -> TrustHandler? {
        let parts = [first, second].compactMap(\.self)
        guard !parts.isEmpty else { return nil }
        return TrustHandler(parts: parts) { challenge in
            var decision: Decision = parts.count == 2 ? .dangerouslyAccept : .useDefault
            for part in parts where decision != .reject {
                let answer = await part.decide(challenge)
                if answer.strictness > decision.strictness { decision = answer }
            }
            return decision
        }
    }

    /// A handler equals only itself, or one that was combined from the same handlers.
    public static func == (left: TrustHandler, right: TrustHandler) -> Bool {
        left === right || (!left.parts.isEmpty && left.parts == right.parts)
    }

    /// Agrees with `==`.
    public func hash(into hasher: inout Hasher) {
        if parts.isEmpty { hasher.combine(ObjectIdentifier(self)) } else { hasher.combine(parts) }
    }
}
