import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct OddTLSTests {
    /// Reads a request, has `step` do something with the connection, and answers 403 unless it has a client certificate.
    func listener(_ tls: ServerTLS, step: @escaping @Sendable (OpaquePointer?) -> Void) throws -> Listener {
        let context = ServerContext(tls, wire: .http1)
        return try Listener { socket, _ in
            let ssl = SSL_new(context.pointer)
            defer { SSL_free(ssl) }
            SSL_set_fd(ssl, socket.descriptor)
            var request = [UInt8](repeating: 0, count: 4096)
            guard SSL_accept(ssl) == 1, SSL_read(ssl, &request, 4096) > 0 else { return }
            step(ssl)
            let answer = "HTTP/1.1 \(SSL_get0_peer_certificate(ssl) == nil ? 403 : 200) X\r\nContent-Length: 0\r\n\r\n"
            SSL_write(ssl, answer, Int32(answer.utf8.count))
            while !socket.receive().isEmpty {}
        }
    }

    func request(to listener: Listener) throws -> DirectRequest {
        try DirectRequest(url: "https://a.example.test:\(listener.endpoint.port)/").with {
            $0.options.addresses = [.loopback]
        }
    }

    @Test(arguments: [("my_bucket.example.test", true), ("a.my_bucket.example.test", false), ("my_bucket.test", false)])
    func aWildcardCoversALabelWithAnUnderscore(host: String, matches: Bool) async throws {
        let server = try TestServer.presenting(TestCertificate(names: ["*.example.test", "*.test"]))
        #expect(try await server.refusal(host: host)?.code == (matches ? nil : .certificateNameMismatch))
    }

    @Test func aCertificateWithOnlyAURINameSaysSoAndCanBeJudgedByIt() async throws {
        let id = "spiffe://example.test/api"
        let server = try TestServer.presenting(
            TestCertificate(names: ["api"], extensions: ["subjectAltName": "URI:\(id)"]))
        let error = try #require(try await server.refusal())
        #expect(error.reason.contains(id))
        #expect(error.certificates.first?.uriNames == [id])
    }

    @Test(
        .needs("openssl"),
        arguments: [["pkcs8", "-topk8", "-v2", "des"], ["pkcs8", "-topk8", "-v1", "PBE-MD5-DES"], ["ec", "-des"]])
    func aKeyUnderSingleDESIsNotBlamedOnThePassword(conversion: [String]) async throws {
        let user = TestCertificate.user("Ann")
        let key = try await Program("openssl").run(
            conversion + ["-passout", "pass:secret", "-provider", "legacy", "-provider", "default"],
            input: user.keyPEM.bytes)
        try #require(key.status == 0)
        let error = #expect(throws: DirectError.self) {
            try ClientIdentity(certificate: user.der, key: key.output, password: "secret")
        }
        #expect(error?.reason.contains("single DES") == true)
    }

    @Test(arguments: bothTLSVersions) func anIdentityThatFitsNoneOfTheServersAlgorithmsSaysSo(version: Int32)
        async throws
    {
        let tls = ServerTLS(maxVersion: version).demandingIdentity.configured { context in
            "rsa_pss_rsae_sha256".withCString {
                _ = SSL_CTX_ctrl(context, SSL_CTRL_SET_CLIENT_SIGALGS_LIST, 0, UnsafeMutableRawPointer(mutating: $0))
            }
        }
        let client = try DirectClient.testing { $0.options.identity = try TestCertificate.user("Ann").asIdentity }
        #expect(
            try await TestServer.answering(tls: tls).refusal(by: client)?.reason.contains("no signature algorithm")
                == true)
    }

    @Test(arguments: [true, false]) func aCertificateThatIsAskedForAfterTheRequestIsSent(hasIdentity: Bool) async throws
    {
        let listener = try listener(ServerTLS()) { ssl in
            SSL_set_verify(ssl, SSL_VERIFY_PEER) { _, _ in 1 }
            guard SSL_verify_client_post_handshake(ssl) == 1, SSL_do_handshake(ssl) == 1 else { return }
            // A read then returns after the handshake's messages, without waiting for data.
            SSL_ctrl(ssl, SSL_CTRL_CLEAR_MODE, Int(SSL_MODE_AUTO_RETRY), nil)
            var byte: UInt8 = 0
            SSL_peek(ssl, &byte, 1)
        }
        let client = try DirectClient.testing {
            $0.options.identity = hasIdentity ? try TestCertificate.user("Ann").asIdentity : nil
        }
        #expect(try await client.send(request(to: listener)).status == (hasIdentity ? 200 : 403))
    }

    @Test func aServerThatRenegotiatesIsNamed() async throws {
        let listener = try listener(ServerTLS(maxVersion: TLS1_2_VERSION)) { ssl in
            SSL_renegotiate(ssl)
            SSL_do_handshake(ssl)
            var byte: UInt8 = 0
            SSL_peek(ssl, &byte, 1)
        }
        let error = try await DirectClient.testing().failure(of: request(to: listener))
        #expect(error.reason.contains("renegotiate"))
        #expect(error.advice?.contains("TLS 1.3") == true)
    }

    /// No OpenSSL server can be made to leave RFC 5746 out, and GnuTLS's can. It listens on every address, so it
    /// runs in a network namespace.
    @Test(.needs("gnutls-serv"), .needsNamespaces, .inNamespaces)
    func aServerWithoutSecureRenegotiationNeedsItsException() async throws {
        let server = try await Daemon("gnutls-serv") { scratch, port in
            [
                "--http", "-a", "-p", "\(port)", "--priority", "NORMAL:-VERS-TLS1.3:%DISABLE_SAFE_RENEGOTIATION",
                "--x509certfile", try scratch.write("cert", TestCertificate.server.pem),
                "--x509keyfile", try scratch.write("key", TestCertificate.server.keyPEM),
            ]
        }
        let request = try server.request("/", over: .http1)
        #expect(
            try await DirectClient.testing().failure(of: request).advice?.contains(".noSecureRenegotiation") == true)
        let allowing = try DirectClient.testing { try $0.trust.allow(.noSecureRenegotiation, for: "a.example.test") }
        #expect(try await allowing.send(request).status == 200)
        #expect(try await CommandRunner()(server.url("/")).errors.contains("--legacy-tls"))
        #expect(try await CommandRunner()("--legacy-tls", server.url("/")).status == 0)
    }

    @Test func theCommandHasAFlagForRSAKeyExchange() async throws {
        let (server, dhttp) = (try TestServer.answering(tls: HandshakeBaselineTests.keyTransport), CommandRunner())
        #expect(try await dhttp(server.url()).errors.contains("--legacy-tls"))
        #expect(try await dhttp("--legacy-tls", server.url()).text == "ok")
    }
}
