/// How an exchange that had a connection has ended, and what that says about its route. What the caller or this client
/// has caused is no such end.
package struct ExchangeEnd: Sendable {
    package enum Kind: Sendable {
        case answered(status: Int)
        case unanswered(DirectError, ResendRule.Loss?)
        case brokenBody
        /// A peer that never answers fails no request while hedges rescue them all.
        case lostToHedge
    }

    package let kind: Kind
    package let peer: Endpoint
    /// Whether it went over QUIC, and TCP may take its place.
    package let isQUIC: Bool
    /// Whether the connection had answered no request before.
    let isFirst: Bool

    package init(_ kind: Kind, at peer: Endpoint, isQUIC: Bool, isFirst: Bool) {
        self.kind = kind
        self.peer = peer
        self.isQUIC = isQUIC
        self.isFirst = isFirst
    }

    /// QUIC that serves nothing, in whatever manner, gives way to TCP. A connection that has served others may still
    /// refuse, reset or be slow for one request.
    var reasonToGiveUpQUIC: String? {
        guard isQUIC else { return nil }
        switch kind {
        case .answered(let status):
            return status == 421 || (isFirst && status >= 500) ? "the server answered \(status)" : nil
        case .unanswered(let error, .unprocessed): return isFirst ? error.reason : nil
        case .unanswered(let error, _):
            return isFirst || (error.code != .timedOut && error.code != .http3StreamFailed) ? error.reason : nil
        case .brokenBody, .lostToHedge: return nil
        }
    }

    /// Whether it counts towards ejecting the peer.
    package var isFailure: Bool {
        switch kind {
        // 501 and 505 are about the request, and every peer would answer the same.
        case .answered(let status): status == 421 || (status >= 500 && status != 501 && status != 505)
        case .unanswered(_, let loss): loss == nil
        case .brokenBody, .lostToHedge: true
        }
    }

    /// Whether there is something to record even while no failures are being counted.
    package var isTrouble: Bool { isFailure || reasonToGiveUpQUIC != nil }
}
