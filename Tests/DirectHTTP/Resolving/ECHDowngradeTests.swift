import DirectHTTPResolvers
import DirectHTTPURLSession
import Foundation
import Testing

/// A DoH server in the JSON form that gives every name loopback, and whose answers a test changes.
struct JSONDoH {
    enum Reply {
        case records([String])
        case status(Int)
    }

    let addresses = Watched(Reply.records(["127.0.0.1"]))
    let https: Watched<Reply>
    let service: TestServer

    init(_ records: String...) throws {
        https = Watched(.records(records))
        service = try TestServer.service { [addresses, https] request in
            let query = URLComponents(string: request.target)?.queryItems?.compactMap(\.value) ?? []
            switch query[1] == "65" ? https.value : addresses.value {
            case .status(let code):
                return Answer(body: #"{"Status":\#(code)}"#)
            case .records(let texts):
                let rows = texts.map { ["name": query[0], "type": Int(query[1])!, "TTL": 600, "data": $0] }
                let body = try JSONSerialization.data(withJSONObject: ["Status": 0, "Answer": rows])
                return Answer(body: String(decoding: body, as: UTF8.self))
            }
        }
    }

    var resolver: DoHResolver {
        get throws { try DoHResolver(url: service.origin + "/resolve", format: .json, options: .testing) }
    }

    func fail(with code: Int = 2) { for reply in [addresses, https] { reply.update { $0 = .status(code) } } }
}

/// No failure, unreadable value or saved state may turn "ECH was meant to be used" into "there is no config".
@Suite(.takesTurns, .needsECH) struct ECHDowngradeTests {
    final class AdapterProtocol: DirectURLProtocol {
        static let client = Watched(DirectClient.testing())

        override class var directClient: DirectClient { client.value }
    }

    /// Has records, and no answer about addresses.
    struct RecordsOnly: HTTPSRecordResolver {
        let name = "records only"
        let configs: [UInt8]

        func resolve(_: String) throws -> ResolverAnswer { throw GaveUp() }
        func httpsRecords(for _: String, port _: UInt16) -> HTTPSAnswer {
            HTTPSAnswer(records: [HTTPSRecord(echConfigs: configs)])
        }
    }

    let name = ECHTests.name
    let scratch: Scratch
    let key: ECHKey
    let server: Daemon
    let relay: RecordingRelay
    let request: DirectRequest

    init() async throws {
        scratch = try Scratch()
        key = try await ECHKey()
        server = try await ECHTests().goServer(key)
        relay = try RecordingRelay(to: server.port)
        request = try DirectRequest(url: "https://\(name):\(relay.port)/")
    }

    func expectHidden(by client: DirectClient, sourceLocation: SourceLocation = #_sourceLocation) async throws {
        let outcome = try await client.send(request).metrics.connection?.tls?.ech
        #expect(outcome == .accepted, sourceLocation: sourceLocation)
        #expect(!relay.hasSeen(name), sourceLocation: sourceLocation)
    }

    func expectRefusal(by client: DirectClient, sourceLocation: SourceLocation = #_sourceLocation) async throws {
        let error = try await client.failure(of: request, sourceLocation: sourceLocation)
        #expect(error.code == .echFailed, sourceLocation: sourceLocation)
        #expect(relay.connections == 0, sourceLocation: sourceLocation)
    }

    func savingClient(_ doh: JSONDoH) throws -> DirectClient {
        DirectClient.resolving(with: try doh.resolver) { $0.resolving.cache.file = scratch["cache"] }
    }

    // MARK: Saved state

    @Test func theSavedFileKeepsTheConfig() async throws {
        let doh = try JSONDoH("1 . ech=\(key.base64)")
        for _ in 0..<3 {
            let client = try savingClient(doh)
            try await expectHidden(by: client)
            await client.shutdown()
            doh.fail()
        }
    }

    @Test func theCommandKeepsTheConfigWhileDoHIsBlocked() async throws {
        let isBlocked = Latch()
        let record = WireDNS.record(
            of: "_\(relay.port)._https.\(name)", type: 65, ttl: 60, data: [0, 1, 0, 0, 5] + ECHKey.counted(key.list))
        let service = try TestServer.service { request in
            let text = request.target.drop { $0 != "=" }.dropFirst().replacing("-", with: "+").replacing("_", with: "/")
            guard !isBlocked.value,
                let query = Data(base64Encoded: text + String(repeating: "=", count: -text.count & 3)).map(Array.init)
            else { return Answer(status: 503) }
            let asksForRecords = query.suffix(3) == [65, 0, 1]
            return Answer(
                body: asksForRecords ? WireDNS.reply(to: query, [record]) : WireDNS.usualReply(to: query))
        }
        let arguments = ["--doh-url", service.origin + "/q", "--dns-cache", scratch["cache"], "\(request.url)"]
        for _ in 0..<2 {
            let result = try await CommandRunner().run(arguments)
            #expect(result.text.hasPrefix("\(name) true"), "\(result.errors)")
            isBlocked.open()
        }
        #expect(!relay.hasSeen(name))
    }

