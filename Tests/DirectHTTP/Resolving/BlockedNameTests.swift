import DirectHTTPResolvers
import Testing

/// Filtering resolvers block a name by answering `0.0.0.0`, and often pass its HTTPS records on.
@Suite(.takesTurns) struct BlockedNameTests {
    struct Filter: HTTPSRecordResolver {
        let name = "filter"
        let blocked: String
        let record: HTTPSRecord

        func resolve(_ host: String) throws -> ResolverAnswer {
            ResolverAnswer(addresses: [host == blocked ? try IPAddress("0.0.0.0") : .loopback])
        }

        func httpsRecords(for _: String, port _: UInt16) -> HTTPSAnswer { HTTPSAnswer(records: [record]) }
    }

    let server = try! TestServer.answering()

    @Test(arguments: [HTTPSRecord(addressHints: [.loopback]), HTTPSRecord(target: "edge.example.test")])
    func noRecordLeadsPastABlock(record: HTTPSRecord) async throws {
        let client = DirectClient.resolving(with: Filter(blocked: "a.example.test", record: record))
        for _ in 0..<2 {
            let error = try await client.failure(of: server.byName())
            #expect(error.code == .nameNotResolved)
            #expect(error.reason.contains("blocked"))
        }
        #expect(server.connectionCount == 0)
    }

    @Test func theHintsOfABlockedTargetAreNotUsed() async throws {
        let hinted = try TestServer.answering()
        let record = HTTPSRecord(target: "edge.example.test", port: hinted.port, addressHints: [.loopback])
        _ = try await DirectClient.resolving(with: Filter(blocked: "edge.example.test", record: record))
            .send(server.byName())
        #expect(hinted.connectionCount == 0)
    }

    @Test func aBlockInAHostsFileEndsTheSearch() async throws {
        let next = ScriptedResolver("next", [.loopback])
        let client = DirectClient.resolving(with: try HostsResolver(["a.example.test": [IPAddress("0.0.0.0")]]), next)
        #expect(try await client.failure(of: server.byName()).code == .nameNotResolved)
        try await client.preresolve(["a.example.test"])
        #expect(next.count == 0)
    }

    /// `localhost` is the one name that the system resolves without a network.
    @Test func aBlockOverPlainDNSYieldsOnlyToAResolverThatWasAdded() async throws {
        let nowhere = try IPAddress("0.0.0.0")
        let dns = try ScriptedDNSServer { [WireDNS.reply(to: $0, [WireDNS.address(nowhere, of: "localhost")])] }
        let resolver = try DNSResolver(servers: [dns.address], options: .testing)
        let request = try server.byName(host: "localhost")
        let proxy = try TestServer.answering(tls: nil) { _ in Answer(403) }
        let client = DirectClient.resolving(with: resolver) { $0.resolving.usesSystemResolver = true }
        #expect(try await client.failure(of: request).code == .nameNotResolved)
        let proxied = try request.with { $0.options.proxies = .all(try Proxy("127.0.0.1:\(proxy.port)")) }
        #expect(try await client.failure(of: proxied).code == .nameNotResolved)
        #expect(server.connectionCount + proxy.connectionCount == 0)

        let chained = DirectClient.resolving(with: resolver, ScriptedResolver("next", [.loopback]))
        #expect(try await chained.send(request).metrics.resolver == "next")
        withExtendedLifetime(dns) {}
    }
}
