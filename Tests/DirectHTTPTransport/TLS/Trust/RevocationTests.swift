import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

@testable import DirectHTTPTransport

@Suite(.takesTurns) struct RevocationTests {
    struct Row: Sendable, CustomTestStringConvertible {
        let testDescription: String
        let code: DirectError.Code?
        let words: String
        /// What `openssl ocsp` prints about the same response.
        let opensslWords: String
        var staple = TestStaple(subject: .chainedServer)

        init(
            _ name: String, _ code: DirectError.Code? = nil, saying words: String = "",
            openssl: String = "leaf.pem: good",
            _ change: (inout TestStaple) -> Void
        ) {
            (testDescription, self.code, self.words, opensslWords) = (name, code, words, openssl)
            change(&staple)
        }
    }

    static func responder(issuer: TestCertificate, validity: Range<Double> = -3600..<3600) -> TestCertificate {
        TestCertificate(
            subject: "Responder", issuer: issuer, validity: validity, extensions: ["extendedKeyUsage": "OCSPSigning"])
    }

    static let badSigners: [String: TestCertificate] = [
        "the server itself": .chainedServer, "a stranger": .foreignRoot,
        "another authority's responder": responder(issuer: .root),
        "an expired responder": responder(issuer: .issuingAuthority, validity: -7200 ..< -60),
    ]

    static let staples: [Row] =
        [
            Row("good") { _ in },
            Row("identified by SHA-256") { $0.idDigest = "SHA256" },
            Row("from a delegated responder") { $0.signer = responder(issuer: .issuingAuthority) },
            Row("without a next update") { $0.nextUpdate = nil },
            Row("revoked", .certificateRevoked, saying: "revoked at", openssl: "leaf.pem: revoked") {
                $0.status = V_OCSP_CERTSTATUS_REVOKED
            },
            Row("unknown", .stapleInvalid, saying: "does not know", openssl: "leaf.pem: unknown") {
                $0.status = V_OCSP_CERTSTATUS_UNKNOWN
            },
            Row("stale", .stapleInvalid, saying: "stale", openssl: "status expired") { $0.nextUpdate = -1800 },
            Row("old and without a next update", .stapleInvalid, saying: "stale", openssl: "status too old") {
                ($0.thisUpdate, $0.nextUpdate) = (-8 * 86_400, nil)
            },
            Row("from the future", .stapleInvalid, saying: "future", openssl: "not yet valid") { $0.thisUpdate = 1800 },
            Row("about a sibling", .stapleInvalid, saying: "another certificate", openssl: "No Status found") {
                $0.subject = .site(issuer: .issuingAuthority)
            },
        ]
        + badSigners.sorted { $0.key < $1.key }.map { name, signer in
            Row("signed by \(name)", .stapleInvalid, saying: "not signed", openssl: "Verify Failure") {
                $0.signer = signer
            }
        }

    /// Newer servers keep back a staple that they cannot decode or that is about another certificate.
    static let serverStaplesAnything = (OPENSSL_version_major(), OPENSSL_version_minor()) < (3, 6)
    static let servedStaples = staples.filter {
        serverStaplesAnything || $0.staple.subject === TestCertificate.chainedServer
    }

    let required = TrustPolicy.changing { $0.stapling = .required }
    let tls = ServerTLS(certificate: .chainedServer)

    @Test(arguments: servedStaples, bothTLSVersions) func eachStapleGetsItsVerdict(row: Row, version: Int32)
        async throws
    {
        let tls = ServerTLS(certificate: .chainedServer, maxVersion: version).stapling(row.staple.der)
        let server = try TestServer.answering(tls: tls)
        for policy in [nil, required] {
            let error = try await server.refusal(under: policy)
            let countsAsNone = row.words == "stale" && policy == nil
            #expect(error?.code == (countsAsNone ? nil : row.code))
            #expect(error?.reason.contains(row.words) != false)
        }
        #expect(try await server.refusal(under: .changing { $0.stapling = .ignored }) == nil)
    }

    @Test(arguments: servedStaples) func theCommandExits91ForAnyBadStaple(row: Row) async throws {
        let server = try TestServer.answering(tls: tls.stapling(row.staple.der))
        #expect(try await CommandRunner()("--cert-status", server.url()).status == (row.code == nil ? 0 : 91))
    }

    @Test(.needs("openssl"), arguments: staples) func opensslReadsEachStapleTheSameWay(row: Row) async throws {
        let scratch = try Scratch()
        let result = try await Program("openssl").run([
            "ocsp", "-respin", scratch.write("staple.der", row.staple.der), "-status_age", "\(7 * 86_400)",
            "-CAfile", scratch.write("root.pem", TestCertificate.root.pem), "-no-CApath", "-no-CAstore",
            "-issuer", scratch.write("issuer.pem", TestCertificate.issuingAuthority.pem),
            "-verify_other", scratch["issuer.pem"], "-" + row.staple.idDigest.lowercased(),
            "-cert", scratch.write("leaf.pem", TestCertificate.chainedServer.pem),
        ])
        let said = result.text + result.errors
        #expect(said.contains(row.opensslWords), "\(said)")
        #expect(said.contains("Response verify OK") == (row.opensslWords != "Verify Failure"), "\(said)")
        withExtendedLifetime(scratch) {}
    }

