import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

@Suite(.takesTurns) struct HandshakeBaselineTests {
    static let oldVersion = ServerTLS(maxVersion: TLS1_1_VERSION)
    static let keyTransport = ServerTLS(certificate: .site(key: .rsa(2048)), maxVersion: TLS1_2_VERSION)
        .limited(toCiphers: "AES128-GCM-SHA256")

    static let weakServers: [String: ServerTLS] = [
        "TLS 1.1": oldVersion,
        "RSA key exchange": keyTransport,
        "no encryption": ServerTLS(maxVersion: TLS1_2_VERSION).limited(toCiphers: "ECDHE-ECDSA-NULL-SHA"),
        "no authentication": ServerTLS(maxVersion: TLS1_2_VERSION).limited(toCiphers: "AECDH-AES128-SHA"),
        "a SHA-1 handshake": ServerTLS(maxVersion: TLS1_2_VERSION).configured {
            _ = direct_SSL_CTX_set1_sigalgs_list($0, "ECDSA+SHA1")
        },
        "a 224-bit group": ServerTLS(certificate: keyTransport.certificate, maxVersion: TLS1_2_VERSION).configured {
            var group = NID_secp224r1
            SSL_CTX_ctrl($0, SSL_CTRL_SET_GROUPS, 1, &group)
        }.limited(toCiphers: "ECDHE-RSA-AES128-GCM-SHA256"),
    ]

    @Test(arguments: [(oldVersion, BaselineExceptions.oldTLSVersions), (keyTransport, .noForwardSecrecy)])
    func aWeakHandshakeNeedsItsException(tls: ServerTLS, exception: BaselineExceptions) async throws {
        let server = try TestServer.answering(tls: tls)
        let others = try DirectClient.testing {
            try $0.trust.allow(BaselineExceptions(rawValue: .max).subtracting(exception), for: "a.example.test")
            try $0.trust.allow(exception, for: "b.example.test")
        }
        let error = try await server.refusal(by: others)
        #expect(error?.code == .handshakeFailed)
        #expect(error?.advice?.contains("allow .") == true)
        let allowing = try DirectClient.testing { try $0.trust.allow(exception, for: "*.example.test") }
        #expect(try await server.refusal(by: allowing) == nil)
    }

    /// OpenSSL 4 has no such groups, so the server cannot offer one.
    static let weaknesses = weakServers.keys.sorted().filter { $0 != "a 224-bit group" || OPENSSL_version_major() < 4 }

    @Test(.needs("openssl"), arguments: weaknesses)
    func aLaxSystemConfigurationChangesNothing(weakness: String) async throws {
        let dhttp = CommandRunner()
        let lax = """
            openssl_conf = init
            [init]
            ssl_conf = ssl
            [ssl]
            system_default = lax
            [lax]
            MinProtocol = TLSv1
            CipherString = ALL:eNULL:@SECLEVEL=0
            SignatureAlgorithms = ECDSA+SHA256:RSA+SHA256:ECDSA+SHA1
            Groups = P-256:P-224
            """
        let environment = ["OPENSSL_CONF": try dhttp.scratch.write("lax.cnf", lax)]
        let server = try TestServer.answering(tls: Self.weakServers[weakness])
        let control = try await Program("openssl").run(
            ["s_client", "-connect", "127.0.0.1:\(server.port)"], environment: environment)
        #expect(control.status == 0, "a client that follows the file does connect")
        #expect(try await dhttp(server.url(), environment: environment).status == 35)
        try await server.waitUntilDisconnected()
        #expect(server.log.value.bytesReceived == 0)
    }

    @Test func aPolicyCanInsistOnTLS13() async throws {
        let policy = TrustPolicy.changing { $0.minimumTLSVersion = .tls13 }
        let client = try DirectClient.testing { try $0.trust.allow(.oldTLSVersions, for: "a.example.test") }
        let older = try TestServer.answering(tls: ServerTLS(maxVersion: TLS1_2_VERSION))
        #expect(try await older.refusal(by: client, under: policy)?.code == .handshakeFailed)
        #expect(try await TestServer.answering().refusal(by: client, under: policy) == nil)
    }

    @Test func cleartextCanBeRefusedButForSomeNames() async throws {
        let plain = try TestServer.answering(tls: nil)
        let client = try DirectClient.testing {
            $0.trust.refusesCleartext = true
            try $0.trust.allow(.cleartext, for: "b.example.test")
        }
        #expect(try await plain.refusal(by: client)?.code == .cleartextRefused)
        #expect(plain.connectionCount == 0)
        #expect(try await plain.refusal(by: client, host: "b.example.test") == nil)
    }

    @Test func endlessRequestsToRenegotiateEndTheConnection() async throws {
        let context = ServerContext(ServerTLS(maxVersion: TLS1_2_VERSION), wire: .http1)
        let listener = try Listener { socket, _ in
            let ssl = SSL_new(context.pointer)
            defer { SSL_free(ssl) }
            SSL_set_fd(ssl, socket.descriptor)
            var request = [UInt8](repeating: 0, count: 4096)
            guard SSL_accept(ssl) == 1, SSL_read(ssl, &request, 4096) > 0 else { return }
            for _ in 0..<3000 where SSL_renegotiate(ssl) == 1 { SSL_do_handshake(ssl) }
            socket.shutDown(SHUT_WR)
            while !socket.receive().isEmpty {}
        }
        var request = try DirectRequest(url: "https://a.example.test:\(listener.endpoint.port)/")
        request.options.addresses = [.loopback]
        #expect(try await DirectClient.testing().failure(of: request).reason.contains("keeps asking to renegotiate"))
        listener.stop()
    }

    @Test func anErrorThatOtherCodeLeftOnTheLoopsThreadIsNotTakenForOurs() async throws {
        let (mayClose, hasClosed, client) = (Latch(), Latch(), DirectClient.testing())
        let server = try TestServer { peer in
            try peer.readRequest()
            try peer.write("HTTP/1.1 200 OK\r\n\r\n")
            try mayClose.block()
            peer.sendCloseNotify()
            hasClosed.open()
        }
        let request = try server.request().with { $0.options.requiresCloseNotify = true }
        await #expect(throws: Never.self) {
            try await withTaskExecutorPreference(client.taskExecutors[0]) {
                try await client.stream(request) { _, body in
                    #expect(X509V3_EXT_nconf(nil, nil, "no such extension", "") == nil)
                    #expect(ERR_peek_error() != 0)
                    // Holding the loop makes this thread the one that reads the close.
                    mayClose.open()
                    try hasClosed.block()
                    for try await _ in body {}
                }
            }
        }
    }
}
