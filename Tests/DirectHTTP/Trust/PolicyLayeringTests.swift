import CDirectOpenSSL
import DirectHTTP
import Testing

@Suite(.takesTurns) struct PolicyLayeringTests {
    enum Demand: CaseIterable {
        case tls13, staple, revocationList, handler, pin

        var code: DirectError.Code {
            switch self {
            case .tls13: .handshakeFailed
            case .staple: .stapleInvalid
            case .revocationList: .certificateRevoked
            case .handler: .trustRejected
            case .pin: .pinMismatch
            }
        }

        /// The server does not meet it.
        func add(to policy: inout TrustPolicy) throws {
            switch self {
            case .tls13: policy.minimumTLSVersion = .tls13
            case .staple: policy.stapling = .required
            case .revocationList:
                policy.revocationLists = [try RevocationList(bytes: TestCertificate.root.crl(revoking: [.server]))]
            case .handler: policy.handler = TrustHandler { _ in .reject }
            case .pin: policy.pins = [try TestCertificate.foreignRoot.keyPins]
            }
        }
    }

    enum Layer: CaseIterable { case clientOptions, pattern, name, request }

    let server = try! TestServer.answering(tls: ServerTLS(maxVersion: TLS1_2_VERSION))
    let pinning = TrustPolicy(pins: [try! TestCertificate.server.keyPins])

    @Test(arguments: Demand.allCases, Layer.allCases)
    func aNarrowerPolicyKeepsTheDefaultPolicysDemands(demand: Demand, layer: Layer) async throws {
        let client = try DirectClient.testing {
            try demand.add(to: &$0.trust.defaultPolicy)
            if layer == .clientOptions { $0.options.trust = pinning }
            if layer == .pattern { try $0.trust.setPolicy(pinning, for: "*.example.test") }
            if layer == .name { try $0.trust.setPolicy(pinning, for: "a.example.test") }
        }
        #expect(try await server.refusal(by: client, under: layer == .request ? pinning : nil)?.code == demand.code)
    }

    @Test func aNamesPolicyKeepsThoseOfThePatternsAboveIt() async throws {
        let client = try DirectClient.testing {
            try $0.trust.setPolicy(.changing(Demand.tls13.add), for: "*.test")
            try $0.trust.setPolicy(TrustPolicy(), for: "*.example.test")
            try $0.trust.setPolicy(pinning, for: "a.example.test")
        }
        #expect(try await server.refusal(by: client)?.code == .handshakeFailed)
    }

    @Test func aWiderHandlerCannotWaiveANarrowerPin() async throws {
        let client = DirectClient.testing { $0.trust.defaultPolicy.handler = TrustHandler { _ in .dangerouslyAccept } }
        #expect(try await server.refusal(by: client, under: .changing(Demand.pin.add))?.code == .pinMismatch)
    }

    @Test func theMostSpecificIdentityWins() async throws {
        let server = try TestServer.answering(tls: ServerTLS().demandingIdentity)
        let users = ["client", "name", "request"].map { TestCertificate.user($0) }
        let client = try DirectClient.testing { $0.options.identity = try users[0].asIdentity }
        _ = try await client.send(server.request())
        try client.setIdentity(users[1].asIdentity, for: "a.example.test")
        _ = try await client.send(server.request())
        _ = try await client.send(server.request().with { $0.options.identity = try users[2].asIdentity })
        #expect(server.log.value.handshakes.map(\.clientCertificate) == users.map(\.der))
    }

    @Test(arguments: Demand.allCases) func aPolicyCanStandAlone(demand: Demand) async throws {
        let client = try DirectClient.testing { try demand.add(to: &$0.trust.defaultPolicy) }
        #expect(try await server.refusal(by: client, under: .changing { $0.standsAlone = true }) == nil)
    }
}
