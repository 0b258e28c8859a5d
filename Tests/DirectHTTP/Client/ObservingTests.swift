import DirectHTTP
import Testing

@Suite(.takesTurns) struct ObservingTests {
    let log = EventLog()

    @Test func eachFailedAttemptIsToldWithItsAddressErrorAndDelay() async throws {
        let count = Watched(0)
        let server = try TestServer { peer in
            let request = try peer.readRequest()
            count.update { $0 += 1 }
            if count.value != 2 {
                try peer.send(Answer(503, ["Retry-After": "2", "Connection": "close"]), to: request)
            }
        }
        let client = DirectClient.testing {
            ($0.options.observer, $0.clock) = (log.add, .sleeping { _ in })
            $0.options.retries = RetryPolicy(maxRetries: 2, firstDelay: .zero)
        }
        let request = try server.request("/items", method: .put, body: .text("a")).with { $0.options.label = "items" }
        _ = try await client.send(request)
        let failures = log[.attemptFailed]
        #expect(
            failures.map { ($0.error as? DirectError)?.code } == [.unexpectedStatus, .emptyReply, .unexpectedStatus])
        #expect(failures.map(\.retryDelay) == [.seconds(2), .zero, nil])
        #expect(failures.allSatisfy { $0.endpoint == server.listener.endpoint })
        #expect(log.events.value.allSatisfy { $0.label == "items" })
        #expect(log.events.value.allSatisfy { $0.request.url.path == "/items" })
    }

    @Test(arguments: Wire.allCases) func connectionsAreToldFromOpeningToClosing(wire: Wire) async throws {
        let (server, refusing) = (try TestServer.answering(wire), try TestSocket(boundTo: .loopback))
        let events = Watched<[ConnectionEvent]>([])
        let client = DirectClient.testing {
            $0.connections.observer = { event in events.update { $0.append(event) } }
            $0.options.endpoints = [refusing.local, server.listener.endpoint]
        }
        for _ in 0..<2 { _ = try await client.send(server.byName()) }
        await client.shutdown()
        #expect(events.value.map(\.kind) == [.failed, .opened, .closed])
        #expect(events.value.map(\.endpoint) == [refusing.local, server.listener.endpoint, server.listener.endpoint])
        #expect(events.value.allSatisfy { $0.origin == server.url("") })
    }

    @Test func aSnapshotCountsRequestsInFlightAndWaiting() async throws {
        let server = try TestServer { peer in
            try peer.sendHead(to: peer.readRequest())
            peer.waitForClose()
        }
        let client = DirectClient.testing { ($0.connections.maxPerOrigin, $0.loopCount) = (2, 2) }
        #expect(await client.snapshot().pools.isEmpty)
        let held = [try await client.open(server.request()), try await client.open(server.request())]
        let third = Task { try await client.open(server.request()).status }
        while await client.snapshot().pools[0].waitingRequests == 0 { await Task.yield() }
        let pools = await client.snapshot().pools
        #expect(pools.map(\.origin) == [server.url("")])
        #expect(pools[0].connections.map(\.activeRequests) == [1, 1])
        for response in held { response.close() }
        #expect(try await third.value == .ok)
    }

    @Test func aSnapshotShowsAnEjectedAddress() async throws {
        let (sick, well) = (try TestServer.answering { _ in Answer(500) }, try TestServer.answering())
        let client = DirectClient.testing {
            ($0.connections.addressOrder, $0.connections.raceDelay) = (.roundRobin, .seconds(testTimeout))
            $0.options.endpoints = [sick, well].map(\.listener.endpoint)
        }
        for _ in 0..<20 { _ = try await client.send(sick.byName()) }
        let ejected = await client.snapshot().addresses.filter { !$0.isHealthy }
        #expect(ejected.map(\.endpoint) == [sick.listener.endpoint])
        #expect(ejected.map(\.requestFailures) == [5])
        #expect(well.requests.count == 15)
    }
}