    @Test func aSavedAnswerWithoutECHStillServesWhileDoHIsBlocked() async throws {
        let doh = try JSONDoH()
        for _ in 0..<2 {
            let client = try savingClient(doh)
            #expect(try await client.send(request).metrics.connection?.tls?.ech == .notOffered)
            await client.shutdown()
            doh.fail()
        }
    }

    @Test func aNewAnswerReplacesTheSavedConfig() async throws {
        let doh = try JSONDoH("1 . ech=\(key.base64)")
        let earlier = try savingClient(doh)
        try await expectHidden(by: earlier)
        await earlier.shutdown()
        doh.https.update { $0 = .records([]) }
        #expect(try await savingClient(doh).send(request).metrics.connection?.tls?.ech == .notOffered)
    }

    @Test func versionThreeIsRead() async throws {
        let text = try String(contentsOfFile: fixturePath("dns-cache-v3.json"), encoding: .utf8)
        try scratch.write("cache", text.replacing(#""port":443"#, with: #""port":\#(relay.port)"#))
        let resolver = try DoHResolver(url: "https://127.0.0.1:1/dns-query", options: .testing)
        let client = DirectClient.resolving(with: resolver) { $0.resolving.cache.file = scratch["cache"] }
        #expect(try await client.send(request).metrics.connection?.tls?.ech == .acceptedAfterRetry)
        #expect(!relay.hasSeen(name))
    }

    @Test func anAnswerOfVersionTwoStaysInUseOnceTheFileIsRewritten() async throws {
        try FileManager.default.copyItem(atPath: fixturePath("dns-cache-v2.json"), toPath: scratch["cache"])
        let resolver = try DoHResolver(url: "https://127.0.0.1:1/dns-query", options: .testing)
        for other in ["b.example.test", "c.example.test"] {
            let client = DirectClient.resolving(with: resolver, try HostsResolver([other: [.loopback]])) {
                $0.resolving.cache.file = scratch["cache"]
            }
            #expect(try await client.send(request).status == 200)
            try await client.preresolve([other])
            await client.shutdown()
            #expect(try scratch.read("cache").text.contains(other))
        }
    }

    @Test func aChangeOfNetworkKeepsTheConfig() async throws {
        let doh = try JSONDoH("1 . ech=\(key.base64)")
        let dns = try ScriptedDNSServer { [WireDNS.usualReply(to: $0)] }
        let client = DirectClient.resolving(
            with: try doh.resolver, try DNSResolver(servers: [dns.address], options: .testing),
            ScriptedResolver("spare", [.loopback]))
        try await expectHidden(by: client)
        doh.fail()
        client.networkChanged()
        try await client.preresolve([name])
        #expect(dns.queries.value.isEmpty)
        try await expectHidden(by: client)
        #expect(dns.queries.value.isEmpty)
    }

    // MARK: Failed lookups

    /// The record may never have been asked for, or may have been evicted.
    @Test(arguments: [2, 5]) func aCachedAddressIsNotUsedWithoutItsRecord(status: Int) async throws {
        let doh = try JSONDoH("1 . ech=\(key.base64)")
        let client = DirectClient.resolving(with: try doh.resolver)
        _ = try await client.askEachResolver(for: name)
        doh.fail(with: status)
        try await expectRefusal(by: client)
    }

    @Test func anOutageDoesNotExcuseLaterFailures() async throws {
        let (doh, clock) = (try JSONDoH(), ClientClock.manual())
        let client = DirectClient.resolving(with: try doh.resolver, clock: clock)
        doh.fail()
        _ = try await client.failure(of: request.with { $0.options.trust = .changing { $0.ech = .preferred } })
        doh.addresses.update { $0 = .records(["127.0.0.1"]) }
        clock.advance(by: 10)
        try await expectRefusal(by: client)
    }

    @Test func aResolverThatRefusesOnlyThisTypeHasNoRecords() async throws {
        let doh = try JSONDoH()
        doh.https.update { $0 = .status(5) }
        #expect(try await DirectClient.resolving(with: try doh.resolver).send(request).status == 200)
    }

    @Test func theRecordsOfYourOwnResolverAreAwaited() async throws {
        try await expectRefusal(by: .resolving(with: RecordResolver(nil)))
    }

    @Test func preresolvingAsksForTheRecordToo() async throws {
        let doh = try JSONDoH()
        try await DirectClient.resolving(with: try doh.resolver).preresolve([name])
        #expect(doh.service.requests.count { $0.target.hasSuffix("type=65") } == 1)
    }

    @Test func aConfigWithoutAddressesKeepsTheNameFromPlainDNS() async throws {
        let dns = try ScriptedDNSServer { [WireDNS.usualReply(to: $0)] }
        try await expectHidden(
            by: .resolving(
                with: RecordsOnly(configs: key.list), try DNSResolver(servers: [dns.address], options: .testing),
                ScriptedResolver("spare", [.loopback])))
        #expect(dns.queries.value.isEmpty)
    }

    @Test func aProxyThatWantsNamesGetsNoneThatHasGainedAConfig() async throws {
        let (doh, clock) = (try JSONDoH(), ClientClock.manual())
        let proxy = try TestServer.answering(tls: nil) { _ in Answer(403) }
        let client = try DirectClient.resolving(with: try doh.resolver, clock: clock) {
            $0.options.proxies = .all(try Proxy("127.0.0.1:\(proxy.port)"))
        }
        _ = try await client.failure(of: request)
        #expect(proxy.requests.count { $0.target.contains(name) } == 1)
        doh.https.update { $0 = .records(["1 . ech=\(key.base64)"]) }
        clock.advance(by: 700)
        _ = try await client.failure(of: request)
        #expect(proxy.requests.count { $0.target.contains(name) } == 1)
    }

    // MARK: Unreadable records

    @Test(arguments: [
        "1 . alpn=h2 ech=@ ohttp", "1 . ech=@ dohpath=/q{?dns} tls-supported-groups=29,23", #"1 . key99="a b" ech="@""#,
        "1\t. ALPN=h2 ECH=@", "1 . echconfig=@", #"1 . key1=\002h2 key5=%"#,
    ])
    func everySpellingOfARecordInJSONGivesItsConfig(record: String) async throws {
        let escaped = key.list.map { "\\" + "00\($0)".suffix(3) }.joined()
        let doh = try JSONDoH(record.replacing("%", with: escaped).replacing("@", with: key.base64))
        try await expectHidden(by: .resolving(with: try doh.resolver))
    }

    /// The last two are an endless alias, and an alias to a name that cannot be asked for.
    @Test(arguments: [
        "1 . port=x", "1 . ech=!", "\\# 9 00 01 00 00 03 00 04 00 50", "\\# 80 00 01 00", "0 loop.example.test.",
        "0 a!b.example.test.",
    ])
    func aRecordThatCannotBeReadIsNotTakenForNone(record: String) async throws {
        let doh = try JSONDoH(record)
        try await expectRefusal(by: .resolving(with: try doh.resolver))
    }

    @Test func theAdapterDoesNotTakeAnUnreadableRecordForNone() async throws {
        let doh = try JSONDoH("1 . port=x ech=\(key.base64)")
        let client = DirectClient.resolving(with: try doh.resolver)
        AdapterProtocol.client.update { $0 = client }
        let configuration = URLSessionConfiguration.ephemeral
        configuration.protocolClasses = [AdapterProtocol.self]
        let url = try #require(URL(string: "\(request.url)"))
        await #expect(throws: URLError.self) { try await URLSession(configuration: configuration).data(from: url) }
        #expect(doh.service.requests.contains { $0.target.hasSuffix("type=65") })
        #expect(relay.connections == 0)
    }

    @Test func aMalformedConfigHoldsForTheNextResolver() async throws {
        try await expectRefusal(
            by: .resolving(with: RecordsOnly(configs: [0, 0]), ScriptedResolver("spare", [.loopback])))
    }

    @Test func aMalformedConfigDoesNotHideAnotherRecords() async throws {
        let records = [HTTPSRecord(echConfigs: [0, 0]), HTTPSRecord(priority: 2, echConfigs: key.list)]
        try await expectHidden(by: .resolving(with: RecordResolver(records)))
    }

    @Test func aRecordThatRequiresECHIsUsedWithIt() async throws {
        let doh = try JSONDoH("1 . mandatory=ech port=\(relay.port) ech=\(key.base64)")
        let response = try await DirectClient.resolving(with: try doh.resolver).send(
            DirectRequest(url: "https://\(name):\(freePort())/"))
        #expect(response.metrics.connection?.tls?.ech == .accepted)
    }
}
