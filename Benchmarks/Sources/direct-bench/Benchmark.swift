import DirectHTTP
import Glibc

/// The DirectHTTP side of `run.py`, which measures this process from outside.
@main enum Benchmark {
    static func main() async throws {
        let work = Work(arguments: Array(CommandLine.arguments.dropFirst()))
        if work["mode"] == "service", work.number("rate") > 0 {
            return try await Service(work).run(calls: work.number("requests"), atRate: work.number("rate"))
        }
        if work["mode"] == "service" {
            return try await Service(work).run(calls: work.number("requests"), callers: work.number("concurrency"))
        }
        if work["mode"] == "latency" { return try await printLatency(of: work) }
        if work["mode"] == "waiting" { return try await holdWaitingCalls(of: work) }
        if work["mode"] == "websocket" { return try await Sockets(work).run() }
        let client = DirectClient(configuration: try work.makeConfiguration())
        let request = try work.makeRequest()
        switch work["mode"] {
        case "transfer": try await transfer(request, with: client, work: work)
        case "stalled": try await stall(request, with: client, work: work)
        case "idle": try await holdIdleConnections(request, with: client, count: work.number("concurrency"))
        default: try await repeatRequest(request, with: client, work: work)
        }
    }

    private static func repeatRequest(_ request: DirectRequest, with client: DirectClient, work: Work) async throws {
        let executor = work["caller"] == "loop" ? try client.taskExecutors[0] : nil
        let total = work.number("requests")
        let callers = work.number("concurrency")
        let size = work.number("size")
        try await withThrowingDiscardingTaskGroup { group in
            for caller in 0..<callers {
                group.addTask(executorPreference: executor) {
                    for _ in stride(from: caller, to: total, by: callers) {
                        let response = try await client.send(request)
                        try WrongResponse.check(response.status, size: response.body.count, expected: size)
                    }
                }
            }
        }
    }

    /// One body of any size, down or from a file up. A slow reader pauses for 50 ms after every 32 MiB.
    private static func transfer(_ request: DirectRequest, with client: DirectClient, work: Work) async throws {
        var request = request
        if !work["file"].isEmpty {
            request.method = .put
            request.body = try .file(work["file"])
        }
        try await client.stream(request) { head, body in
            var size = 0
            for try await chunk in body {
                if work.number("slow") == 1, (size + chunk.count) >> 25 > size >> 25 {
                    try await Task.sleep(for: .milliseconds(50))
                }
                size += chunk.count
            }
            try WrongResponse.check(head.status, size: size, expected: work.number("size"))
        }
    }

    /// Each reader takes `read` bytes and stops. They leave two seconds after the last has stopped.
    private static func stall(_ request: DirectRequest, with client: DirectClient, work: Work) async throws {
        let (stops, stopped) = AsyncStream<Void>.makeStream()
        try await withThrowingTaskGroup(of: Void.self) { group in
            for _ in 0..<work.number("concurrency") {
                group.addTask {
                    defer { stopped.yield() }
                    try await client.stream(request) { head, body in
                        try head.validated()
                        var chunks = body.makeAsyncIterator()
                        var size = 0
                        while size < work.number("read"), let chunk = try await chunks.next() { size += chunk.count }
                        stopped.yield()
                        try? await Task.sleep(for: .seconds(600))
                    }
                }
            }
            for await _ in stops.prefix(work.number("concurrency")) {}
            try await Task.sleep(for: .seconds(2))
            group.cancelAll()
            try await group.waitForAll()
        }
    }

    /// Uses each connection once, says so, and leaves them all open until standard input ends.
    private static func holdIdleConnections(_ request: DirectRequest, with client: DirectClient, count: Int)
        async throws
    {
        // Each round has an SNI, and so connections, of its own. That keeps few handshakes under way at once.
        let executor = try client.taskExecutors[0]
        for held in stride(from: 0, to: count, by: 100) {
            try await withThrowingDiscardingTaskGroup { group in
                var request = request
                request.options.serverName = ServerName("round-\(held).example.test")
                for _ in 0..<min(100, count - held) {
                    group.addTask(executorPreference: executor) { [request] in _ = try await client.send(request) }
                }
            }
        }
        _ = write(STDOUT_FILENO, "idle\n", 5)
        _ = readLine()
        await client.shutdown()
    }
}
