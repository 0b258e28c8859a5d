/// What the driver measures of a call, beyond its last exchange. `RequestMetrics` says what each means.
package struct CallMetrics: Sendable {
    package var resolveTime = Interval.zero
    package var routes: RouteReport?
    package var resendCount = 0
    package var retryCount = 0
    package var hedgeCount = 0
    package var retryEnd: RetryEnd?
    package var cacheStatus: CacheStatus?

    package init() {}
}
