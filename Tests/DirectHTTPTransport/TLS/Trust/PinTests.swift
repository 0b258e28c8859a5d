import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct PinTests {
    let leaf = TestCertificate.chainedServer

    @Test(arguments: Wire.allCases) func aPinMatchesAnyCertificateOfTheVerifiedChain(wire: Wire) async throws {
        let server = try TestServer.presenting(leaf, over: wire)
        let backup = try Pin(TestCertificate.foreignRoot.keyPinText)
        for link in [leaf, .issuingAuthority, .root] {
            for pin in [try Pin(link.keyPinText), try Pin(certificate: link.der)] {
                #expect(try await server.refusal(under: TrustPolicy(pins: [PinSet([backup, pin])])) == nil)
            }
        }
        let error = try #require(try await server.refusal(under: TrustPolicy(pins: [PinSet([backup])])))
        #expect(error.code == .pinMismatch)
        #expect([leaf, .issuingAuthority, .root].allSatisfy { error.reason.contains($0.keyPinText) })
    }

    @Test(arguments: Wire.allCases) func aPinnedCertificateThatIsMerelySentDoesNotCount(wire: Wire) async throws {
        let server = try TestServer.answering(
            wire, tls: ServerTLS(certificate: .site(), chain: [leaf, .issuingAuthority]))
        let pins = try PinSet([Pin(leaf.keyPinText), Pin(certificate: TestCertificate.issuingAuthority.der)])
        var policy = TrustPolicy(pins: [pins])
        #expect(try await server.refusal(under: policy)?.code == .pinMismatch)
        policy.dangerouslySkipsVerification = true
        #expect(try await server.refusal(under: policy)?.code == .pinMismatch)
    }

    @Test func whatIsSentAboveALeafThatIsTheAnchorDoesNotCount() async throws {
        let policy = TrustPolicy(anchors: leaf.anchors, pins: [try TestCertificate.issuingAuthority.keyPins])
        let error = try await TestServer.presenting(leaf).refusal(under: policy)
        #expect(error?.code == .pinMismatch)
        #expect(error?.certificates.count == 1)
    }

    @Test func aPinDoesNotReplaceTheOtherChecks() async throws {
        let refused: [(TestCertificate, DirectError.Code)] = [
            (.site(issuer: nil), .certificateSelfSigned), (.site(validity: -7200 ..< -60), .certificateExpired),
            (TestCertificate(names: ["other.test"]), .certificateNameMismatch),
        ]
        for (certificate, code) in refused {
            let policy = TrustPolicy(pins: [try certificate.keyPins])
            #expect(try await TestServer.presenting(certificate).refusal(under: policy)?.code == code)
        }
    }

    @Test(arguments: Wire.allCases) func aPinStopsAnInterceptorWhoseRootIsTrusted(wire: Wire) async throws {
        let interceptor = try TestServer.presenting(.site(issuer: .foreignRoot), over: wire)
        var policy = TrustPolicy(anchors: TestCertificate.root.anchors.adding(TestCertificate.foreignRoot.anchors))
        #expect(try await interceptor.refusal(under: policy) == nil)
        policy.pins = [try TestCertificate.root.keyPins]
        #expect(try await interceptor.refusal(under: policy)?.code == .pinMismatch)
    }

    @Test func pinsAreEnforcedUntilTheyExpire() async throws {
        let (server, wrong) = (try TestServer.answering(), [try Pin(leaf.keyPinText)])
        let current = TrustPolicy(pins: [try PinSet(wrong, expires: Date() + 3600)])
        #expect(try await server.refusal(under: current)?.code == .pinMismatch)
        #expect(try await server.refusal(under: TrustPolicy(pins: [PinSet(wrong, expires: Date() - 1)])) == nil)
    }

    @Test func aReportOnlySetReportsAndLetsTheRequestPass() async throws {
        let reports = Watched<[DirectError]>([])
        let pins = try leaf.keyPins.reportOnly { error in reports.update { $0.append(error) } }
        #expect(try await TestServer.answering().refusal(under: TrustPolicy(pins: [pins])) == nil)
        try await reports.wait { !$0.isEmpty }
        let report = reports.value[0]
        #expect(report.code == .pinMismatch)
        #expect(report.name == "a.example.test")
        #expect(report.certificates.first?.der == TestCertificate.server.der)
    }

    @Test(arguments: [0x00, 0xFF] as [UInt8]) func eachSpellingGivesTheSamePin(byte: UInt8) throws {
        let digits = Data(repeating: byte, count: 32).base64EncodedString()
        let spellings = [digits, "sha256/" + digits, "sha256//" + digits, " SHA256//\(digits.dropLast())\n"]
        #expect(Set(try spellings.map { try Pin($0) }).count == 1)
    }

    @Test(arguments: [
        "", "sha256//", "sha256//AAAA", "sha1//AAAAAAAAAAAAAAAAAAAAAAAAAAA=", String(repeating: "ab", count: 32),
    ])
    func aMistypedPinIsRefused(text: String) {
        let error = #expect(throws: DirectError.self) { try Pin(text) }
        #expect(error?.code == .invalidTrustInput)
        #expect(error?.reason.contains("\"\(text)\"") == true)
    }

    @Test func anEmptySetIsRefused() {
        expectError(.invalidTrustInput) { try PinSet([]) }
    }
}
