/// What a call knows and no single exchange does. It completes metrics and errors on their way out.
struct CallRecord: Sendable {
    var clock = ClientClock.system
    let started: Instant
    var deadline = Instant.never
    var measured = CallMetrics()
    /// Whether the current try's deadline is its own, and not the call's.
    var endsByAttemptTimeout = false
    /// Whether the current try has less time for its head than for its body.
    var endsByHeadTimeout = false
    var serverMayHaveSeenRequest = false

    /// Each hop, challenge and retry finds its addresses anew, or needs none.
    mutating func forgetResolving() {
        measured.resolveTime = .zero
        measured.routes = nil
    }

    @inline(__always) func metrics(
        from summary: BodySummary, decoding: RequestMetrics.DecodingMetrics = (0, nil, nil, 0)
    )
        -> RequestMetrics
    {
        RequestMetrics(
            summary.metrics, call: measured, decoding: decoding, totalTime: (summary.endedAt ?? clock.now) - started)
    }

    func complete(_ error: DirectError, for url: DirectURL) -> DirectError {
        var summary = BodySummary()
        if let metrics = error.metrics { summary.metrics = metrics.exchange }
        var error = error
        error.name = url.parsedHost.bareName
        error.metrics = metrics(from: summary)
        if endsByHeadTimeout, error.setting == .totalTimeout, error.phase != .body {
            (error.reason, error.setting) = ("no response came in the time allowed", .headTimeout)
        }
        if endsByAttemptTimeout, error.setting == .totalTimeout { error.setting = .attemptTimeout }
        if serverMayHaveSeenRequest { error.serverMayHaveSeenRequest = true }
        return error
    }
}
