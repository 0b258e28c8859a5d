import DirectHTTPResolvers
import Foundation
import Testing

/// A later resolver may be the hijacked one. `localhost` is the one name that the system resolves without a network.
@Suite(.takesTurns) struct FallbackTests {
    let clock = ClientClock.manual()

    enum Mishap: CaseIterable { case closedPort, wrongPin, deadProxy }

    @Test(.needsLoopbackAddresses, arguments: Mishap.allCases) func aFailureCountsOnlyForTheRouteThatMetIt(
        mishap: Mishap
    ) async throws {
        let server = try TestServer.answering(port: freePort())
        let fallback = try TestServer.answering(address: .loopback(2), port: server.port)
        let client = DirectClient.resolving(
            with: ScriptedResolver("trusted", [.loopback]), ScriptedResolver("fallback", [.loopback(2)]), clock: clock)
        var unlucky = try server.byName()
        switch mishap {
        case .closedPort: unlucky.url = try DirectURL("https://a.example.test:\(freePort())/")
        case .wrongPin: unlucky.options.trust = TrustPolicy(pins: [try TestCertificate.foreignRoot.keyPins])
        case .deadProxy: unlucky.options.proxies = .all(try Proxy("127.0.0.1:\(freePort())"))
        }
        #expect(try await client.failure(of: unlucky).code == (mishap == .wrongPin ? .pinMismatch : .connectFailed))
        let metrics = try await client.send(server.byName()).metrics
        #expect(metrics.resolver == "trusted")
        #expect(metrics.resolverFailures.isEmpty)
        #expect(fallback.requests.isEmpty)
    }

    @Test func failuresOfSingleNamesRestNoDNSServer() async throws {
        let dns = try ScriptedDNSServer { query in
            [
                query.contains("broken".bytes)
                    ? WireDNS.reply(to: query, [], flags: 0x8182) : WireDNS.usualReply(to: query)
            ]
        }
        try await expectNoRest(of: DNSResolver(servers: [dns.address], options: .testing))
        withExtendedLifetime(dns) {}
    }

