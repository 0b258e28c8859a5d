import CDirectOpenSSL
import DirectHTTP
import Testing

@Suite(.takesTurns) struct TrustFlagTests {
    let dhttp = CommandRunner()
    var scratch: Scratch { dhttp.scratch }

    /// Without the `--cacert` that `CommandRunner` adds.
    func bare(_ flags: [String], _ server: TestServer, environment: [String: String] = [:]) async throws
        -> Program.Result
    {
        try await Program.dhttp.run(flags + ["--ip", "127.0.0.1", server.url()], environment: environment)
    }

    @Test(arguments: zip(["SSL_CERT_FILE", "SSL_CERT_DIR"], Wire.allCases))
    func onlyAPinStopsAnInterceptorThatTheMachineTrusts(variable: String, wire: Wire) async throws {
        let roots = try scratch.write("machine.pem", TestCertificate.root.pem + TestCertificate.foreignRoot.pem)
        let machine = [variable: variable == "SSL_CERT_FILE" ? roots : scratch.path]
        let interceptor = try TestServer.presenting(.site(issuer: .foreignRoot), over: wire)
        let pin = ["--pinnedpubkey", TestCertificate.server.keyPinText]
        let stopped = try await bare(pin, interceptor, environment: machine)
        #expect(stopped.status == 90)
        #expect(stopped.errors.contains(TestCertificate.foreignRoot.keyPinText))
        #expect(try await dhttp(interceptor.url(), environment: machine).status == 60, "--cacert replaces the roots")
        try await interceptor.waitUntilDisconnected()
        #expect(interceptor.log.value.bytesReceived == 0)
        #expect(try await bare([], interceptor, environment: machine).text == "ok")
        #expect(try await bare(pin, .answering(wire), environment: machine).text == "ok")
    }

    @Test func missingSystemRootsAreNamed() async throws {
        let result = try await bare([], .answering(), environment: ["SSL_CERT_FILE": scratch["absent.pem"]])
        #expect(result.status == 60)
        #expect(result.errors.contains("absent.pem"))
    }

    @Test func anchorsComeFromAFileOrFolders() async throws {
        let (server, other) = (try TestServer.answering(), try Scratch())
        try other.write("foreign.pem", TestCertificate.foreignRoot.pem)
        #expect(try await bare(["--cacert", scratch.write("root.cer", TestCertificate.root.der)], server).text == "ok")
        #expect(try await bare(["--capath", "\(other.path):\(scratch.path)"], server).text == "ok")
        #expect(try await bare(["--capath", other.path], server).status == 60)
        let unset = try await bare(["--capath", ""], server, environment: ["SSL_CERT_FILE": scratch["root.cer"]])
        #expect(unset.status == 2)
        withExtendedLifetime(other) {}
    }

    @Test(arguments: [
        "--cacert": 77, "--capath": 77, "--pinnedpubkey": 90, "--cert": 58, "--crlfile": 82, "--ct-logs": 77,
    ])
    func aBadFileStopsTheCommandBeforeItConnects(flag: String, status: Int) async throws {
        let server = try TestServer.answering()
        let result = try await dhttp(flag, scratch.write("wrong.txt", "hello!"), server.url())
        #expect(result.status == status)
        #expect(result.errors.contains("wrong.txt"))
        #expect(server.connectionCount == 0)
    }

