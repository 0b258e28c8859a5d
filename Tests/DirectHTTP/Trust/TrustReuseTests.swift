import DirectHTTP
import Foundation
import Testing

@testable import DirectHTTPTransport

@Suite(.takesTurns) struct TrustReuseTests {
    let client = DirectClient.testing()
    let careless = TrustPolicy.changing { $0.dangerouslySkipsVerification = true }

    @Test(arguments: Wire.allCases, bothTLSVersions)
    func nothingMadeUnderALaxPolicyServesAStrictOne(wire: Wire, version: Int32) async throws {
        let server = try TestServer.answering(
            wire, tls: ServerTLS(certificate: .site(issuer: nil), maxVersion: version))
        let lax = try server.request().with { $0.options.trust = careless }
        _ = try await client.send(lax)
        #expect(try await client.failure(of: server.request()).code == .certificateSelfSigned)
        _ = try await client.send(lax)
        let fresh = try await client.send(lax.with { $0.options.reusesConnections = false })
        #expect(server.requests.map(\.connection) == [0, 0, 2])
        #expect(fresh.metrics.connection?.tls?.isResumed == true)
    }

    @Test(arguments: Wire.allCases) func aPooledConnectionDoesNotEscapeAPinOrAnotherName(wire: Wire) async throws {
        let server = try TestServer.answering(wire)
        _ = try await client.send(server.request())
        let pinned = try server.request().with {
            $0.options.trust = TrustPolicy(pins: [try TestCertificate.foreignRoot.keyPins])
        }
        #expect(try await client.failure(of: pinned).code == .pinMismatch)
        let renamed = try server.request().with { $0.options.verifiedName = "other.test" }
        #expect(try await client.failure(of: renamed).code == .certificateNameMismatch)
        #expect(server.requests.count == 1)
    }

    @Test func equalPoliciesShareAConnection() async throws {
        let server = try TestServer.answering()
        for _ in 0..<2 {
            let policy = TrustPolicy(anchors: TestCertificate.root.anchors, pins: [try TestCertificate.root.keyPins])
            _ = try await client.send(server.request().with { $0.options.trust = policy })
        }
        #expect(server.connectionCount == 1)
    }

    @Test(arguments: bothTLSVersions) func aSessionIsResumedOnlyWhileItsEvidenceHolds(version: Int32) async throws {
        let tls = ServerTLS(maxVersion: version)
        let expired = ServerTLS(certificate: .site(validity: -7200 ..< -60), maxVersion: version)
        let overruled = TrustPolicy.changing { $0.handler = TrustHandler { _ in .dangerouslyAccept } }
        let rows: [(ServerTLS, TrustPolicy?, resumes: Bool)] = [
            (tls, nil, true), (tls, careless, true), (expired, careless, false), (expired, overruled, false),
            // Past its end, though within the tolerance for clocks.
            (tls.stapling(TestStaple(subject: .server, nextUpdate: -10).der), nil, false),
        ]
        for (tls, policy, resumes) in rows {
            let server = try TestServer.answering(tls: tls)
            for _ in 0..<2 { #expect(try await server.refusal(by: client, under: policy) == nil) }
            #expect(server.resumptions == [false, resumes])
        }
    }

    @Test(arguments: [[1000, 2000, 3000], [3000, 1000, 2000], [2000, 3000, 1000]])
    func aJudgementEndsWithTheLeafIssuerOrListThatEndsFirst(lifetimes: [Int]) throws {
        let start = Date()
        let issuer = TestCertificate(authority: "Brief", issuer: .root, validity: -60..<Double(lifetimes[0]))
        let leaf = TestCertificate.site(issuer: issuer, validity: -60..<Double(lifetimes[1]))
        var policy = TrustPolicy(anchors: TestCertificate.root.anchors)
        policy.revocationLists = [try RevocationList(bytes: issuer.crl(validity: -60..<lifetimes[2]))]
        let sent = [leaf, issuer].map { Certificate(sharing: $0.x509) }
        let verdict = TrustProfile(policy: policy, exceptions: []).judge(
            Evidence(certificates: sent, staple: nil, timestamps: []),
            for: try DirectRequest(url: "https://a.example.test/").url.parsedHost, serverName: nil)
        #expect(verdict.failure == nil)
        #expect((start + 998...Date() + 1000).contains(verdict.peer.validUntil))
    }
}
