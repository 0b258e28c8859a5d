import DirectHTTP
import Synchronization

/// Calls an API as a service does: a new URL and headers each time, with a resolver, a timeout, retries and tracing.
final class Service: Sendable {
    private let client: DirectClient
    private let endpoint: String
    private let payload: [UInt8]
    private let expectedSize: Int
    private let events = Counter()

    init(_ work: Work) throws {
        endpoint = work["url"]
        payload = Array(repeating: UInt8(ascii: "x"), count: work.number("upload"))
        expectedSize = work.number("size")

        var configuration = try work.makeConfiguration()
        configuration.resolving.add(LoopbackResolver())
        configuration.resolving.usesSystemResolver = false
        configuration.interceptors = [Tracing()]
        configuration.options.protocols = work["protocol"] == "h2" ? .http2Only : .http1Only
        configuration.options.totalTimeout = .seconds(30)
        configuration.options.retries = RetryPolicy(maxRetries: 2)
        configuration.options.observer = { [events] _ in events.increment() }
        configuration.options.cookieJar = try work.makeCookieJar()
        configuration.loopCount = max(1, work.number("loops"))
        client = DirectClient(configuration: configuration)
    }

    func run(calls: Int, callers: Int) async throws {
        try await withThrowingDiscardingTaskGroup { group in
            for caller in 0..<callers {
                group.addTask {
                    for number in stride(from: caller, to: calls, by: callers) { try await self.call(number) }
                }
            }
        }
        guard events.count >= calls else { throw MissingEvents(count: events.count) }
    }

    /// Makes one call at a time, `rate` in a second, and prints the microseconds that each took.
    func run(calls: Int, atRate rate: Int) async throws {
        let first = ContinuousClock.now
        var times: [Int] = []
        for number in 0..<calls {
            try await Task.sleep(until: first + .seconds(number) / rate, tolerance: .zero)
            let took = try await ContinuousClock().measure { try await call(number) }
            times.append(Int(took / .microseconds(1)))
        }
        for time in times { print(time) }
    }

    private func call(_ number: Int) async throws {
        let isPost = !payload.isEmpty
        let request = try DirectRequest(
            method: isPost ? .post : .get,
            url: "\(endpoint)?customer=\(number)&limit=25&sort=created",
            headerFields: [
                "Accept": "application/json",
                "Authorization": "Bearer 6f1c0b7e52d94a38b1e07c5d9a2f4e86",
                "X-Request-Id": "req-\(number)",
                isPost ? "Content-Type" : "Accept-Language": isPost ? "application/json" : "en-GB",
            ],
            body: isPost ? .bytes(payload) : nil)
        let response = try await client.send(request)
        try WrongResponse.check(response.status, size: response.body.count, expected: expectedSize)
    }
}

private struct MissingEvents: Error {
    let count: Int
}

private struct LoopbackResolver: AddressResolver {
    var name: String { "loopback" }

    func resolve(_ host: String) async throws -> ResolverAnswer {
        ResolverAnswer(addresses: [try IPAddress("127.0.0.1")], lifetime: .seconds(600))
    }
}

private struct Tracing: Interceptor {
    private let spans = Counter()

    nonisolated(nonsending) func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
        // The top bit keeps the span at 16 digits.
        let span = String(UInt64(spans.increment()) | 1 << 63, radix: 16)
        var request = request
        request.headerFields["traceparent"] = "00-4bf92f3577b34da6a3ce929d0e0e4736-\(span)-01"
        return try await next(request)
    }
}

private final class Counter: Sendable {
    private let value = Atomic(0)

    var count: Int { value.load(ordering: .relaxed) }

    @discardableResult func increment() -> Int { value.add(1, ordering: .relaxed).newValue }
}
