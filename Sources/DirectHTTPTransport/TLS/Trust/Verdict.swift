import DirectHTTPCore
import DirectHTTPFoundation

/// What a handshake showed of the server.
struct Evidence {
    /// As sent: unverified, the server's own certificate first.
    let certificates: [Certificate]
    let staple: [UInt8]?
    let timestamps: [SignedTimestamp]
}

/// A server that has been accepted.
struct TrustedPeer: Sendable {
    let chain: [Certificate]
    /// Until when the verification holds without new evidence, and so how long its sessions may be resumed.
    let validUntil: Date
}

/// The policy's result, before any handler has run.
struct Verdict: Sendable {
    let peer: TrustedPeer
    private(set) var failure: DirectError?

    init(accepting peer: TrustedPeer) { self.peer = peer }

    init(refusing chain: [Certificate], because error: DirectError) {
        peer = TrustedPeer(chain: chain, validUntil: .distantPast)
        failure = error.during(.tls)
        failure?.certificates = chain.map(\.facts)
    }

    func challenge(name: String, endpoint: Endpoint) -> TrustHandler.Challenge {
        TrustHandler.Challenge(name: name, endpoint: endpoint, certificates: peer.chain.map(\.facts), failure: failure)
    }

    func trustedPeer(after decision: TrustHandler.Decision) throws(DirectError) -> TrustedPeer {
        if decision == .dangerouslyAccept { return peer }
        if decision == .useDefault {
            if let failure { throw failure }
            return peer
        }
        var error = DirectError(.trustRejected, "the trust handler refused the server", underlyingError: failure)
        error.certificates = peer.chain.map(\.facts)
        throw error
    }
}