    @Test(.needs("curl")) func pinsAreThoseOfCurl() async throws {
        let (server, leaf, wrong) = (try TestServer.answering(), TestCertificate.server, TestCertificate.foreignRoot)
        let rows: [(String, Int32)] = [
            ("\(wrong.keyPinText);\(leaf.keyPinText)", 0), (wrong.keyPinText, 90),
            (try scratch.write("key.pem", leaf.publicKeyPEM), 0),
            (try scratch.write("key.der", wrong.publicKeyDER), 90),
        ]
        for (pins, status) in rows {
            let arguments = ["-k", "--pinnedpubkey", pins, "--connect-to", "::127.0.0.1:", server.url()]
            for program in [.dhttp, Program("curl")] { #expect(try await program.run(arguments).status == status) }
        }
    }

    @Test func clientCertificatesComeInEachForm() async throws {
        let (server, ann) = (try TestServer.answering(tls: ServerTLS().demandingIdentity), TestCertificate.user("Ann"))
        let eve = TestCertificate.user("Eve", issuer: .foreignRoot)
        try scratch.write(#"a:b\"#, ann.pem.bytes + ann.encryptedKey(password: #"p:\:"#))
        let archive = ann.pkcs12Archive(password: "secret")
        let rows: [([String], Int32)] = [
            (["--cert", try scratch.write("ann.pem", ann.pem), "--key", try scratch.write("ann.key", ann.keyPEM)], 0),
            (["--cert", try scratch.write("ann.der", ann.der), "--cert-type", "DER", "--key", scratch["ann.key"]], 0),
            (["-E", scratch[#"a\:b\\:p:\:"#]], 0),
            (["--cert", try scratch.write("ann.p12", archive) + ":secret"], 0),
            (["--cert", try scratch.write("archive", archive) + ":secret", "--cert-type", "P12"], 0),
            (["--cert", scratch["ann.p12"] + ":secret2"], 58), ([], 58),
            (["--cert", try scratch.write("eve.pem", eve.pem + eve.keyPEM)], 58),
            (["--key", scratch["ann.key"]], 2), (["--cert-type", "ENG"], 2),
        ]
        for (flags, status) in rows {
            let result = try await dhttp.run(flags + ["-v", "--ip", "127.0.0.1", server.url()])
            #expect(result.status == status, "\(flags): \(result.errors)")
            #expect(!result.errors.contains("secret"), "\(flags): \(result.errors)")
        }
    }

    @Test func revocationAndTransparencyCanBeDemanded() async throws {
        let (logs, issuer) = ([TestLog("one"), TestLog("two")], TestCertificate.issuingAuthority)
        let vouched = try TestServer.answering(tls: TestLog.server(vouchedBy: logs, .stapled))
        let plain = try TestServer.presenting(.chainedServer)
        #expect(try await dhttp("--cert-status", vouched.url()).text == "ok")
        #expect(try await dhttp("--cert-status", plain.url()).status == 91)
        #expect(
            try await dhttp("--ct-logs", scratch.write("logs.json", TestLog.listJSON(logs)), vouched.url()).text == "ok"
        )
        #expect(try await dhttp("--ct-logs", scratch["logs.json"], plain.url()).status == 60)
        #expect(try await dhttp("--crlfile", scratch.write("good.crl", issuer.crl()), plain.url()).text == "ok")
        let revoking = try scratch.write("bad.crl", issuer.crl(revoking: [.chainedServer]))
        #expect(try await dhttp("--crlfile", revoking, plain.url()).status == 60)
    }

    @Test func theMinimumVersionCanBeRaised() async throws {
        let (older, newer) = (
            try TestServer.answering(tls: ServerTLS(maxVersion: TLS1_2_VERSION)), try TestServer.answering()
        )
        #expect(try await dhttp("--tlsv1.3", older.url()).status == 35)
        #expect(try await dhttp("--tlsv1.3", "--tlsv1.2", older.url()).text == "ok")
        #expect(try await dhttp("--tlsv1.3", newer.url()).text == "ok")
    }

    @Test func insecureAcceptsAnythingAndWarns() async throws {
        let server = try TestServer.presenting(TestCertificate(names: ["other.test"], issuer: nil))
        let result = try await dhttp("-k", server.url())
        #expect(result.text == "ok")
        #expect(result.errors.contains("-k accepts any certificate"))
        #expect(try await dhttp(server.url()).status == 60)
    }

    @Test func theNameSentAndTheNameCheckedAreSetApart() async throws {
        let server = try TestServer.answering()
        #expect(try await dhttp("--sni", "front.test", server.url()).text == "ok")
        #expect(try await dhttp("--no-sni", server.url()).text == "ok")
        #expect(try await dhttp("--verify-name", "b.example.test", server.url(host: "other.test")).text == "ok")
        #expect(server.requests.map(\.serverName) == ["front.test", nil, "other.test"])
        #expect(try await dhttp("--sni", "a.example.test", server.url(host: "other.test")).status == 60)
        #expect(try await dhttp("--verify-name", "other.test", server.url()).status == 60)
    }

    @Test func secretsAreAppendedToTheKeyLog() async throws {
        let (server, path) = (try TestServer.answering(), try scratch.write("keys", "# earlier\n"))
        #expect(try await dhttp(server.url(), environment: ["SSLKEYLOGFILE": path]).text == "ok")
        let log = try scratch.read("keys").text
        #expect(log.hasPrefix("# earlier\n"))
        #expect(log.contains("\nCLIENT_TRAFFIC_SECRET_0 "))
    }
}
