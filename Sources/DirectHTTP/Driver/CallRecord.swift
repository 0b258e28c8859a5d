/// What a call knows and no single exchange does. It completes metrics and errors on their way out.
struct CallRecord: Sendable {
    let started: Instant
    var deadline = Instant.never
    var resolveInterval = Interval.zero
    var resolver: String?
    var resolverFailures: [DirectError.ResolverFailure] = []
    var resendCount = 0
    var retryCount = 0
    var hedgeCount = 0
    var retryEnd: RetryEnd?
    var cacheStatus: CacheStatus?
    /// Whether the current try's deadline is its own, and not the call's.
    var endsByAttemptTimeout = false
    var serverMayHaveSeenRequest = false

    /// Each hop, challenge and retry finds its addresses anew, or needs none.
    mutating func forgetResolving() {
        resolveInterval = .zero
        resolver = nil
        if !resolverFailures.isEmpty { resolverFailures = [] }
    }

    func metrics(from summary: BodySummary) -> RequestMetrics {
        var metrics = RequestMetrics(summary.metrics)
        metrics.resolveInterval = resolveInterval
        metrics.resolver = resolver
        metrics.resolverFailures = resolverFailures
        metrics.resendCount = resendCount
        metrics.retryCount = retryCount
        metrics.hedgeCount = hedgeCount
        metrics.retryEnd = retryEnd
        metrics.cacheStatus = cacheStatus
        metrics.totalInterval = (summary.endedAt ?? .now) - started
        return metrics
    }

    func complete(_ error: DirectError, for url: DirectURL) -> DirectError {
        var summary = BodySummary()
        if let metrics = error.metrics { summary.metrics = metrics.exchange }
        var error = error
        error.name = url.parsedHost.bareName
        error.metrics = metrics(from: summary)
        if endsByAttemptTimeout { error.advice?.replace("totalTimeout", with: "attemptTimeout") }
        if serverMayHaveSeenRequest { error.serverMayHaveSeenRequest = true }
        return error
    }
}
