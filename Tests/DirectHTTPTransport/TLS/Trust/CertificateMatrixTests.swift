import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct CertificateMatrixTests {
    struct Row: Sendable, CustomTestStringConvertible {
        let testDescription: String
        let code: DirectError.Code?
        let words: String
        /// The one exception that lets it pass.
        let exception: BaselineExceptions
        let make: @Sendable () -> TestCertificate

        init(
            _ name: String, _ code: DirectError.Code? = nil, saying words: String = "",
            unless exception: BaselineExceptions = [], _ make: @escaping @Sendable () -> TestCertificate
        ) {
            (testDescription, self.code, self.words, self.exception, self.make) = (name, code, words, exception, make)
        }
    }

    static let accepted: [Row] = [
        Row("from the root") { .site() },
        Row("through an intermediate") { .chainedServer },
        Row("RSA 2048") { .site(key: .rsa(2048)) },
        Row("P-384 and SHA-384") { .site(key: .ec("P-384"), digest: "SHA384") },
        Row("a wildcard") { TestCertificate(names: ["*.example.test"]) },
        Row("capitals") { TestCertificate(names: ["A.Example.TEST"]) },
        Row("no extended key usage") {
            TestCertificate(subject: "x", issuer: .root, extensions: ["subjectAltName": "DNS:a.example.test"])
        },
    ]

    static let badChains: [Row] = [
        Row("expired", .certificateExpired, saying: "expired at") { .site(validity: -7200 ..< -60) },
        Row("not yet valid", .certificateNotYetValid, saying: "not valid before") { .site(validity: 3600..<7200) },
        Row("an expired intermediate", .certificateExpired, saying: "CN=Old") {
            .site(issuer: TestCertificate(authority: "Old", issuer: .root, validity: -7200 ..< -60))
        },
        Row("an unknown root", .certificateUnknownRoot, saying: "CN=Foreign Root") { .site(issuer: .foreignRoot) },
        Row("a root that only shares the name", .certificateUnknownRoot, saying: "CN=Test Root") {
            .site(issuer: TestCertificate(authority: "Test Root"))
        },
        Row("self-signed", .certificateSelfSigned, saying: "trust anchor") { .site(issuer: nil) },
        Row("issued by a server's certificate", .certificateInvalid, saying: "CN=b.example.test") {
            .site(issuer: TestCertificate(names: ["b.example.test"]))
        },
        Row("beyond a path length", .certificateInvalid, saying: "path length") {
            let last = TestCertificate(
                authority: "Last", issuer: .root, extensions: ["basicConstraints": "critical,CA:TRUE,pathlen:0"])
            return .site(issuer: TestCertificate(authority: "Beyond", issuer: last))
        },
        Row("outside a name constraint", .certificateInvalid, saying: "subtree") {
            let limits = ["nameConstraints": "critical,permitted;DNS:other.test"]
            return .site(issuer: TestCertificate(authority: "Limited", issuer: .root, extensions: limits))
        },
        Row("an unknown critical extension", .certificateInvalid, saying: "critical") {
            .site(["1.2.3.4": "critical,ASN1:NULL"])
        },
    ]

    static let wrongNames: [Row] =
        ["b.example.test", "example.test", "*.test", "*.*.test", "a*.example.test", "*.a.example.test", "127.0.0.1"].map
    {
        name in
        Row(name, .certificateNameMismatch, saying: "is for \(name), not for a.example.test") {
            TestCertificate(names: [name])
        }
    } + [
        Row("the common name beside another name", .certificateNameMismatch, saying: "default certificate") {
            .site(["subjectAltName": "DNS:b.example.test"])
        },
        Row("a NUL after the name", .certificateNameMismatch, saying: #"a.example.test\0.x"#) {
            .site(["subjectAltName": "DER:30138211" + String(hex: "a.example.test\0.x".utf8)])
        },
    ]

    static let belowBaseline: [Row] = [
        Row("the common name alone", .certificateNameMismatch, saying: "common name", unless: .commonName) {
            TestCertificate(subject: "a.example.test", issuer: .root, extensions: [:])
        },
        Row("RSA 1024", .certificateWeak, saying: "RSA 1024", unless: .weakKeys) { .site(key: .rsa(1024)) },
        Row("an issuer with P-224", .certificateWeak, saying: "EC 224", unless: .weakKeys) {
            .site(issuer: TestCertificate(authority: "Small", issuer: .root, key: .ec("P-224")))
        },
        Row("an issuer with RSA 768", .certificateWeak, saying: "RSA 768") {
            .site(issuer: TestCertificate(authority: "Tiny", issuer: .root, key: .rsa(768)))
        },
        Row("SHA-1", .certificateWeak, saying: "SHA1", unless: .weakSignatures) { .site(digest: "SHA1") },
        Row("an issuer signed with SHA-1", .certificateWeak, saying: "CN=Dated", unless: .weakSignatures) {
            .site(issuer: TestCertificate(authority: "Dated", issuer: .root, digest: "SHA1"))
        },
        Row("for clients", .certificateInvalid, saying: "key usage", unless: .otherKeyUsage) {
            .site(["extendedKeyUsage": "clientAuth"])
        },
        Row("for server-gated cryptography", .certificateInvalid, saying: "key usage", unless: .otherKeyUsage) {
            .site(["extendedKeyUsage": "msSGC"])
        },
        Row("an issuer for mail", .certificateInvalid, saying: "CN=Mail", unless: .otherKeyUsage) {
            let usage = ["extendedKeyUsage": "emailProtection"]
            return .site(issuer: TestCertificate(authority: "Mail", issuer: .root, extensions: usage))
        },
    ]

    @Test(arguments: accepted + badChains + wrongNames + belowBaseline)
    func eachCertificateGetsItsVerdict(row: Row) async throws {
        let certificate = row.make()
        for wire in Wire.allCases {
            for version in bothTLSVersions {
                let server = try TestServer.answering(
                    wire, tls: ServerTLS(certificate: certificate, maxVersion: version))
                let error = try await server.refusal()
                #expect(error?.code == row.code)
                guard let error else { continue }
                #expect(error.description.contains(row.words))
                #expect(error.certificates.first?.der == certificate.der)
                #expect(error.phase == .tls)
                #expect(!error.serverMayHaveSeenRequest)
            }
        }
    }

    @Test(arguments: badChains + wrongNames + belowBaseline)
    func onlyItsOwnExceptionForItsOwnNameLetsOnePass(row: Row) async throws {
        let server = try TestServer.presenting(row.make())
        let others = try DirectClient.testing {
            try $0.trust.allow(BaselineExceptions(rawValue: .max).subtracting(row.exception), for: "a.example.test")
            try $0.trust.allow(row.exception, for: "b.example.test")
        }
        #expect(try await server.refusal(by: others)?.code == row.code)
        guard !row.exception.isEmpty else { return }
        let allowing = try DirectClient.testing { try $0.trust.allow(row.exception, for: "a.example.test") }
        #expect(try await server.refusal(by: allowing) == nil)
    }

    @Test(arguments: Wire.allCases) func aMissingIntermediateIsToldByTheIssuerPointer(wire: Wire) async throws {
        let pointing = TestCertificate.site(
            issuer: .issuingAuthority, ["authorityInfoAccess": "caIssuers;URI:http://ca.example.test/ca.cer"])
        let error = try await TestServer.answering(wire, tls: ServerTLS(certificate: pointing, chain: [])).refusal()
        #expect(error?.code == .certificateMissingIntermediate)
        #expect(error?.reason.contains("Test Intermediate") == true)
        let bare = try TestServer.answering(wire, tls: ServerTLS(certificate: .chainedServer, chain: []))
        #expect(try await bare.refusal()?.code == .certificateUnknownRoot)
    }

    @Test func sendingARootDoesNotMakeItTrusted() async throws {
        let tls = ServerTLS(certificate: .site(issuer: .foreignRoot), chain: [.foreignRoot, .root])
        #expect(try await TestServer.answering(tls: tls).refusal()?.code == .certificateUnknownRoot)
    }

    @Test func aSignatureFromAnotherKeyIsRefused() async throws {
        let forged = TestCertificate.site()
        X509_sign(forged.x509, TestCertificate.foreignRoot.key, EVP_sha256())
        #expect(try await TestServer.presenting(forged).refusal()?.code == .certificateInvalid)
    }

    @Test func aWildcardCoversOneLabel() async throws {
        let server = try TestServer.presenting(TestCertificate(names: ["*.example.test"]))
        #expect(try await server.refusal(host: "x.a.example.test")?.code == .certificateNameMismatch)
        #expect(try await server.refusal(host: "example.test")?.code == .certificateNameMismatch)
    }

    @Test func anAddressInTheURLNeedsAnAddressInTheCertificate() async throws {
        #expect(
            try await TestServer.presenting(TestCertificate(names: ["127.0.0.1"])).refusal(host: "127.0.0.1") == nil)
        let named = try TestServer.presenting(.site(["subjectAltName": "DNS:127.0.0.1"]))
        let error = try await named.refusal(host: "127.0.0.1")
        #expect(error?.code == .certificateNameMismatch)
        #expect(error?.advice?.contains("sends no SNI") == true)
    }

    @Test func theResponseHasTheVerifiedChainWhateverWasSent() async throws {
        let leaf = TestCertificate.chainedServer
        let server = try TestServer.answering(
            tls: ServerTLS(certificate: leaf, chain: [.foreignRoot, .issuingAuthority]))
        let response = try await DirectClient.testing().send(server.request())
        let chain = try #require(response.metrics.connection?.tls?.certificates)
        #expect(chain.map(\.subject) == ["CN=a.example.test", "CN=Test Intermediate", "CN=Test Root"])
        #expect(chain[0].names == ["a.example.test"])
        #expect(chain[0].issuer == "CN=Test Intermediate")
        #expect(chain[0].keyDescription == "EC 256")
        #expect(chain[0].publicKeyPin == leaf.keyPinText)
        #expect(chain[0].notBefore < Date())
        #expect(Date() < chain[0].notAfter)
    }

    static let numbers: [Int: [DirectError.Code]] = [
        -999: [.cancelled], -1001: [.timedOut], -1003: [.nameNotResolved], -1004: [.connectFailed],
        -1022: [.cleartextRefused], -1200: [.handshakeFailed], -1201: [.certificateExpired],
        -1202: [
            .certificateSelfSigned, .certificateNameMismatch, .certificateWeak, .certificateInvalid,
            .certificateRevoked,
            .revocationUnknown, .stapleInvalid, .pinMismatch, .transparencyNotMet, .trustRejected, .noTrustPolicy,
        ],
        -1203: [.certificateUnknownRoot, .certificateMissingIntermediate], -1204: [.certificateNotYetValid],
        -1205: [.clientCertificateRejected], -1206: [.clientCertificateRequired],
    ]

    @Test func eachCodeHasItsNSURLErrorNumber() {
        for (number, codes) in Self.numbers {
            for code in codes { #expect(DirectError(code, "").urlErrorCode == number, "\(code)") }
        }
    }
}
