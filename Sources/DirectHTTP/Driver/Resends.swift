/// Decides whether an attempt goes out again because of its connection, by `ResendRule`. That needs no policy.
struct Resends {
    /// What kind of connection the next exchange needs.
    private(set) var freshness: Demand.Freshness
    private var rule = ResendRule()
    private var mayHaveBeenSeen = false

    init(reusesConnections: Bool) { freshness = reusesConnections ? .any : .exclusive }

    /// Two statuses speak of the connection and not of the request. A 408 that closes a reused connection is a
    /// server's idle timeout crossing our request on the wire.
    mutating func allows(_ request: DirectRequest, after head: IncomingHead, from exchange: Exchange) -> Bool {
        if head.status.code == 421 { return allows(request, after: .misdirected) }
        return head.status.code == 408 && head.headers.tokens("connection").contains("close")
            && exchange.summary.metrics.isConnectionReused && allows(request, after: .staleConnection)
    }

    /// Also marks the error if the server may have seen an earlier exchange.
    mutating func allows(_ request: DirectRequest, after error: inout DirectError) -> Bool {
        mayHaveBeenSeen = mayHaveBeenSeen || error.serverMayHaveSeenRequest
        error.serverMayHaveSeenRequest = mayHaveBeenSeen
        return error.loss.map { allows(request, after: $0) } ?? false
    }

    private mutating func allows(_ request: DirectRequest, after loss: ResendRule.Loss) -> Bool {
        let decision = rule.decide(
            after: loss, isIdempotent: request.isIdempotent, canReplayBody: request.body?.canBeSent ?? true)
        guard case .resend(let needed) = decision else { return false }
        freshness = max(freshness, needed)
        return true
    }
}
