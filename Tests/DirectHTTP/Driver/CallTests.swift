import DirectHTTP
import Testing

/// What holds across the drivers of one call.
@Suite(.timeLimited) struct CallTests {
    struct Changing: Interceptor {
        var sendsFirst = false
        let change: @Sendable (inout DirectRequest) -> Void

        func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
            if sendsFirst { _ = try await next(request) }
            return try await next(request.with(change))
        }
    }

    @Test func aLaterFailureDoesNotHideThatTheServerHadTheRequest() async throws {
        let (server, closed) = (try TestServer.answering(), Endpoint(address: .loopback, port: freePort()))
        let client = DirectClient.onManualClock {
            $0.interceptors = [Changing(sendsFirst: true) { $0.options.endpoints = [closed] }]
        }
        let error = try await client.failure(of: server.request(method: .post))
        #expect(error.code == .connectFailed)
        #expect(error.serverMayHaveSeenRequest)
    }

    @Test func anInterceptorsObserverAndLabelJoinTheClients() async throws {
        let (server, all, own) = (try TestServer.answering(), EventLog(), EventLog())
        let client = DirectClient.onManualClock {
            $0.options.observer = all.add
            $0.interceptors = [Changing { ($0.options.observer, $0.options.label) = (own.add, "route") }]
        }
        _ = try await client.send(server.request())
        #expect(own[.responseReceived].map(\.label) == ["route"])
        #expect(own[.responseReceived].map(\.callID) == all[.callStarted].map(\.callID))
    }

    @Test func aResendAfterAMisdirectedRequestIsReported() async throws {
        let (count, log) = (Watched(0), EventLog())
        let server = try TestServer.answering { _ in Answer(count.update { exchange(&$0, with: 1) } == 0 ? 421 : 200) }
        #expect(
            try await DirectClient.onManualClock { $0.options.observer = log.add }.send(server.request()).status == 200)
        #expect(log[.attemptFailed].map { ($0.error as? DirectError)?.response?.status } == [421])
        #expect(log[.attemptFailed].map(\.retryDelay) == [.zero])
    }
}
