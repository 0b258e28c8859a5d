import DirectHTTP
import Foundation
import Testing

/// As in the manual.
private actor ConcurrencyLimit: Interceptor {
    private var free = 10
    private var waiting: [CheckedContinuation<Void, Never>] = []

    func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
        guard request.options.label != "token" else { return try await next(request) }
        if free > 0 { free -= 1 } else { await withCheckedContinuation { waiting.append($0) } }
        do {
            let response = try await next(request)
            response.onEnd { _, _ in Task { await self.release() } }
            return response
        } catch {
            release()
            throw error
        }
    }

    private func release() { if waiting.isEmpty { free += 1 } else { waiting.removeFirst().resume() } }
}

@Suite(.takesTurns) struct SwiftIdiomTests {
    @Test(arguments: [false, true]) func anActorLimitsTheCallsWhoseBodiesAreUnderWay(limitsAttempts: Bool) async throws
    {
        let (active, most) = (Watched(0), Watched(0))
        let server = try TestServer { peer in
            while true {
                let request = try peer.readRequest()
                guard request.target != "/0" else { return }
                let count = active.update { exchange(&$0, with: $0 + 1) + 1 }
                most.update { $0 = max($0, count) }
                try peer.sendHead(to: request)
                try most.block { $0 >= 10 }
                active.update { $0 -= 1 }
                try peer.finish(request)
            }
        }
        let client = DirectClient.testing {
            if limitsAttempts {
                $0.attemptInterceptors = [ConcurrencyLimit()]
            } else {
                $0.interceptors = [ConcurrencyLimit()]
            }
        }
        _ = try await client.failure(of: server.request("/0"))
        try await inParallel(60) { _ in try await client.send(server.request()).validated() }
        #expect(most.value == 10)
    }

    @Test func anErrorIsCaughtByItsCodeAndSaysIfItIsTransient() async throws {
        let server = try TestServer.answering { Answer(Int($0.target.dropFirst()) ?? 0) }
        var caught: [Bool] = []
        for path in ["/503", "/404"] {
            do { try await DirectClient.testing().send(server.request(path)).validated() } catch DirectError.Code
                .timedOut
            {
                Issue.record("The wrong code matched.")
            } catch let error where DirectError.Code.unexpectedStatus ~= error { caught.append(error.isTransient) }
        }
        #expect(caught == [true, false])
        do { throw DirectError(.timedOut, "") } catch DirectError.Code.timedOut { caught = [] } catch {}
        #expect(caught.isEmpty)
        #expect(DirectError(.connectFailed, "").isTransient)
        #expect(!DirectError(.pinMismatch, "").isTransient)
        #expect(!CancellationError().isTransient)
    }

    @Test func foundationsURLMakesARequest() throws {
        let url = try #require(URL(string: "../b?c=d%20e", relativeTo: URL(string: "https://a.example.test:8443/x/y/")))
        #expect(
            try DirectRequest(method: .put, url: url).url.absoluteString == "https://a.example.test:8443/x/b?c=d%20e")
        expectError(.unsupportedScheme) { try DirectRequest(url: URL(fileURLWithPath: "/a")) }
    }

    @Test func aURLIsCodedAsOneString() throws {
        let urls = try JSONDecoder().decode([DirectURL].self, from: Data(#"["HTTPS://A.example.test/b c"]"#.utf8))
        #expect(
            try JSONDecoder().decode([String].self, from: JSONEncoder().encode(urls)) == [
                "https://a.example.test/b%20c"
            ])
        #expect(throws: DecodingError.self) { try JSONDecoder().decode([DirectURL].self, from: Data(#"["a b"]"#.utf8)) }
    }

    @Test func aSpanMakesABody() async throws {
        let bytes = "abcd".bytes
        let bodies: [DirectRequest.Body] = bytes.withUnsafeBufferPointer {
            let span = $0.span
            return [.bytes(span.extracting(1..<3)), .bytes(span.bytes)]
        }
        #expect(try await [bodies[0].collect(upTo: 9).text, bodies[1].collect(upTo: 9).text] == ["bc", "abcd"])
    }
}
