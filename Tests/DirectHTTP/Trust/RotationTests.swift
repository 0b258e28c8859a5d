import DirectHTTP
import Testing

@Suite(.takesTurns) struct RotationTests {
    let other = TestCertificate(authority: "Other Root")

    @Test(arguments: Wire.allCases) func oldConnectionsDrainAndNewOnesAreJudgedAnew(wire: Wire) async throws {
        let finish = Latch()
        let server = try TestServer(wire) { peer in
            try peer.serve { request in
                if request.target == "/slow" { try finish.block() }
                return Answer(body: "ok")
            }
        }
        let client = DirectClient.testing()
        async let slow = client.send(server.request("/slow"))
        try await server.waitForRequests(1)
        client.updateTrust { $0.defaultPolicy.anchors = other.anchors }
        #expect(try await client.failure(of: server.request()).code == .certificateUnknownRoot)
        #expect(await client.snapshot().pools.flatMap(\.connections).map(\.isDraining) == [true])
        finish.open()
        #expect(try await slow.text == "ok")
        try await server.waitUntilDisconnected()

        client.updateTrust { $0.defaultPolicy.anchors = TestCertificate.root.anchors }
        #expect(try await client.send(server.request()).metrics.connection?.tls?.isResumed == false)
    }

    @Test func aNewRevocationListHoldsForTheNextRequest() async throws {
        let server = try TestServer.presenting(.site(issuer: .issuingAuthority))
        let client = DirectClient.testing()
        func publish(revoking revoked: [TestCertificate]) throws {
            let lists = TestCertificate.root.crl(revoking: revoked) + TestCertificate.issuingAuthority.crl()
            try client.updateTrust { $0.defaultPolicy.revocationLists = [try RevocationList(bytes: lists)] }
        }
        try publish(revoking: [])
        #expect(try await client.send(server.request()).status == .ok)
        try publish(revoking: [.issuingAuthority])
        #expect(try await client.failure(of: server.request()).code == .certificateRevoked)
    }

    @Test func pinsAreReplacedAndAFailedChangeChangesNothing() async throws {
        let (server, client) = (try TestServer.answering(), DirectClient.testing())
        func pin(_ certificate: TestCertificate, for pattern: String = "a.example.test") throws {
            try client.updateTrust { trust in
                try trust.setPolicy(
                    TrustPolicy(pins: [PinSet([Pin(certificate: certificate.der)])]), for: "a.example.test")
                try trust.allow([], for: pattern)
            }
        }
        try pin(other)
        #expect(try await client.failure(of: server.request()).code == .pinMismatch)
        try pin(.server)
        _ = try await client.send(server.request())
        expectError(.invalidConfiguration) { try pin(other, for: "") }
        #expect(try await client.send(server.request()).metrics.isConnectionReused)
    }

    @Test(arguments: [true, false]) func aRequestThatWasWaitingGetsTheNewTrust(isQueued: Bool) async throws {
        let (finish, due) = (Latch(), Promise<Void>())
        let server = try TestServer.answering { request in
            if request.target == "/slow" { try finish.block() }
            return Answer(request.target == "/" ? 503 : 200)
        }
        let client = DirectClient.testing {
            $0.connections.maxPerOrigin = 1
            ($0.options.retries, $0.clock) = (RetryPolicy(), .sleeping { _ in try await due.value })
        }
        let first = Task { try await client.send(server.request(isQueued ? "/slow" : "/")) }
        try await server.waitForRequests(1)
        let waiting = isQueued ? Task { try await client.send(server.request()) } : first
        while isQueued, await client.snapshot().pools[0].waitingRequests == 0 { await Task.yield() }
        client.updateTrust { $0.defaultPolicy.anchors = other.anchors }
        _ = await client.snapshot()
        due.fulfil(with: .success(()))
        #expect(try await failure { try await waiting.value }.code == .certificateUnknownRoot)
        finish.open()
        #expect(server.requests.count == 1)
    }

    @Test func updatesFromManyTasksAreAllKept() async throws {
        let client = DirectClient.testing()
        let pins = try PinSet([Pin(certificate: other.der)])
        try await inParallel(50) { _ in client.updateTrust { $0.defaultPolicy.pins.append(pins) } }
        client.updateTrust { #expect($0.defaultPolicy.pins.count == 50) }
    }
}
