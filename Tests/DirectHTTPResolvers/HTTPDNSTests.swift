import DirectHTTPResolvers
import Foundation
import Testing

@Suite(.takesTurns) struct HTTPDNSTests {
    enum Vendor: CaseIterable {
        case v1Plain, v1, v2Plain, v2, v2CBC, v2GCM, tencent, tencentAES, tencentDES

        var isTencent: Bool { [.tencent, .tencentAES, .tencentDES].contains(self) }
        var isEncrypted: Bool { [.v2CBC, .v2GCM, .tencentAES, .tencentDES].contains(self) }
        var isSigned: Bool { self != .v1Plain && self != .v2Plain }

        func standIn(skew: TimeInterval = 0) throws -> TestServer {
            if isTencent { return try .service(isSecure: !isEncrypted, TencentStandIn.answer) }
            return try .service(isSecure: !isEncrypted, AlibabaStandIn(requiresSignature: isSigned, skew: skew).answer)
        }

        func resolver(at endpoints: String..., options: ResolverOptions = .testing) throws -> any AddressResolver {
            let modes: [Vendor: TencentResolver.Mode] = [
                .tencent: .https(token: TencentStandIn.token),
                .tencentAES: .aes(account: "42", key: TencentStandIn.aesKey),
                .tencentDES: .des(account: "42", key: TencentStandIn.desKey),
            ]
            if let mode = modes[self] { return try TencentResolver(mode, endpoints: endpoints, options: options) }
            let apis: [Vendor: AlibabaResolver.API] = [
                .v1Plain: .v1, .v1: .v1, .v2CBC: .v2CBC(key: AlibabaStandIn.key),
                .v2GCM: .v2GCM(key: AlibabaStandIn.key),
            ]
            return try AlibabaResolver(
                account: "100000", secret: isSigned ? AlibabaStandIn.secret : nil, api: apis[self] ?? .v2,
                servers: .endpoints(endpoints), options: options)
        }
    }

    let expected = ResolverAnswer(addresses: [.loopback, .loopback6], lifetime: .seconds(57))

    @Test(arguments: Vendor.allCases) func namesAreResolvedAloneAndInBatches(vendor: Vendor) async throws {
        let service = try vendor.standIn()
        let resolver = try vendor.resolver(at: service.origin)
        #expect(try await resolver.resolve("my-api.example.test.") == expected)
        #expect(try await resolver.resolve("none.example.test").addresses.isEmpty)
        #expect(try await resolver.resolve("a.test,b.test&x=").addresses.isEmpty)
        #expect(service.requests.count == 2)

        let hosts = (1...11).map { "host-\($0).example.test" }
        let answers = try await resolver.resolve(batch: hosts + ["none.example.test"])
        #expect(hosts.allSatisfy { answers[$0] == expected })
        #expect(answers["none.example.test"]?.addresses == [])
        #expect(service.requests.count == 2 + (vendor.isTencent ? 2 : 3))
        #expect(service.requests.allSatisfy { $0.target.contains("example") != vendor.isEncrypted })
    }

    static let badReplies: [Answer] = [
        Answer(503), Answer(body: "<html><body>Please log in</body></html>"), .redirect(to: "/login"),
        Answer(body: "{}"),
        Answer(status: 200, body: noise(300)), Answer(status: 200, body: noise(100_000)),
    ]

    @Test(arguments: [Vendor.v1, .v2GCM, .tencent, .tencentDES])
    func aBadReplyIsAFailureAndTheNextServerIsKept(vendor: Vendor) async throws {
        let good = try vendor.standIn()
        for reply in Self.badReplies {
            let bad = try TestServer.service { _ in reply }
            #expect(try await vendor.resolver(at: bad.origin).lookupFailure().code == .resolverFailed)
            let resolver = try vendor.resolver(at: "http://127.0.0.1:\(freePort())", bad.origin, good.origin)
            for _ in 0..<2 { #expect(try await resolver.resolve("a.example.test") == expected) }
            #expect(bad.requests.count == 2)
        }
    }

    @Test func aSilentServerIsOvertaken() async throws {
        let (silent, good) = (try TestServer(tls: nil) { $0.waitForClose() }, try Vendor.v2.standIn())
        var options = ResolverOptions.testing
        options.retryDelay = .milliseconds(20)
        #expect(
            try await Vendor.v2.resolver(at: silent.origin, good.origin, options: options).resolve("a.test") == expected
        )
        try await silent.waitUntilDisconnected()
    }

