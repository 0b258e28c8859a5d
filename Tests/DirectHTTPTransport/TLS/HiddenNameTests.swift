import DirectHTTPResolvers
import Testing

@testable import dhttp

/// The ways to a server other than a plain request.
@Suite(.takesTurns, .needsECH) struct HiddenNameTests {
    struct Redirecting: Interceptor {
        let location: String

        func intercept(_ request: DirectRequest, next: Next) async throws -> InterceptedResponse {
            guard request.url.host == "first.example.test" else { return try await next(request) }
            return InterceptedResponse(
                head: ResponseHead(status: 302, headerFields: ["Location": location], url: request.url), body: [])
        }
    }

    struct Noting: AddressResolver {
        let name: String
        let asked = Watched<[String]>([])

        func resolve(_ host: String) throws -> ResolverAnswer {
            asked.update { $0.append(host) }
            throw GaveUp()
        }
    }

    let name = ECHTests.name

    func redirect(to url: String, configs: [UInt8]?, under ech: ECHPolicy) async throws -> DirectResponse {
        let client = DirectClient.resolving(with: RecordResolver([HTTPSRecord(echConfigs: configs)])) {
            $0.attemptInterceptors = [Redirecting(location: url)]
            $0.trust.defaultPolicy.ech = .off
        }
        var request = try DirectRequest(url: "https://first.example.test/")
        request.options.trust = .changing { $0.ech = ech }
        return try await client.send(request)
    }

    @Test func aRequestsRequirementHoldsAfterARedirectToAnotherHost() async throws {
        let (relay, foreign) = (try RecordingRelay(to: freePort()), try await ECHKey())
        for ech in [ECHPolicy.required, try .required(configs: foreign.base64)] {
            let error = try await failure {
                try await redirect(to: "https://\(name):\(relay.port)/", configs: nil, under: ech)
            }
            #expect(error.code == .echFailed)
        }
        #expect(relay.connections == 0)
    }

    @Test(arguments: [ECHPolicy.preferred, .required]) func theNextHostIsHiddenWithItsOwnConfig(ech: ECHPolicy)
        async throws
    {
        let key = try await ECHKey()
        let server = try await ECHTests().goServer(key)
        let relay = try RecordingRelay(to: server.port)
        let response = try await redirect(to: "https://\(name):\(relay.port)/", configs: key.list, under: ech)
        #expect(response.metrics.connection?.tls?.ech == .accepted)
        #expect(!relay.hasSeen(name))
        withExtendedLifetime(server) {}
    }

    @Test(.needs("tinyproxy", "stunnel4")) func aTLSProxyThatIsGivenTheNameCarriesAHiddenHello() async throws {
        let key = try await ECHKey()
        let server = try await ECHTests().goServer(key)
        let relay = try RecordingRelay(to: server.port)
        let (proxy, stunnel) = try await TLSProxyTests.startProxy()
        let client = try DirectClient.testing {
            $0.options.proxies = .all(try Proxy("https://user:pw@proxy.test:\(stunnel.port)"))
            try $0.routes.add(host: "proxy.test", addresses: [.loopback])
            $0.options.serverName = ServerName(name)
            $0.options.verifiedName = name
            $0.trust.defaultPolicy.ech = try .required(configs: key.base64)
        }
        let response = try await client.send(DirectRequest(url: "https://localhost:\(relay.port)/"))
        #expect(response.metrics.connection?.tls?.ech == .accepted)
        #expect(!relay.hasSeen(name))
        withExtendedLifetime((server, proxy, stunnel)) {}
    }

    @Test func preresolvingAsksNoFallbackForAHiddenName() async throws {
        let (first, dns) = (Noting(name: "first"), try ScriptedDNSServer { [WireDNS.usualReply(to: $0)] })
        let fallback = try DNSResolver(servers: [dns.address], options: .testing)
        let ech = try await ECHPolicy.required(configs: ECHKey().base64)
        let client = try DirectClient.resolving(with: first, fallback) {
            try $0.trust.setPolicy(.changing { $0.ech = ech }, for: "hidden.test")
        }
        try await client.preresolve(["hidden.test", "open.test"])
        #expect(first.asked.value.sorted() == ["hidden.test", "open.test"])
        #expect(dns.queries.value.contains { $0.bytes.contains("open".bytes) })
        #expect(!dns.queries.value.contains { $0.bytes.contains("hidden".bytes) })
    }

    @Test func inspectStopsIfAnAwaitedRecordFails() async throws {
        var configuration = DirectClient.resolving(with: RecordResolver(nil)).configuration
        configuration.resolving.usesSystemResolver = false
        configuration.trust.defaultPolicy.ech = .preferred
        let survey = try await AddressSurvey(
            of: DirectURL("https://\(name)/"), configuration: configuration, asksEach: true)
        let error = #expect(throws: DirectError.self) { try survey.choice() }
        #expect(error?.code == .echFailed)
    }

    @Test func loadKeepsTheConfigWhenItsListHasTheHostInCleartextToo() async throws {
        let key = try await ECHKey()
        var configuration = DirectClient.resolving(with: RecordResolver([HTTPSRecord(echConfigs: key.list)]))
            .configuration
        configuration.resolving.usesSystemResolver = false
        var addresses = LoadAddresses(configuration: configuration)
        for scheme in ["https", "http"] { _ = try await addresses.indices(for: DirectURL("\(scheme)://\(name)/")) }
        #expect(addresses.policies[name]?.ech?.config != nil)
    }
}
