import DirectHTTP

/// What connecting to one address, and asking it, showed.
struct Probe: Sendable {
    let address: IPAddress
    let sources: [String]
    /// False if a transfer would not take the address from any of its sources, so that it must get no request.
    var isUsed = true
    /// Why a request to the address fails.
    var failure: DirectError?
    /// Of a completed handshake, trusted or not.
    var metrics: RequestMetrics?
    var certificate: PeerCertificate?
    var withoutSNI: WithoutSNI?
    var answer: Answer?
    /// Until the first certificate of the chain ends.
    var daysLeft: Double?
    /// From connecting to the end of the answer or to the failure, redirects included.
    var totalTime: Duration?
    /// Where each redirect that was followed led.
    var redirects: [DirectURL] = []

    struct Answer: Sendable {
        let head: ResponseHead
        var firstByteTime: Duration?
        /// SHA-256 in hex. Nil if the body broke, and for a WebSocket.
        var bodyHash: String?
        var hasTexts = false
    }

    enum WithoutSNI: String {
        case same, different, refused
    }

    var tls: ConnectionInfo.TLS? { metrics?.connection?.tls }
    var version: ProtocolVersion? { metrics?.connection?.version }
}