    @Test(.needsLoopbackAddresses) func underSteadyLoadNoTroubleOfTheServiceLosesARequest() async throws {
        let server = try TestServer.answering(port: freePort())
        let impostor = try TestServer.impostor(at: .loopback(2), port: server.port)
        let standIns = [["127.0.0.1"], [], ["junk"], ["127.0.0.3"], ["127.0.0.2"]].map {
            AlibabaStandIn(ipv4: $0, ipv6: [])
        }
        let scripts: [@Sendable (ReceivedRequest) throws -> Answer] =
            standIns.map { $0.answer } + Self.badReplies.map { reply in { @Sendable _ in reply } } + [
                { _ in throw GaveUp() }
            ]
        let (stage, clock) = (Watched(0), ClientClock.manual())
        let service = try TestServer.service { try scripts[stage.value]($0) }
        let client = DirectClient.resolving(
            with: try Vendor.v2.resolver(at: service.origin), ScriptedResolver("spare", [.loopback]), clock: clock)
        for next in scripts.indices {
            stage.update { $0 = next }
            clock.advance(by: 1000)
            let winners = try await withThrowingTaskGroup(of: String?.self) { group in
                for _ in 0..<8 { group.addTask { try await client.send(server.byName()).metrics.resolver } }
                return try await group.reduce(into: Set<String?>()) { $0.insert($1) }
            }
            #expect(winners == [next == 0 ? "alibaba" : "spare"], "stage \(next)")
        }
        #expect(server.requests.count == 8 * scripts.count)
        #expect(impostor.connectionCount > 0)
        #expect(impostor.requests.isEmpty)
    }