    @Test func noAnswerPassesUnlessOneIsRequired() async throws {
        for tls in [tls, tls.stapling(TestStaple.tryLater)] {
            let server = try TestServer.answering(tls: tls)
            #expect(try await server.refusal() == nil)
            #expect(try await server.refusal(under: required)?.code == .stapleInvalid)
        }
    }

    @Test func aDamagedStapleIsRefused() async throws {
        let good = TestStaple(subject: .chainedServer).der
        let undecodable = Self.serverStaplesAnything ? [noise(300), Array(good.dropLast(9))] : []
        for damaged in undecodable + [good.dropLast() + [good[good.count - 1] ^ 1]] {
            #expect(try await TestServer.answering(tls: tls.stapling(damaged)).refusal()?.code == .stapleInvalid)
        }
    }

    @Test func whatANewerServerKeepsBackIsRefusedToo() {
        let chain = [TestCertificate.chainedServer, .issuingAuthority].map { Certificate(sharing: $0.x509) }
        let sibling = TestStaple(subject: .site(issuer: .issuingAuthority)).der
        for (staple, words) in [(noise(300), "cannot be decoded"), (sibling, "another certificate")] {
            let error = #expect(throws: DirectError.self) {
                try StapleCheck(chain: chain, now: Date()).check(staple, stapling: .required)
            }
            #expect(error?.reason.contains(words) == true)
        }
    }

    @Test func aMustStapleCertificateNeedsOneByDefault() async throws {
        let tls = ServerTLS(certificate: .site(["tlsfeature": "status_request"]))
        let error = try await TestServer.answering(tls: tls).refusal()
        #expect(error?.code == .stapleInvalid)
        #expect(error?.reason.contains("must-staple") == true)
        #expect(
            try await TestServer.answering(tls: tls.stapling(TestStaple.tryLater)).refusal()?.code == .stapleInvalid)
        #expect(
            try await TestServer.answering(tls: tls.stapling(TestStaple(subject: tls.certificate).der)).refusal() == nil
        )
    }

    @Test(arguments: Wire.allCases) func revocationListsGetTheirVerdicts(wire: Wire) async throws {
        let (root, issuer, leaf) = (TestCertificate.root, TestCertificate.issuingAuthority, tls.certificate)
        let rows: [(String, [UInt8], DirectError.Code?)] = [
            ("others revoked", issuer.crl(revoking: [.server]), nil),
            ("both levels", root.crl() + issuer.crl(), nil),
            ("the root's list of leaves", root.crl(scope: "onlyuser:TRUE") + issuer.crl(), nil),
            ("revoked", issuer.crl(revoking: [leaf]), .certificateRevoked),
            ("revoked, in DER", issuer.crl(revoking: [leaf], asDER: true), .certificateRevoked),
            (
                "revoked in the newer", issuer.crl(validity: -7200..<3600) + issuer.crl(revoking: [leaf]),
                .certificateRevoked
            ),
            ("the issuer revoked", issuer.crl() + root.crl(revoking: [issuer]), .certificateRevoked),
            ("none from the issuer", root.crl(), .revocationUnknown),
            ("a list of authorities", issuer.crl(scope: "onlyCA:TRUE"), .revocationUnknown),
            ("expired", issuer.crl(validity: -7200 ..< -60), .revocationUnknown),
            ("not yet valid", issuer.crl(validity: 3600..<7200), .revocationUnknown),
            ("forged", issuer.crl(signer: .foreignRoot), .revocationUnknown),
        ]
        let server = try TestServer.answering(wire, tls: tls)
        for (name, bytes, code) in rows {
            let policy = try TrustPolicy.changing { $0.revocationLists = [try RevocationList(bytes: bytes)] }
            #expect(try await server.refusal(under: policy)?.code == code, "\(name)")
        }
    }

    @Test func aDeltaCRLIsRefusedWhenItIsLoaded() {
        let issuer = TestCertificate.issuingAuthority
        let lists = issuer.crl(revoking: [tls.certificate], validity: -7200..<3600) + issuer.crl(isDelta: true)
        let error = #expect(throws: DirectError.self) { try RevocationList(bytes: lists) }
        #expect(error?.code == .invalidTrustInput)
        #expect(error?.reason.contains("delta") == true)
    }

    @Test(arguments: [true, false]) func anIntermediateThatIsAnAnchorCanBeRevoked(isRevoked: Bool) async throws {
        let upper = TestCertificate.issuingAuthority
        let lower = TestCertificate(authority: "Lower Intermediate", issuer: upper)
        for issuer in [upper, lower] {
            let anchors = try TrustAnchors(bytes: [.root, upper, lower].map(\.pem).joined().bytes)
            var policy = TrustPolicy(anchors: anchors)
            let lists = TestCertificate.root.crl(revoking: isRevoked ? [upper] : []) + upper.crl() + lower.crl()
            policy.revocationLists = [try RevocationList(bytes: lists)]
            let refusal = try await TestServer.presenting(.site(issuer: issuer)).refusal(under: policy)
            #expect(refusal?.code == (isRevoked ? .certificateRevoked : nil))
        }
    }
}
