import DirectHTTP
import Testing

@Suite(.takesTurns, .needsHTTP3) struct QUICTrustTests {
    func refusal(by server: Daemon, _ change: (inout DirectClient.Configuration) throws -> Void = { _ in }) async throws
        -> DirectError.Code?
    {
        let client = try DirectClient.testing(change)
        defer { withExtendedLifetime(server) {} }
        do { _ = try await client.send(server.request("/files/root.pem", using: .http3Only)).validated() } catch let
            error as DirectError
        { return error.code }
        return nil
    }

    static let flawed: [(TestCertificate, DirectError.Code)] = [
        (.site(issuer: .foreignRoot), .certificateUnknownRoot),
        (TestCertificate(names: ["other.test"]), .certificateNameMismatch),
        (TestCertificate(names: ["a.example.test"], validity: -7200 ..< -3600), .certificateExpired),
    ]

    @Test(arguments: QUICServer.allCases, flawed.indices) func aFlawedCertificateGetsNoRequest(
        kind: QUICServer, row: Int
    ) async throws {
        let server = try await kind.start(certificate: Self.flawed[row].0)
        #expect(try await refusal(by: server) == Self.flawed[row].1)
        if kind == .nginx { #expect(try server.scratch.read("requests").isEmpty) }
    }

    @Test(arguments: QUICServer.allCases) func pinsAndTheHandlerHold(kind: QUICServer) async throws {
        let server = try await kind.start(certificate: .chainedServer)
        #expect(
            try await refusal(by: server) { $0.trust.defaultPolicy.pins = [try TestCertificate.chainedServer.keyPins] }
                == nil)
        #expect(
            try await refusal(by: server) { $0.trust.defaultPolicy.pins = [try TestCertificate.foreignRoot.keyPins] }
                == .pinMismatch)
        #expect(
            try await refusal(by: server) { $0.trust.defaultPolicy.handler = TrustHandler { _ in .useDefault } } == nil)
        #expect(
            try await refusal(by: server) { $0.trust.defaultPolicy.handler = TrustHandler { _ in .reject } }
                == .trustRejected)
    }

    @Test func staplesHold() async throws {
        func verdict(_ staple: TestStaple?) async throws -> DirectError.Code? {
            try await refusal(by: QUICServer.nginx.start(certificate: .chainedServer, staple: staple?.der ?? [])) {
                $0.trust.defaultPolicy.stapling = .required
            }
        }
        #expect(try await verdict(TestStaple(subject: .chainedServer)) == nil)
        #expect(try await verdict(TestStaple(subject: .chainedServer, status: 1)) == .certificateRevoked)
        #expect(try await verdict(nil) == .stapleInvalid)
    }

    @Test(arguments: [1, 2]) func timestampsHold(count: Int) async throws {
        let logs = [TestLog("one"), TestLog("two")]
        let server = try await QUICServer.nginx.start(
            certificate: TestLog.server(vouchedBy: Array(logs.prefix(count)), .embedded).certificate)
        let list = try TransparencyLogs(bytes: TestLog.listJSON(logs).bytes)
        let code = try await refusal(by: server) {
            $0.trust.defaultPolicy.transparency = [.init(logs: list, minimumLogs: 2, minimumOperators: 2)]
        }
        #expect(code == (count == 2 ? nil : .transparencyNotMet))
    }

    @Test func aClientCertificateIsShownOnlyToATrustedServer() async throws {
        let extra = "ssl_verify_client on; ssl_client_certificate root.pem;"
        let identity = try TestCertificate.user("Ann").asIdentity
        let server = try await QUICServer.nginx.start(extra: extra)
        let client = DirectClient.testing { $0.options.identity = identity }
        #expect(try await client.send(server.request("/name", using: .http3Only)).text == "HTTP/3.0 CN=Ann")
        let impostor = try await QUICServer.nginx.start(certificate: .site(issuer: .foreignRoot), extra: extra)
        #expect(try await refusal(by: impostor) { $0.options.identity = identity } == .certificateUnknownRoot)
    }
}