    @Test func failuresOfSingleNamesRestNoHTTPDNSService() async throws {
        let service = try TestServer.service { request in
            request.target.contains("broken")
                ? Answer(400, body: #"{"code":"InvalidHost"}"#)
                : try AlibabaStandIn(requiresSignature: false).answer(request)
        }
        try await expectNoRest(of: alibaba(at: service))
        withExtendedLifetime(service) {}
    }

    private func expectNoRest(of resolver: any AddressResolver) async throws {
        let server = try TestServer.answering(tls: nil)
        let client = DirectClient.resolving(with: resolver, ScriptedResolver("fallback", [.loopback]), clock: clock)
        for host in ["broken1.test", "broken2.test", "broken3.test"] {
            #expect(try await client.send(server.byName(host: host)).metrics.resolver == "fallback")
        }
        #expect(try await client.send(server.byName()).metrics.resolver == resolver.name)
    }

    @Test func aReferralIsNoAnswer() async throws {
        let referring = try ScriptedDNSServer { [WireDNS.reply(to: $0, [], flags: 0x8100)] }
        let recursive = try ScriptedDNSServer { [WireDNS.usualReply(to: $0)] }
        let resolver = try DNSResolver(servers: [referring.address, recursive.address], options: .testing)
        #expect(try await resolver.resolve("a.example.test").addresses == [.loopback])
        withExtendedLifetime((referring, recursive)) {}
    }

    @Test(arguments: [("AuthDNSTimeout", true), ("DomainNotExist", false)])
    func anEmptyAnswersCodeIsReportedAndOnlyADenialEndsTheStaleAnswer(code: String, keepsAnswer: Bool) async throws {
        let isEmpty = Latch()
        let service = try TestServer.service { _ in
            let family = isEmpty.value ? #"{"ips":[],"no_ip_code":"\#(code)"}"# : #"{"ips":["127.0.0.1"],"ttl":60}"#
            return Answer(body: #"{"code":"success","data":{"answers":[{"dn":"a.example.test","v4":\#(family)}]}}"#)
        }
        let server = try TestServer.answering()
        let client = DirectClient.resolving(with: try alibaba(at: service), clock: clock)
        _ = try await client.send(server.byName())
        isEmpty.open()
        clock.advance(by: 600)
        if keepsAnswer {
            let failures = try await client.send(server.byName()).metrics.resolverFailures
            #expect(failures.map { $0.error.reason.contains(code) } == [true])
        } else {
            #expect(try await client.failure(of: server.byName()).reason.contains(code))
        }
    }

    @Test(arguments: [true, false]) func theSystemIsNoFallbackWithoutVerification(isCleartext: Bool) async throws {
        let server = try TestServer.answering(tls: isCleartext ? nil : ServerTLS())
        let client = DirectClient.resolving(with: ScriptedResolver("httpdns", nil)) {
            $0.resolving.usesSystemResolver = true
            $0.trust.defaultPolicy.dangerouslySkipsVerification = true
        }
        let error = try await client.failure(of: server.byName(host: "localhost"))
        #expect(error.code == .nameNotResolved)
        #expect(error.advice?.contains("allowsUnsafeFallback") == true)
        #expect(server.connectionCount == 0)
    }

    @Test func theSystemIsNoFallbackForDoH() async throws {
        let server = try TestServer.answering()
        let doh = try DoHResolver(url: "https://127.0.0.1:\(freePort())/dns-query", options: .testing)
        let client = DirectClient.resolving(with: doh) { $0.resolving.usesSystemResolver = true }
        #expect(try await client.failure(of: server.byName(host: "localhost")).code == .nameNotResolved)
        #expect(server.connectionCount == 0)
    }

    @Test func namesThatNoStepServesStillGoToTheSystem() async throws {
        let server = try TestServer.answering(tls: nil)
        let hosts = try HostsResolver(["a.example.test": [.loopback]])
        let client = try DirectClient.resolving(with: ScriptedResolver("httpdns", nil), hosts) {
            $0.resolving.usesSystemResolver = true
            try $0.resolving.chain[0].serve(only: ["*.example.test"])
        }
        #expect(try await client.send(server.byName(host: "localhost")).metrics.resolver == "system")
    }

    @Test func aLongStaleAnswerNeedsVerification() async throws {
        let secure = try TestServer.answering()
        let cleartext = try TestServer.answering(tls: nil)
        let resolver = ScriptedResolver("first", [.loopback])
        let client = DirectClient.resolving(with: resolver, clock: clock)
        _ = try await client.send(cleartext.byName())
        resolver.answer(nil)
        clock.advance(by: 3600)
        #expect(try await client.failure(of: cleartext.byName()).code == .nameNotResolved)
        #expect(try await client.send(secure.byName()).text == "ok")
    }

    @Test(arguments: ["0.0.0.0", "::", "::ffff:0.0.0.0"]) func anUnspecifiedAddressIsNoAddress(text: String)
        async throws
    {
        let server = try TestServer.answering(tls: nil)
        let client = DirectClient.resolving(with: ScriptedResolver("filtering", [try IPAddress(text)]))
        #expect(try await client.failure(of: server.byName()).code == .nameNotResolved)
        #expect(server.connectionCount == 0)
    }

    @Test func aTokenDoesNotTravelInClearOffLoopback() throws {
        let error = #expect(throws: DirectError.self) {
            try TencentResolver(.https(token: "token"), endpoints: ["http://dns.example.test"])
        }
        #expect(error?.code == .invalidConfiguration)
        _ = try TencentResolver(.https(token: "token"), endpoints: ["http://127.0.0.1:8080"])
    }

    private func alibaba(at service: TestServer) throws -> AlibabaResolver {
        try AlibabaResolver(account: "100000", servers: .endpoints([service.origin]), options: .testing)
    }

    @Test func theUserCanAllowAnyFallback() async throws {
        let server = try TestServer.answering(tls: nil)
        let doh = "https://127.0.0.1:\(freePort())/dns-query"
        let arguments = ["--doh-url", doh, server.url(host: "localhost")]
        let refused = try await Program.dhttp.run(arguments)
        #expect(refused.status == 6)
        #expect(refused.errors.contains("--unsafe-dns-fallback"))
        #expect(try await Program.dhttp.run(["load", "-n", "1"] + arguments).status == 6)
        #expect(try await Program.dhttp.run(arguments + ["--unsafe-dns-fallback"]).text == "ok")
    }
}
