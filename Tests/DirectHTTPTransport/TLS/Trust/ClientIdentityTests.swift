import DirectHTTP
import Testing

@Suite(.takesTurns) struct ClientIdentityTests {
    let ann = TestCertificate.user("Ann", issuer: .issuingAuthority)
    let bob = TestCertificate.user("Bob")

    func client(_ identity: ClientIdentity) throws -> DirectClient {
        try .testing { try $0.trust.setIdentity(identity, for: "a.example.test") }
    }

    @Test(arguments: Wire.allCases, bothTLSVersions)
    func requiredAndRejectedAreToldApart(wire: Wire, version: Int32) async throws {
        let server = try TestServer.answering(wire, tls: ServerTLS(maxVersion: version).demandingIdentity)
        let accepted = try client(ann.asIdentity)
        #expect(try await server.refusal(by: accepted) == nil)
        #expect(server.log.value.handshakes.map(\.clientCertificate) == [ann.der])
        #expect(try await server.refusal(by: accepted, host: "b.example.test")?.code == .clientCertificateRequired)
        let stranger = try client(TestCertificate.user("Eve", issuer: .foreignRoot).asIdentity)
        #expect(try await server.refusal(by: stranger)?.code == .clientCertificateRejected)
    }

    @Test(arguments: bothTLSVersions) func noCertificateIsShownToAnUntrustedServer(version: Int32) async throws {
        let tls = ServerTLS(certificate: .site(issuer: .foreignRoot), maxVersion: version).demandingIdentity
        let server = try TestServer.answering(tls: tls)
        #expect(try await server.refusal(by: client(ann.asIdentity))?.code == .certificateUnknownRoot)
        #expect(server.log.value.handshakes.isEmpty)
    }

    @Test func eachFormGivesTheSameIdentity() async throws {
        let (scratch, chain) = (try Scratch(), ann.pem + TestCertificate.issuingAuthority.pem)
        let reversed = TestCertificate.issuingAuthority.pem + ann.keyPEM + ann.pem
        let forms = [
            try ClientIdentity(certificateFile: scratch.write("all.pem", reversed)),
            try ClientIdentity(
                certificateFile: scratch.write("chain.pem", chain),
                keyFile: scratch.write("key.pem", ann.encryptedKey(password: "sésame")), password: "sésame"),
            try ClientIdentity(
                certificate: chain.bytes, key: ann.encryptedKey(password: "x", asDER: true), password: "x"),
            try ClientIdentity(
                pkcs12File: scratch.write("ann.p12", ann.pkcs12Archive(password: "sésame")), password: "sésame"),
            try ClientIdentity(pkcs12: ann.pkcs12Archive(password: "")),
        ]
        let server = try TestServer.answering(tls: ServerTLS().demandingIdentity)
        for identity in forms {
            #expect(try identity == ann.asIdentity)
            #expect(try await server.refusal(by: client(identity)) == nil)
        }
    }

    @Test(arguments: Wire.allCases, bothTLSVersions)
    func aReplacedIdentityUsesNoConnectionOrSessionOfTheOld(wire: Wire, version: Int32) async throws {
        let server = try TestServer.answering(wire, tls: ServerTLS(maxVersion: version).demandingIdentity)
        let client = try client(ann.asIdentity)
        _ = try await client.send(server.request())
        try client.setIdentity(bob.asIdentity, for: "a.example.test")
        _ = try await client.send(server.request())
        _ = try await client.send(server.request().with { $0.options.identity = try ann.asIdentity })
        #expect(server.requests.map(\.connection) == [0, 1, 0])
        #expect(server.resumptions == [false, false])
        #expect(server.log.value.handshakes.map(\.clientCertificate) == [ann.der, bob.der])
        try client.setIdentity(nil, for: "a.example.test")
        #expect(try await client.failure(of: server.request()).code == .clientCertificateRequired)
    }
}
