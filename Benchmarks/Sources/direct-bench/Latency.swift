import DirectHTTP

/// Prints the p50 and p99 in milliseconds of requests that take turns over `endpoints`, hedged after `hedge` if not zero.
func printLatency(of work: Work) async throws {
    var configuration = DirectClient.Configuration()
    configuration.connections.addressOrder = .roundRobin
    configuration.options.endpoints = try work["endpoints"].split(separator: ",").map { try Endpoint(String($0)) }
    configuration.options.retries = RetryPolicy(
        hedgeDelay: work.number("hedge") > 0 ? .milliseconds(work.number("hedge")) : nil)
    let client = DirectClient(configuration: configuration)
    let request = try DirectRequest(url: "http://service.test/")
    let times = try await withThrowingTaskGroup(of: [Duration].self) { group in
        for _ in 0..<work.number("concurrency") {
            group.addTask {
                var times: [Duration] = []
                for _ in 0..<work.number("requests") / work.number("concurrency") {
                    let started = ContinuousClock.now
                    let response = try await client.send(request)
                    times.append(.now - started)
                    try WrongResponse.check(response.status, size: response.body.count, expected: 2)
                }
                return times
            }
        }
        return try await group.reduce([], +).sorted()
    }
    print(times[times.count / 2] / .milliseconds(1), times[times.count * 99 / 100] / .milliseconds(1))
}
