import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct TrustPolicyTests {
    let foreign = TrustPolicy(anchors: TestCertificate.foreignRoot.anchors)

    @Test(arguments: Wire.allCases) func twoNamesOnOneAddressEachGetTheirOwnPolicy(wire: Wire) async throws {
        let names = ["b.example.test": TestCertificate(names: ["b.example.test"], issuer: .foreignRoot)]
        let client = try DirectClient.testing { try $0.trust.setPolicy(foreign, for: "b.example.test") }
        let server = try TestServer.answering(wire, tls: ServerTLS(byName: names))
        #expect(try await server.refusal(by: client) == nil)
        #expect(try await server.refusal(by: client, host: "b.example.test") == nil)
        let shared = try TestServer.answering(wire)
        #expect(try await shared.refusal(by: client) == nil)
        #expect(try await shared.refusal(by: client, host: "b.example.test")?.code == .certificateUnknownRoot)
    }

    @Test(arguments: [
        ("a.example.test", "exact"), ("A.EXAMPLE.test.", "exact"), ("b.example.test", "short"),
        ("x.y.example.test", "short"), ("x.a.example.test", "long"), ("example.test", "default"),
        ("badexample.test", "default"),
    ])
    func theMostSpecificPatternHolds(host: String, expected: String) async throws {
        let asked = Watched<[String]>([])
        func policy(_ name: String) -> TrustPolicy {
            .changing {
                $0.handler = TrustHandler { _ in
                    asked.update { $0.append(name) }
                    return .reject
                }
            }
        }
        let client = try DirectClient.testing {
            $0.trust.defaultPolicy = policy("default").combined(with: foreign)
            try $0.trust.setPolicy(policy("short"), for: "*.example.test")
            try $0.trust.setPolicy(policy("long"), for: "*.a.example.test")
            try $0.trust.setPolicy(policy("exact"), for: "a.Example.test.")
        }
        #expect(try await TestServer.answering().refusal(by: client, host: host)?.code == .trustRejected)
        #expect(asked.value == [expected])
    }

    @Test(arguments: ["", "*", "*.", "a*.test", "*.*.test", ".test", "a.test:443", "https://a.test", "*.127.0.0.1"])
    func aMalformedPatternIsRefused(pattern: String) {
        var trust = TrustConfiguration()
        expectError(.invalidConfiguration) { try trust.setPolicy(TrustPolicy(), for: pattern) }
    }

    @Test func namesWithoutAPolicyCanBeRefused() async throws {
        let server = try TestServer.answering()
        let client = try DirectClient.testing {
            $0.trust.refusesNamesWithoutPolicy = true
            try $0.trust.setPolicy(TrustPolicy(), for: "b.example.test")
        }
        #expect(try await server.refusal(by: client)?.code == .noTrustPolicy)
        #expect(server.connectionCount == 0)
        #expect(try await server.refusal(by: client, host: "b.example.test") == nil)
        #expect(try await server.refusal(by: client, under: TrustPolicy()) == nil)
    }

    @Test func aRequestsPolicyWithoutAnchorsKeepsThoseOfTheName() async throws {
        let client = try DirectClient.testing { try $0.trust.setPolicy(foreign, for: "a.example.test") }
        let (usual, own) = (try TestServer.answering(), try TestServer.presenting(.site(issuer: .foreignRoot)))
        #expect(try await usual.refusal(by: client, under: TrustPolicy())?.code == .certificateUnknownRoot)
        #expect(try await own.refusal(by: client, under: TrustPolicy()) == nil)
        #expect(try await usual.refusal(by: client, under: TrustPolicy(anchors: TestCertificate.root.anchors)) == nil)
    }

    @Test func aRequestsPolicyDoesNotFollowARedirectToAnotherName() async throws {
        let target = try TestServer.presenting(.site(issuer: nil))
        let first = try TestServer.answering { _ in .redirect(to: target.url(host: "127.0.0.1")) }
        let request = try first.request().with {
            $0.options.trust = .changing { $0.dangerouslySkipsVerification = true }
        }
        #expect(try await DirectClient.testing().failure(of: request).code == .certificateSelfSigned)
    }

    @Test func combinedPoliciesAskAllThatEachAsks() async throws {
        let server = try TestServer.answering(tls: ServerTLS(maxVersion: TLS1_2_VERSION))
        let met = TrustPolicy(anchors: TestCertificate.root.anchors, pins: [try TestCertificate.server.keyPins])
        let careless = TrustPolicy.changing { $0.dangerouslySkipsVerification = true }
        let unmet: [(TrustPolicy, DirectError.Code)] = [
            (foreign, .certificateUnknownRoot),
            (TrustPolicy(pins: [try TestCertificate.foreignRoot.keyPins]), .pinMismatch),
            (.changing { $0.stapling = .required }, .stapleInvalid),
            (.changing { $0.minimumTLSVersion = .tls13 }, .handshakeFailed),
            (.changing { $0.handler = TrustHandler { _ in .reject } }, .trustRejected),
        ]
        #expect(try await server.refusal(under: met.combined(with: careless)) == nil)
        for (policy, code) in unmet {
            for combined in [met.combined(with: policy), policy.combined(with: met), careless.combined(with: policy)] {
                #expect(try await server.refusal(under: combined)?.code == code)
            }
        }
    }

    @Test func skippingTheNameCheckSkipsNothingElse() async throws {
        let policy = TrustPolicy.changing { $0.dangerouslySkipsNameCheck = true }
        #expect(try await TestServer.answering().refusal(host: "other.test", under: policy) == nil)
        #expect(
            try await TestServer.presenting(.site(issuer: nil)).refusal(under: policy)?.code == .certificateSelfSigned)
    }

    @Test func skippingVerificationDoesNotPassOverWhatWasDemanded() async throws {
        let server = try TestServer.presenting(.site(issuer: nil))
        let logs = try TransparencyLogs(bytes: TestLog.listJSON([TestLog("one")]).bytes)
        let demands: [(TrustPolicy, DirectError.Code?)] = [
            (TrustPolicy(), nil), (.changing { $0.stapling = .required }, .stapleInvalid),
            (.changing { $0.transparency = [TransparencyRequirement(logs: logs)] }, .transparencyNotMet),
            (
                try .changing { $0.revocationLists = [try RevocationList(bytes: TestCertificate.root.crl())] },
                .revocationUnknown
            ),
        ]
        for (var policy, code) in demands {
            policy.dangerouslySkipsVerification = true
            #expect(try await server.refusal(under: policy)?.code == code)
        }
    }

    @Test func anyCertificateOfTheChainCanBeTheAnchor() async throws {
        let server = try TestServer.presenting(.chainedServer)
        for anchor in [TestCertificate.root, .issuingAuthority, .chainedServer] {
            #expect(try await server.refusal(under: TrustPolicy(anchors: anchor.anchors)) == nil)
        }
    }

    @Test func aSelfSignedAnchorIsStillCheckedForNameAndDate() async throws {
        let (own, old) = (TestCertificate.site(issuer: nil), TestCertificate.site(issuer: nil, validity: -7200 ..< -60))
        let (server, policy) = (try TestServer.presenting(own), TrustPolicy(anchors: own.anchors.adding(old.anchors)))
        #expect(try await server.refusal(under: policy) == nil)
        #expect(try await server.refusal(host: "b.example.test", under: policy)?.code == .certificateNameMismatch)
        #expect(try await TestServer.presenting(old).refusal(under: policy)?.code == .certificateExpired)
        #expect(try await TestServer.presenting(.site(issuer: own)).refusal(under: policy) != nil)
    }

    @Test func anAnchorMarkedAsDistrustedStaysSo() async throws {
        let root = TestCertificate(authority: "Distrusted")
        let copy = X509_dup(root.x509)
        defer { X509_free(copy) }
        X509_add1_reject_object(copy, OBJ_nid2obj(NID_server_auth))
        let marked = TrustPolicy(
            anchors: try TrustAnchors(bytes: TestCertificate.output { PEM_write_bio_X509_AUX($0, copy) }))
        let server = try TestServer.presenting(.site(issuer: root))
        let lenient = try DirectClient.testing { try $0.trust.allow(.otherKeyUsage, for: "a.example.test") }
        for client in [.testing(), lenient] {
            #expect(try await server.refusal(by: client, under: TrustPolicy(anchors: root.anchors)) == nil)
            #expect(try await server.refusal(by: client, under: marked)?.code == .certificateInvalid)
        }
    }

    /// In a process of its own, since the roots are the whole process's.
    @Test func theSystemsRootsAreReadOnceForAllPoliciesAndClients() async {
        await #expect(processExitsWith: .success) {
            let scratch = try Scratch()
            setenv("SSL_CERT_FILE", try scratch.write("roots.pem", TestCertificate.root.pem), 1)
            let (usual, other) = (try TestServer.answering(), try TestServer.presenting(.site(issuer: .foreignRoot)))
            let system = TrustPolicy(anchors: .system)
            #expect(try await usual.refusal(under: system) == nil)

            try scratch.write("roots.pem", TestCertificate.foreignRoot.pem)
            let extended = TrustPolicy(anchors: .system.adding(TestCertificate.foreignRoot.anchors))
            #expect(try await usual.refusal(under: extended) == nil)
            #expect(try await other.refusal(under: extended) == nil)
            #expect(try await other.refusal(under: system)?.code == .certificateUnknownRoot)
        }
    }
}
