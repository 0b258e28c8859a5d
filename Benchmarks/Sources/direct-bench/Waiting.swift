import DirectHTTP
import Glibc

/// Holds the only connection with a body that is never read, and starts `requests` calls, each in a task of its own.
/// Says so once all of them wait in the pool, and exits when standard input ends.
func holdWaitingCalls(of work: Work) async throws {
    let count = work.number("requests")
    var configuration = try work.makeConfiguration()
    configuration.connections.maxPerOrigin = 1
    configuration.connections.maxWaitingRequests = count
    configuration.options.queueTimeout = .seconds(600)
    let client = DirectClient(configuration: configuration)
    let request = try work.makeRequest()
    try await client.stream(request) { head, _ in
        try head.validated()
        for _ in 0..<count {
            Task {
                _ = try? await client.send(request)
                fatalError("A call ended that should have waited.")
            }
        }
        while await client.snapshot().pools[0].waitingRequests < count { try await Task.sleep(for: .milliseconds(50)) }
        _ = write(STDOUT_FILENO, "waiting\n", 8)
        _ = readLine()
        exit(0)
    }
}
