import DirectHTTP

struct PaceArguments: Sendable {
    var maxTime: Duration?
    var connectTimeout: Duration?
    var keepAlive: TCPKeepAlive? = TCPKeepAlive()
    var retries = 0
    var retryDelay = Duration.zero
    var retryMaxTime = Duration.unlimited
    var retriesAllErrors = false
    /// Bytes a second. Zero is no limit.
    var maxRate = 0
    var leastRate: Int?
    var leastRateTime: Duration?
    var linger = Duration.seconds(1)

    /// Either flag brings the other's default.
    var speedLimit: (rate: Int, time: Duration)? {
        let limit = (rate: leastRate ?? 1, time: leastRateTime ?? .seconds(30))
        return (leastRate != nil || leastRateTime != nil) && limit.rate > 0 && limit.time > .zero ? limit : nil
    }

    func apply(to configuration: inout DirectClient.Configuration) {
        configuration.options.attemptTimeout = maxTime
        configuration.options.silenceTimeout = speedLimit?.time ?? maxTime.map { _ in .unlimited }
        configuration.options.connectTimeout = connectTimeout
        configuration.connections.keepAlive = keepAlive
    }

    /// For one transfer, which starts now.
    func makeRetryPolicy(failsOnStatus: Bool) -> RetryPolicy? {
        guard retries > 0 else { return nil }
        var rule = RetryRule(
            maxRetries: retries, firstDelay: .seconds(1), maxDelay: Interval(min(.seconds(600), retryMaxTime)),
            statuses: ResponseStatus.transientCodes.union([522, 524]), retriesAnyMethod: retriesAllErrors)
        if retryDelay > .zero { rule.fixedDelay = Interval(retryDelay) }
        let started = ContinuousClock.now
        return RetryPolicy(rule, budget: RetryBudget(share: Double(retries), reserve: retries), hedgeDelay: nil) {
            failure in
            let isError = failure.error.map { $0.phase != .setup } ?? failsOnStatus
            return (failure.isRetriedByDefault || (retriesAllErrors && isError)) && .now - started < retryMaxTime
        }
    }
}

extension FlagGroup {
    static let pace = Self(
        "Pace", \.pace,
        [
            .value("max-time", "m", as: "SECONDS", "Limit each try of a transfer, and allow any silence within it") {
                $0.maxTime = try $1.timeLimit()
            },
            .value("connect-timeout", as: "SECONDS", "Limit connecting, TLS included (default 10)") {
                $0.connectTimeout = try $1.timeLimit()
            },
            .value("keepalive-time", as: "SECONDS", "Send TCP keep-alive probes this often") { options, value in
                let time = try value.duration()
                options.keepAlive = time == .zero ? TCPKeepAlive() : TCPKeepAlive(idle: time, interval: time, count: 9)
            },
            .toggle("no-keepalive", nil, "Send none") { $0.keepAlive = $1 ? nil : TCPKeepAlive() },
            .value("retry", as: "COUNT", "Try again after transient failures") { $0.retries = try $1.count() },
            .value("retry-delay", as: "SECONDS", "Wait this long between tries, without backoff") {
                $0.retryDelay = try $1.duration()
            },
            .value("retry-max-time", as: "SECONDS", "Retry no failure that comes later") {
                $0.retryMaxTime = try $1.timeLimit()
            },
            .plain("retry-connrefused", nil, "Retry a refused connection (the default)"),
            .toggle("retry-all-errors", nil, "Retry every error, and a POST too") { $0.retriesAllErrors = $1 },
            .value(
                "linger", as: "SECONDS",
                "After the input ends, close a WebSocket that is this quiet (default 1; 0 is never)"
            ) {
                $0.linger = try $1.timeLimit()
            },
            .value("limit-rate", as: "BYTES", "Send and receive at most this much a second") {
                $0.maxRate = try $1.byteCount()
            },
            .value("speed-limit", "Y", as: "BYTES", "Fail if less than this moves a second (default 1)") {
                $0.leastRate = try $1.byteCount()
            },
            .value("speed-time", "y", as: "SECONDS", "How long that may last (default 30)") {
                $0.leastRateTime = try $1.duration()
            },
        ])
}