    @Test func theServiceIsTrustedAndFoundOnlyAsItsOptionsSay() async throws {
        let service = try Vendor.tencent.standIn()
        var options = ResolverOptions.testing
        let named = service.url("", host: "dns.example.test")
        #expect(try await Vendor.tencent.resolver(at: named).lookupFailure().reason.contains("own name has no address"))
        try options.routes.add(host: "dns.example.test", addresses: [.loopback])
        #expect(try await Vendor.tencent.resolver(at: named, options: options).resolve("dns.example.test") == expected)
        options.trust.anchors = TestCertificate(authority: "Other Root").anchors
        #expect(
            try await Vendor.tencent.resolver(at: named, options: options).lookupFailure().reason.contains(
                "not trusted"))
        #expect(service.requests.map(\.serverName) == ["dns.example.test"])
    }

    @Test(arguments: Vendor.allCases) func secretsShowNowhere(vendor: Vendor) async throws {
        let server = try TestServer.answering()
        let echoes = [
            try TestServer(tls: nil) { try $0.write($0.readRequest().target + "\r\n\r\n") },
            try TestServer.service { Answer(400, body: "{\"code\":\"\($0.target)\"}") },
            try TestServer.service { Answer(body: $0.target) },
        ]
        let resolver = try vendor.resolver(at: echoes[0].origin, echoes[1].origin, echoes[2].origin)
        let client = DirectClient.resolving(with: resolver)
        let error = try await client.failure(of: server.byName())
        var shown = "\(error) \(resolver) \(String(reflecting: resolver))"
        dump((error, resolver, client.configuration.resolving), to: &shown)
        #expect(echoes.allSatisfy { $0.requests.count == 1 })
        #expect(shown.contains("status 400"))
        let signatures = echoes.compactMap { $0.requests.first?.queryValues["s"] }
        for secret in [
            AlibabaStandIn.secret, AlibabaStandIn.key, "t0k3n", TencentStandIn.aesKey, TencentStandIn.desKey,
        ] + signatures {
            #expect(!shown.contains(secret))
        }
        #expect(!shown.contains("bytes: "))
    }

    // MARK: Alibaba

    func alibaba(
        _ servers: AlibabaResolver.Servers, account: String = "100000", secret: String? = AlibabaStandIn.secret,
        api: AlibabaResolver.API = .v2
    )
        throws -> AlibabaResolver
    {
        try AlibabaResolver(account: account, secret: secret, api: api, servers: servers, options: .testing)
    }

    @Test func refusalsAreSurfacedByNameAndNotRepeatedElsewhere() async throws {
        let (service, spare) = (try Vendor.v2.standIn(), try Vendor.v2.standIn())
        let servers = AlibabaResolver.Servers.endpoints([service.origin, spare.origin])
        let resolvers = [
            "InvalidSignature": try alibaba(servers, secret: "00ff"),
            "InvalidAccount": try alibaba(servers, account: "7"),
            "UnsignedInterfaceDisabled": try alibaba(servers, secret: nil, api: .v1),
        ]
        for (code, resolver) in resolvers {
            let error = try await resolver.lookupFailure()
            #expect(error.description.contains(code))
            #expect((error.underlyingError as? AlibabaResolver.ServiceError)?.code == code)
        }
        #expect(service.requests.count == 3)
        #expect(spare.connectionCount == 0)
    }

    @Test(arguments: [Vendor.v1, .v2], [7200.0, -200_000]) func aWrongClockIsCorrectedOnce(vendor: Vendor, skew: Double)
        async throws
    {
        let service = try vendor.standIn(skew: skew)
        let resolver = try vendor.resolver(at: service.origin)
        for _ in 0..<2 { #expect(try await resolver.resolve("a.test") == expected) }
        #expect(service.requests.count == 3)
    }

    @Test(.needsLoopbackAddresses) func overCleartextAPlainAnswerToAnEncryptedRequestIsRefused() async throws {
        let forged = #"{"code":"success","data":{"answers":[{"dn":"a.example.test","v4":{"ips":["127.0.0.2"]}}]}}"#
        let service = try TestServer.service(isSecure: false) { _ in Answer(body: forged) }
        #expect(try await Vendor.v2GCM.resolver(at: service.origin).lookupFailure().reason.contains("not encrypted"))
        #expect(try await Vendor.v2.resolver(at: service.origin).resolve("a.example.test").addresses == [.loopback(2)])
    }

    @Test(.needsLoopbackAddresses) func scheduledServersComeFirstAndTheGivenOnesRemain() async throws {
        let near = try TestServer.service(AlibabaStandIn(ipv4: ["127.0.0.9"], ipv6: []).answer)
        let schedule = "{\"service_ip\":[\"127.0.0.1\"],\"service_ip_port\":[\(near.port)]}"
        let first = try TestServer.service(AlibabaStandIn(schedule: schedule).answer)
        let resolver = try alibaba(.endpoints([first.origin], scheduledFor: .singapore))
        _ = try await resolver.resolve("a.test")
        await resolver.schedulingEnded()
        #expect(try await resolver.resolve("a.test").addresses == [.loopback(9)])
        near.listener.stop()
        #expect(try await resolver.resolve("a.test") == expected)
        resolver.networkChanged()
        _ = try await resolver.resolve("a.test")
        await resolver.schedulingEnded()
        #expect(first.requests.compactMap { $0.queryValues["region"] } == ["sg", "sg"])
    }

    @Test func aFirstServerMayOnlyScheduleAndMaySwitchTheClientOff() async throws {
        let near = try Vendor.v2.standIn()
        let schedule = Watched("{\"service_ip\":[\"127.0.0.1\"],\"service_ip_port\":[\(near.port)]}")
        let first = try TestServer.service { $0.pathAlone == "/100000/ss" ? Answer(body: schedule.value) : Answer(404) }
        let servers = AlibabaResolver.Servers.endpoints([first.origin], scheduledFor: .china)
        #expect(try await alibaba(servers).resolve("a.test") == expected)
        schedule.update { $0 = "{\"service_status\":\"disable\"}" }
        #expect(try await alibaba(servers).lookupFailure().reason.contains("switched this account off"))
    }

    @Test func schedulingIsRenewedAndBacksOff() {
        var schedule = AlibabaSchedule()
        func at(_ seconds: Int) -> Instant { Instant.zero + .seconds(seconds) }
        func begins(onlyAt time: Int) -> Bool {
            [time - 1, time, time].map { schedule.begin(now: at($0)) } == [false, true, false]
        }
        _ = schedule.begin(now: at(0))
        schedule.succeeded(with: [], isDisabled: false, now: at(0))
        #expect(begins(onlyAt: 28_800))
        schedule.succeeded(with: [], isDisabled: false, now: at(28_800))
        schedule.everyServerFailed()
        for time in [28_830, 28_860, 28_920, 29_040] {
            #expect(begins(onlyAt: time))
            schedule.failed(now: at(time))
            schedule.everyServerFailed()
        }
    }

    /// Nothing is resolved here, so no built-in address is contacted.
    @Test func theBuiltInServersUseHTTPSAndGivenOnesReplaceThem() throws {
        let builtIn = try AlibabaResolver.Servers.region(.germany).expanded()
        #expect(builtIn.map(\.url.description) == Array(repeating: "https://resolvers.httpdns.aliyuncs.com/", count: 4))
        #expect(Set(builtIn.flatMap(\.addresses)).count == 4)
        #expect(
            try AlibabaResolver.Servers.endpoints(["http://127.0.0.1:81"]).expanded().map(\.description) == [
                "127.0.0.1:81"
            ])
        #expect(
            try TencentResolver(.https(token: "t")).servers.map(\.url.absoluteString) == [
                "https://119.29.29.99/", "https://119.28.28.99/",
            ])
        #expect(try TencentResolver(.https(token: "t"), endpoints: ["http://127.0.0.1:81"]).servers.count == 1)
    }

    @Test func badSettingsAreRefusedWithoutBeingQuoted() {
        let local = ["http://127.0.0.1:81"]
        let makers: [() throws -> any AddressResolver] = [
            { try alibaba(.endpoints(local), secret: "hush") },
            { try alibaba(.endpoints(local), api: .v2CBC(key: "hush")) },
            { try alibaba(.endpoints(local), account: "../hush") }, { try alibaba(.endpoints([])) },
            { try alibaba(.endpoints(["http://127.0.0.1/d?token=hush"])) },
            { try TencentResolver(.des(account: "1", key: "hush"), endpoints: local) },
            { try TencentResolver(.aes(account: "1", key: "hush-hush-hush-hush"), endpoints: local) },
            { try TencentResolver(.https(token: ""), endpoints: local) },
            { try DoHResolver(url: "http://127.0.0.1/hush") },
            { try DNSResolver(servers: []) }, { try DNSResolver(servers: ["127.0.0.1:65536"]) },
        ]
        for make in makers {
            let error = #expect(throws: DirectError.self) { try make() }
            #expect(error?.code == .invalidConfiguration)
            #expect(error?.description.contains("hush") == false)
        }
    }
}
