import DirectHTTP
import Testing

@Suite(.takesTurns) struct TrustHandlerTests {
    func policy(_ decide: @escaping @Sendable (TrustHandler.Challenge) async -> TrustHandler.Decision) -> TrustPolicy {
        .changing { $0.handler = TrustHandler(decide) }
    }

    @Test(arguments: Wire.allCases) func eachDecisionHasItsEffect(wire: Wire) async throws {
        let (good, bad) = (try TestServer.answering(wire), try TestServer.presenting(.site(issuer: nil), over: wire))
        let rows: [(TrustHandler.Decision, DirectError.Code?, DirectError.Code?)] = [
            (.useDefault, nil, .certificateSelfSigned), (.dangerouslyAccept, nil, nil),
            (.reject, .trustRejected, .trustRejected),
        ]
        for (decision, ofGood, ofBad) in rows {
            #expect(try await good.refusal(under: policy { _ in decision })?.code == ofGood)
            #expect(try await bad.refusal(under: policy { _ in decision })?.code == ofBad)
        }
    }

    @Test func itSeesTheNameAddressChainAndVerdict() async throws {
        let (seen, server) = (Watched<[TrustHandler.Challenge]>([]), try TestServer.presenting(.chainedServer))
        let policy = policy { challenge in
            seen.update { $0.append(challenge) }
            return .useDefault
        }
        for host in ["a.example.test", "b.example.test"] { _ = try await server.refusal(host: host, under: policy) }
        #expect(seen.value.map(\.name) == ["a.example.test", "b.example.test"])
        #expect(seen.value.map(\.failure?.code) == [nil, .certificateNameMismatch])
        #expect(seen.value.allSatisfy { $0.endpoint == server.listener.endpoint && $0.certificates.count == 3 })
    }

    @Test func theLoopServesOtherRequestsWhileItThinks() async throws {
        let (client, server, other) = (DirectClient.testing(), try TestServer.answering(), try TestServer.answering())
        // The client keeps the policies that it has used.
        let policy = policy { [weak client] _ in
            let response = try? await client?.send(other.request())
            return response != nil && server.log.value.bytesReceived == 0 ? .useDefault : .reject
        }
        #expect(try await server.refusal(by: client, under: policy) == nil)
    }

    @Test func cancellingTheRequestCancelsIt() async throws {
        let (isAsked, isCancelled, server) = (Latch(), Latch(), try TestServer.answering())
        let policy = policy { _ in
            await withTaskCancellationHandler {
                isAsked.open()
                try? await isCancelled.wait()
            } onCancel: {
                isCancelled.open()
            }
            return .dangerouslyAccept
        }
        let (client, request) = (DirectClient.testing(), try server.request().with { $0.options.trust = policy })
        let task = Task { try await client.failure(of: request) }
        try await isAsked.wait()
        task.cancel()
        #expect(try await task.value.code == .cancelled)
        await client.shutdown()
        try await isCancelled.wait()
        try await server.waitUntilDisconnected()
        #expect(server.log.value.bytesReceived == 0)
    }

    @Test func oneHandlerCannotWaiveWhatACombinedPolicyDemands() async throws {
        let (server, accepting) = (try TestServer.presenting(.site(issuer: nil)), policy { _ in .dangerouslyAccept })
        #expect(
            try await server.refusal(under: accepting.combined(with: TrustPolicy()))?.code == .certificateSelfSigned)
        #expect(try await server.refusal(under: accepting.combined(with: accepting)) == nil)
    }

    @Test func itIsAskedAboutAResumedSessionToo() async throws {
        let answers = Watched<[TrustHandler.Decision]>([.reject, .useDefault])
        let (client, server) = (DirectClient.testing(), try TestServer.answering())
        let policy = policy { _ in answers.update { $0.removeLast() } }
        #expect(try await server.refusal(by: client, under: policy) == nil)
        #expect(try await server.refusal(by: client, under: policy)?.code == .trustRejected)
        #expect(server.resumptions == [false, true])
    }
}
