// Times the parts of the engine that need no socket, and prints Markdown.
import CoreCopy

/// Nanoseconds per call of `body`, as the median of seven rounds.
func nanoseconds(calls: Int, _ body: () throws -> Void) rethrows -> Double {
    let rounds = try (0..<7).map { _ in try ContinuousClock().measure { for _ in 0..<calls { try body() } } }
    return rounds.sorted()[3] / .nanoseconds(calls)
}

func rounded(_ value: Double) -> Double { (value * 100).rounded() / 100 }

struct WrongResult: Error {}

func parse(_ response: [UInt8], headers: Int, bodyBytes: Int) throws {
    var parser = ResponseParser(answeringHead: false, limits: ResponseLimits())
    var fieldCount = 0
    var bodyCount = 0
    try response.withUnsafeBytes { bytes in
        var input = bytes
        while let event = try parser.next(from: &input) {
            if case .head(let head) = event { fieldCount = head.headers.count }
            if case .body(let data) = event { bodyCount += data.count }
        }
    }
    guard fieldCount == headers, bodyCount == bodyBytes else { throw WrongResult() }
}

let headLines = [
    "HTTP/1.1 200 OK", "Server: nginx/1.22.1", "Date: Tue, 15 Dec 2026 10:00:00 GMT",
    "Content-Type: application/json; charset=utf-8", "Content-Length: 0", "Connection: keep-alive",
    "Vary: Accept-Encoding, Origin", "Cache-Control: private, max-age=60, must-revalidate",
    "ETag: W/\"5f3c9a1be2d84c7f9a0b6d41c3e87f20\"", "Last-Modified: Mon, 14 Dec 2026 08:30:00 GMT",
    "Strict-Transport-Security: max-age=31536000; includeSubDomains",
    "X-Request-Id: 0b9f6c1e-52d7-4a38-b6e4-7d1c90a3f5e2",
    "X-Content-Type-Options: nosniff", "", "",
]
let head = Array(headLines.joined(separator: "\r\n").utf8)
let headTime = try nanoseconds(calls: 100_000) { try parse(head, headers: 12, bodyBytes: 0) }
print(
    "A response head of \(head.count) bytes and 12 headers: \(Int(headTime)) ns, \(rounded(Double(head.count) / headTime)) GB/s."
)

for size in [64, 4096] {
    let chunk = "\(String(size, radix: 16))\r\n\(String(repeating: "x", count: size))\r\n"
    let chunks = String(repeating: chunk, count: (1 << 20) / size)
    let response = Array("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n\(chunks)0\r\n\r\n".utf8)
    let time = try nanoseconds(calls: 100) { try parse(response, headers: 1, bodyBytes: 1 << 20) }
    print(
        "Chunks of \(size) bytes, which are passed on and not copied: \(rounded(Double(response.count) / time)) GB/s.")
}

print("\n| Length | ns to queue and serve a request | ns to set and clear a deadline |\n|--:|--:|--:|")
for length in [600, 6000, 60_000] {
    let peer = Endpoint(address: try IPAddress("127.0.0.1"), port: 443)
    let demand = ConnectionRequest(peers: [peer])
    var pool = PoolState(maxConnections: 1, maxWaiters: .max, expectedCapacity: 1)
    for _ in 0..<length { _ = pool.enqueue(demand) }
    guard case .connect(let connect, _) = pool.nextAction() else { throw WrongResult() }
    let connection = pool.connectSucceeded(connect, peer: peer, capacity: 1)
    let poolTime = try nanoseconds(calls: 100_000) {
        guard pool.enqueue(demand) != nil, case .assign = pool.nextAction() else { throw WrongResult() }
        pool.released(connection)
    }

    var heap = DeadlineHeap()
    var latest = Instant.zero
    func addDeadline() {
        latest = latest + .milliseconds(1)
        _ = heap.insert(latest)
    }
    for _ in 0..<length { addDeadline() }
    let heapTime = nanoseconds(calls: 100_000) {
        addDeadline()
        if let earliest = heap.earliestHandle { heap.remove(earliest) }
    }
    print("| \(length) | \(Int(poolTime)) | \(Int(heapTime)) |")
}

try measureScaling()
