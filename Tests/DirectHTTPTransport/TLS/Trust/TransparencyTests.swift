import DirectHTTP
import Testing

@Suite(.takesTurns) struct TransparencyTests {
    let one = TestLog("one")
    let two = TestLog("two") { $0.isTiled = true }

    func policy(_ logs: [TestLog], minimumLogs: Int = 2, minimumOperators: Int = 2) throws -> TrustPolicy {
        let list = try TransparencyLogs(bytes: TestLog.listJSON(logs).bytes)
        return .changing {
            $0.transparency = [.init(logs: list, minimumLogs: minimumLogs, minimumOperators: minimumOperators)]
        }
    }

    func server(_ logs: [TestLog], _ delivery: TestLog.Delivery = .embedded) throws -> TestServer {
        try TestServer.answering(tls: TestLog.server(vouchedBy: logs, delivery))
    }

    @Test(arguments: TestLog.Delivery.allCases, bothTLSVersions)
    func twoOperatorsSufficeHoweverTheirSCTsCome(delivery: TestLog.Delivery, version: Int32) async throws {
        var tls = TestLog.server(vouchedBy: [one, two], delivery)
        tls.maxVersion = version
        #expect(try await TestServer.answering(.http2, tls: tls).refusal(under: policy([one, two])) == nil)
        // The server is judged earlier in the handshake when it asks for a certificate.
        let client = try DirectClient.testing { $0.options.identity = try TestCertificate.user("Ann").asIdentity }
        let demanding = try TestServer.answering(tls: tls.demandingIdentity)
        #expect(try await demanding.refusal(by: client, under: policy([one, two])) == nil)
    }

    @Test(.needs("openssl"), arguments: TestLog.Delivery.allCases)
    func opensslFindsTheSameSCTsValid(delivery: TestLog.Delivery) async throws {
        let logs = [one, two, TestLog("forged") { $0.forger = .foreignRoot }]
        let (scratch, server) = (try Scratch(), try server(logs, delivery))
        let result = try await Program("openssl").run([
            "s_client", "-connect", "127.0.0.1:\(server.port)", "-ct",
            "-ctlogfile", scratch.write("logs.cnf", TestLog.opensslList(logs)),
            "-CAfile", scratch.write("root.pem", TestCertificate.root.pem),
        ])
        #expect(result.text.ranges(of: "SCT validation status: valid").count == 2, "\(result.text)")
        #expect(result.text.ranges(of: "SCT validation status: invalid").count == 1)
        let error = try await server.refusal(under: policy(logs, minimumLogs: 3))
        #expect(error?.reason.contains("3 found, 2 valid") == true)
        withExtendedLifetime(scratch) {}
    }

    static let flawed: [(TestLog, String)] = [
        (TestLog("x") { $0.forger = .foreignRoot }, "has a signature that is not from \"x\""),
        (TestLog("x") { $0.signsAt = 3600 }, "is dated in the future"),
        (TestLog("x") { $0.state = "pending" }, "which is pending"),
        (TestLog("x") { $0.state = "rejected" }, "which is rejected"),
        (TestLog("x") { $0.state = "retired" }, "which is retired"),
        (TestLog("x", owner: "Operator of one"), "repeats the operator"),
        (
            TestLog("x") {
                $0.extraJSON =
                    #""previous_operators": [{"name": "Operator of one", "end_time": "\#(TestLog.time(86_400))"}],"#
            }, "repeats the operator"
        ),
        (
            TestLog("x") {
                $0.extraJSON = """
                    "temporal_interval": {"start_inclusive": "2020-01-01T00:00:00Z", "end_exclusive": "2021-01-01T00:00:00Z"},
                    """
            }, "does not take certificates of this expiry date"
        ),
    ]

    @Test(arguments: flawed.indices, TestLog.Delivery.allCases)
    func theErrorSaysWhyAnSCTDidNotCount(index: Int, delivery: TestLog.Delivery) async throws {
        let (log, words) = Self.flawed[index]
        let error = try #require(try await server([one, log], delivery).refusal(under: policy([one, log])))
        #expect(error.code == .transparencyNotMet)
        #expect(error.reason.contains("2 found"))
        #expect(error.reason.contains(words))
    }

    @Test func absentUnlistedAndRepeatedSCTsDoNotCount() async throws {
        let policy = try policy([one, two], minimumOperators: 1)
        #expect(try await TestServer.answering().refusal(under: policy)?.reason.contains("0 found") == true)
        #expect(try await server([one, one]).refusal(under: policy)?.reason.contains("repeats the log") == true)
        #expect(
            try await server([one, TestLog("x")]).refusal(under: policy)?.reason.contains("not in the list") == true)
    }

    @Test func sctsOfAnotherCertificateDoNotCount() async throws {
        var tls = TestLog.server(vouchedBy: [one, two], .tlsExtension)
        tls.certificate = .site(issuer: .issuingAuthority)
        let error = try await TestServer.answering(tls: tls).refusal(under: policy([one, two]))
        #expect(error?.reason.contains("2 found, 0 valid") == true)
    }

    @Test func sctsFromSeveralSourcesAddUp() async throws {
        let staple = TestLog.server(vouchedBy: [two], .stapled)
        let tls = TestLog.server(vouchedBy: [one], .tlsExtension).configured(staple.configure)
        #expect(try await TestServer.answering(tls: tls).refusal(under: policy([one, two])) == nil)
    }

    @Test func aRetiredLogCountsOnlyForOlderEmbeddedSCTsBesideACurrentOne() async throws {
        let retired = ["x", "y"].map { TestLog($0) { ($0.state, $0.stateSince) = ("retired", -60) } }
        let policy = try policy([one] + retired)
        #expect(try await server([one, retired[0]]).refusal(under: policy) == nil)
        #expect(try await server([one, retired[0]], .tlsExtension).refusal(under: policy)?.code == .transparencyNotMet)
        #expect(try await server(retired).refusal(under: policy)?.reason.contains("retired logs") == true)
    }

    @Test func theNumbersCanBeChanged() async throws {
        let logs = ["qualified", "readonly"].map { state in TestLog(state, owner: "Same") { $0.state = state } }
        #expect(try await server(logs).refusal(under: policy(logs, minimumOperators: 1)) == nil)
        #expect(try await server([one]).refusal(under: policy([one], minimumLogs: 1)) == nil)
        #expect(
            try await TestServer.answering().refusal(under: policy([one], minimumLogs: 0))?.code == .transparencyNotMet)
    }

    @Test(arguments: TestLog.Delivery.allCases) func inspectCountsTheSCTsAndSeesTheStaple(delivery: TestLog.Delivery)
        async throws
    {
        let server = try server([one, two], delivery)
        let result = try await CommandRunner().run([
            "inspect", "--no-system-dns", "--ip", "127.0.0.1", "--format", "json", server.url(),
        ])
        #expect(result.status == 0, "\(result.text)")
        #expect(result.text.contains("\"scts\":2,\"staple\":\(delivery == .stapled)"), "\(result.text)")
    }

    @Test(arguments: [(-900.0, true), (-300, false)])
    func aRetirementIsJudgedByTheEarliestSCT(earliest: Double, isMet: Bool) async throws {
        let logs = [
            TestLog("current") { $0.signsAt = earliest },
            TestLog("retired") { ($0.state, $0.stateSince, $0.signsAt) = ("retired", -600, -200) },
        ]
        #expect(try await server(logs).refusal(under: policy(logs))?.code == (isMet ? nil : .transparencyNotMet))
    }
}
