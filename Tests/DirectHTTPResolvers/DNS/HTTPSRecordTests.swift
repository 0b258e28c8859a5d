import DirectHTTPResolvers
import Testing

/// A user's resolver that gives every name loopback and the same records.
struct RecordResolver: HTTPSRecordResolver {
    let name = "records"
    /// Nil makes their lookup fail.
    let records: [HTTPSRecord]?

    init(_ records: [HTTPSRecord]?) { self.records = records }

    func resolve(_: String) -> ResolverAnswer { ResolverAnswer(addresses: [.loopback], lifetime: .seconds(60)) }
    func httpsRecords(for _: String, port _: UInt16) throws -> HTTPSAnswer {
        guard let records else { throw GaveUp() }
        return HTTPSAnswer(records: records)
    }
}

@Suite(.takesTurns) struct HTTPSRecordTests {
    @Test(.needs("unbound"), arguments: [true, false]) func unboundsRecordsLeadToTheServer(overHTTPS: Bool) async throws
    {
        let server = try TestServer.answering()
        let unbound = try await Daemon.unbound(
            overHTTPS: overHTTPS,
            records: [
                "a.example.test. 40 HTTPS 0 pool.example.test.",
                "pool.example.test. 50 HTTPS 1 four.example.test. mandatory=key99 port=\(freePort()) key99=x",
                "pool.example.test. 50 HTTPS 3 four.example.test. alpn=h2 port=\(freePort())",
                "pool.example.test. 50 HTTPS 2 hinted.example.test. alpn=h2 port=\(server.port) ipv4hint=127.0.0.1",
                "_8443._https.four.example.test. 20 HTTPS 1 four.example.test. alpn=h3 ech=AAEC",
            ])
        let resolver: any HTTPSRecordResolver =
            overHTTPS
            ? try DoHResolver(
                url: "https://dns.example.test:\(unbound.port)/dns-query", addresses: [.loopback], options: .testing)
            : try DNSResolver(servers: ["127.0.0.1:\(unbound.port)"], options: .testing)
        let answer = try await resolver.httpsRecords(for: "a.example.test", port: 443)
        #expect(answer.lifetime == .seconds(40))
        #expect(
            answer.records.contains(
                HTTPSRecord(
                    priority: 2, target: "hinted.example.test", port: server.port, protocols: ["h2"],
                    addressHints: [.loopback])))
        #expect(
            try await resolver.httpsRecords(for: "four.example.test", port: 8443).records.map(\.echConfigs) == [
                [0, 1, 2]
            ])
        #expect(try await resolver.httpsRecords(for: "four.example.test", port: 443).records.isEmpty)
        guard !overHTTPS else { return withExtendedLifetime(unbound) {} }
        let shown = try await CommandRunner().run([
            "resolve", "--dns-servers", "127.0.0.1:\(unbound.port)", "a.example.test",
        ])
        #expect(shown.text.contains("port=\(server.port)"), "\(shown.text)\(shown.errors)")
        withExtendedLifetime(unbound) {}
    }

    @Test func theBestRecordThatWorksIsUsedUnderTheOriginsName() async throws {
        let (server, worse) = (try TestServer.answering(), try TestServer.answering())
        let records = [
            HTTPSRecord(priority: 3, port: worse.port), HTTPSRecord(priority: 1, port: freePort()),
            HTTPSRecord(priority: 2, target: "edge.example.test", port: server.port),
        ]
        let origin = freePort()
        let response = try await DirectClient.resolving(with: RecordResolver(records), clock: .manual()).send(
            DirectRequest(url: "https://a.example.test:\(origin)/"))
        #expect(response.metrics.connection?.remote.port == server.port)
        #expect(server.requests.map(\.serverName) == ["a.example.test"])
        #expect(worse.requests.isEmpty)
    }

    @Test(arguments: ["mandatory=ech ech=AAX+CgABAA==", "mandatory=ohttp ohttp"], [ECHPolicy.off, .automatic])
    func aRecordWithAMandatoryKeyThatIsNotInUseIsSkipped(keys: String, ech: ECHPolicy) async throws {
        let (skipped, next) = (try TestServer.answering(), try TestServer.answering())
        let doh = try JSONDoH(
            "1 . port=\(skipped.port) ipv4hint=127.0.0.1 \(keys)", "2 . port=\(next.port) ipv4hint=127.0.0.1")
        // Without an address of its own, the name's records are awaited in every build.
        doh.addresses.update { $0 = .records([]) }
        let client = DirectClient.resolving(with: try doh.resolver) { $0.trust.defaultPolicy.ech = ech }
        let response = try await client.send(DirectRequest(url: "https://a.example.test:\(freePort())/"))
        #expect(response.metrics.connection?.remote.port == next.port)
        #expect(skipped.connectionCount == 0)
    }

    @Test func aMalformedRecordOnTheWireIsAFailure() async throws {
        let record = WireDNS.record(of: "a.example.test", type: 65, ttl: 60, data: [0, 1, 0, 0, 3, 0, 1, 80])
        let dns = try ScriptedDNSServer { [WireDNS.reply(to: $0, [record])] }
        let resolver = try DNSResolver(servers: [dns.address], options: .testing)
        let error = try await failure { try await resolver.httpsRecords(for: "a.example.test", port: 443) }
        #expect(error.reason.contains("malformed"))
        withExtendedLifetime(dns) {}
    }

    @Test func aServerThatIgnoresTheTypeHoldsNoRequestUp() async throws {
        let dns = try ScriptedDNSServer {
            $0.firstRange(of: [0, 0, 65, 0, 1]) == nil ? [WireDNS.usualReply(to: $0)] : []
        }
        let server = try TestServer.answering()
        let client = DirectClient.resolving(with: try DNSResolver(servers: [dns.address], options: .testing))
        #expect(
            try await client.send(server.byName().with { $0.options.totalTimeout = .seconds(testTimeout / 2) }).status
                == 200)
        try await dns.queries.wait { $0.contains { $0.bytes.firstRange(of: [0, 0, 65, 0, 1]) != nil } }
    }

    @Test(
        arguments: [
            [0, 3, 0, 2, 0, 80, 0, 1, 0, 2, 1, 97], [0, 3, 0, 1, 80], [0, 0, 0, 2, 0, 3], [0, 2, 0, 0],
            [0, 1, 0, 1, 0], [0, 4, 0, 3, 1, 2, 3],
        ] as [[UInt8]])
    func malformedParametersVoidARecord(parameters: [UInt8]) {
        #expect(HTTPSRecord(data: [0, 1, 0] + parameters) == nil)
    }

    @Test func theFormsOfJSONAreRead() {
        let expected = HTTPSRecord(port: 80, protocols: ["h2"])
        #expect(HTTPSRecord(presentation: #"1 . alpn="h2" port=80"#) == expected)
        #expect(HTTPSRecord(presentation: "\\# 16 00 01 00 00 01 00 03 02 68 32 00 03 00 02 00 50") == expected)
    }
}
