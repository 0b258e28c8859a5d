import DirectHTTP

/// What connecting to one address, and asking it, showed.
struct Probe: Sendable {
    let address: IPAddress
    let sources: [String]
    /// Why a request would not use the address.
    var failure: DirectError?
    /// Of a completed handshake, trusted or not.
    var metrics: RequestMetrics?
    var certificate: PeerCertificate?
    var withoutSNI: WithoutSNI?
    var answer: Answer?
    /// Until the first certificate of the chain ends.
    var daysLeft: Double?

    struct Answer: Sendable {
        let head: ResponseHead
        var firstByteTime: Duration?
        /// SHA-256 in hex. Nil if the body broke.
        var bodyHash: String?
        var hasTexts = false
    }

    enum WithoutSNI: String {
        case same, different, refused
    }

    var tls: ConnectionInfo.TLS? { metrics?.connection?.tls }
}
