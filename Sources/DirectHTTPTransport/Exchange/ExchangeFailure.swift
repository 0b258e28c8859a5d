import DirectHTTPCore

/// Why an exchange has failed, in the terms that decide where its request may go next.
package struct ExchangeFailure: Error {
    package enum Kind {
        /// Nothing was sent, and other routes may do better.
        case notConnected([RouteFailure])
        /// The connection was at fault, and `ResendRule` says whether the request may be sent again.
        case lost(ResendRule.Loss)
        /// Nothing was sent. The request has to start again under the client's new trust.
        case trustReplaced
        case other
    }

    package var error: DirectError
    package let kind: Kind

    init(_ error: DirectError, _ kind: Kind = .other) {
        self.error = error
        self.kind = kind
    }

    init(_ error: DirectError, afterTrying routes: [RouteFailure]) {
        let isOurs = [.cancelled, .clientShutDown, .localResourcesExhausted].contains(error.code)
        self.init(error, routes.isEmpty || isOurs ? .other : .notConnected(routes))
        self.error.attempts = routes.map(\.attempt)
    }

    package var loss: ResendRule.Loss? { if case .lost(let loss) = kind { loss } else { nil } }
}
