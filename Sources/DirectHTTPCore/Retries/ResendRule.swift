/// Decides whether a request that a connection lost is sent again without asking the caller.
///
/// It is only if the server provably did not process it or it is idempotent, and its body can be replayed.
package struct ResendRule {
    package enum Loss: Sendable, Equatable {
        /// The request never left, or the server said that it did not process it.
        case unprocessed(connectionMadeProgress: Bool)
        /// A connection that had been used before ended without a byte of this response.
        case staleConnection
        /// QUIC, or the target of an HTTPS record, has failed where TCP to the name's own address may work.
        case alternativeFailed
        /// The connection broke over a response that was, or may have been, another request's.
        case sharedConnectionBroke
        /// A 421: this connection is the wrong one for the name.
        case misdirected
        /// HTTP_1_1_REQUIRED. New connections to the origin no longer offer HTTP/2.
        case http1Required
    }

    package enum Decision: Equatable {
        case giveUp
        case resend(ConnectionRequest.Freshness)
    }

    package static let budget = 3
    /// Servers that close after so many requests refuse routinely. Only a bound against looping for ever applies.
    package static let routineRefusalBudget = 1000

    private var spent = 0
    private var routineRefusals = 0
    private var wasMisdirected = false
    private var hasSharedBreakage = false

    package init() {}

    package var count: Int { spent + routineRefusals }

    package mutating func decide(after loss: Loss, isIdempotent: Bool, canReplayBody: Bool) -> Decision {
        guard canReplayBody else { return .giveUp }
        switch loss {
        case .unprocessed(connectionMadeProgress: true):
            guard routineRefusals < Self.routineRefusalBudget else { return .giveUp }
            routineRefusals += 1
            return .resend(.any)
        case .unprocessed:
            return spend(on: .any)
        case .http1Required:
            return spend(on: .new)
        case .staleConnection, .alternativeFailed:
            return isIdempotent ? spend(on: .new) : .giveUp
        case .sharedConnectionBroke:
            // The second time it gets a connection to itself, where only its own response can break it.
            defer { hasSharedBreakage = true }
            return isIdempotent ? spend(on: hasSharedBreakage ? .exclusive : .any) : .giveUp
        case .misdirected:
            defer { wasMisdirected = true }
            return wasMisdirected ? .giveUp : spend(on: .new)
        }
    }

    private mutating func spend(on connection: ConnectionRequest.Freshness) -> Decision {
        guard spent < Self.budget else { return .giveUp }
        spent += 1
        return .resend(connection)
    }
}
