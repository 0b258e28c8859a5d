/// What a call knows and no single exchange does. It completes metrics and errors on their way out.
struct CallRecord: Sendable {
    var started = Instant.now
    var url: DirectURL
    var resolveInterval = Interval.zero
    var resolver: String?
    var resolverFailures: [DirectError.ResolverFailure] = []
    var resendCount = 0
    var retryCount = 0
    /// That of the last hop, which an interceptor or the redirect hook may have changed.
    var maxBodyBytes: Int?
    var cacheStatus: CacheStatus?
    /// The head as it came, if the body is decoded.
    var codedHead: IncomingHead?
    var serverMayHaveSeenRequest = false

    /// Each hop, challenge and retry finds its addresses anew, or needs none.
    mutating func forgetResolving() { (resolveInterval, resolver, resolverFailures) = (.zero, nil, []) }

    func metrics(from summary: BodySummary) -> RequestMetrics {
        var metrics = summary.metrics
        metrics.resolveInterval = resolveInterval
        if resolver != nil || !resolverFailures.isEmpty {
            (metrics.resolver, metrics.resolverFailures) = (resolver, resolverFailures)
        }
        metrics.resendCount = resendCount
        metrics.retryCount = retryCount
        metrics.cacheStatus = cacheStatus
        metrics.contentEncoding = codedHead?.headers["content-encoding"]
        metrics.encodedContentLength = codedHead?.bodyLength
        metrics.totalInterval = (summary.endedAt ?? .now) - started
        return metrics
    }

    func complete(_ error: DirectError) -> DirectError {
        var (error, summary) = (error, BodySummary())
        summary.metrics = error.metrics ?? RequestMetrics()
        error.name = url.parts.host.bareName
        error.metrics = metrics(from: summary)
        error.serverMayHaveSeenRequest = error.serverMayHaveSeenRequest || serverMayHaveSeenRequest
        return error
    }
}
