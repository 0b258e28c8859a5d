import DirectHTTP
import Foundation
import SignedAPI
import Synchronization
import Testing

/// Stands in for the network by never calling `next`. Retries and redirects still act on its answers.
final class FakeServer: Interceptor {
    let seesEveryOrigin = true
    let requests = Mutex<[DirectRequest]>([])
    private let answer: @Sendable (_ number: Int, DirectURL) throws -> InterceptedResponse

    init(_ answer: @escaping @Sendable (_ number: Int, DirectURL) throws -> InterceptedResponse) {
        self.answer = answer
    }

    func intercept(_ request: DirectRequest, next _: Next) async throws -> InterceptedResponse {
        let number = requests.withLock { requests in
            requests.append(request)
            return requests.count
        }
        return try answer(number, request.url)
    }

    func values(of header: String) -> [String?] { requests.withLock { $0.map { $0.headerFields[header] } } }

    /// Its clock shows the number of requests so far.
    func makeOrders() throws -> Orders {
        var configuration = DirectClient.Configuration()
        configuration.attemptInterceptors = [self]
        configuration.options.retries = RetryPolicy(firstDelay: .zero)
        return Orders(base: try DirectURL("https://api.example.test/v1"), key: "key", configuration: configuration) {
            Date(timeIntervalSince1970: Double(self.requests.withLock { $0.count }))
        }
    }
}

let order = Order(item: "nuts", count: 3)

@Test func aRetryIsSignedAnew() async throws {
    let server = FakeServer { number, url in
        guard number > 1 else { throw DirectError(.connectFailed, "connection refused", phase: .connect) }
        return InterceptedResponse(head: ResponseHead(status: .ok, url: url), body: [])
    }
    _ = try await server.makeOrders().states(of: "a/b")
    #expect(server.values(of: "X-Time") == ["0", "1"])
    // By `openssl dgst -sha256 -hmac key`.
    #expect(
        server.values(of: "X-Signature") == [
            "4a0C2Rx28ua9WjY/NntyHR81cbLbt/4/KQrNeWjdk+Q=", "WQbeJ1SeHlxF6a/5z2XEwL1iMDCMq0WXKIIsIkZ5HgY=",
        ])
}

@Test func anotherOriginGetsNoSignature() async throws {
    let server = FakeServer { number, url in
        let moved = ResponseHead(
            status: .temporaryRedirect, headerFields: ["Location": "https://other.test/"], url: url)
        return InterceptedResponse(head: number == 1 ? moved : ResponseHead(status: .created, url: url), body: [])
    }
    try await server.makeOrders().put(order, as: "7")
    #expect(server.values(of: "X-Signature").map { $0 != nil } == [true, false])
}

@Test func aRejectionGivesItsReason() async throws {
    let server = FakeServer { _, url in
        let body = Array(#"{"reason": "sold out"}"#.utf8)
        return InterceptedResponse(head: ResponseHead(status: .unprocessableContent, url: url), body: body)
    }
    let rejection = await #expect(throws: Rejection.self) { try await server.makeOrders().put(order, as: "7") }
    #expect(rejection?.reason == "sold out")
}

@Test func aStreamThatBreaksGivesItsStatesAndThenTheError() async throws {
    let server = FakeServer { _, url in
        let (chunks, writer) = AsyncThrowingStream<[UInt8], any Error>.makeStream()
        writer.yield(Array("data: packed\n\ndata: sh".utf8))
        writer.finish(throwing: DirectError(.receiveFailed, "connection reset"))
        return InterceptedResponse(head: ResponseHead(status: .ok, url: url), body: chunks)
    }
    var states: [String] = []
    let error = await #expect(throws: DirectError.self) {
        for try await state in try await server.makeOrders().states(of: "7") { states.append(state) }
    }
    #expect(states == ["packed"])
    #expect(error?.code == .receiveFailed)
}
