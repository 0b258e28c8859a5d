import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

let bothTLSVersions = [TLS1_2_VERSION, TLS1_3_VERSION]

extension TestCertificate {
    static let issuingAuthority = TestCertificate(authority: "Test Intermediate", issuer: .root)
    static let foreignRoot = TestCertificate(authority: "Foreign Root")
    /// For `a.example.test`, from `issuingAuthority`.
    static let chainedServer = site(issuer: .issuingAuthority)

    /// For `a.example.test`.
    static func site(
        issuer: TestCertificate? = .root, key: KeyKind = .ec("P-256"), digest: String = "SHA256",
        validity: Range<TimeInterval> = -3600..<86_400, _ extensions: [String: String] = [:]
    ) -> TestCertificate {
        TestCertificate(
            names: ["a.example.test"], issuer: issuer, key: key, digest: digest, validity: validity,
            extensions: extensions)
    }

    static func user(_ name: String, issuer: TestCertificate = .root) -> TestCertificate {
        TestCertificate(subject: name, issuer: issuer, extensions: ["extendedKeyUsage": "clientAuth"])
    }

    var publicKeyDER: [UInt8] { Self.output { i2d_PUBKEY_bio($0, key) } }
    var publicKeyPEM: String { Self.output { PEM_write_bio_PUBKEY($0, key) }.text }
    var keyPinText: String { "sha256//" + Data(Digest.sha256.hash(publicKeyDER)).base64EncodedString() }
    var keyPins: PinSet { get throws { try PinSet([Pin(keyPinText)]) } }

    var asIdentity: ClientIdentity {
        get throws {
            try ClientIdentity(certificate: ([self] + intermediates).map(\.pem).joined().bytes, key: keyPEM.bytes)
        }
    }

    func encryptedKey(password: String, asDER: Bool = false) -> [UInt8] {
        let write = asDER ? i2d_PKCS8PrivateKey_bio : PEM_write_bio_PKCS8PrivateKey
        return Self.output { write($0, key, EVP_aes_256_cbc(), password, Int32(password.utf8.count), nil, nil) }
    }

    /// A PKCS#7 message that holds this certificate and `others`. It is a mere bundle unless it is signed.
    func pkcs7Bundle(with others: [TestCertificate] = [], isSigned: Bool = false) -> [UInt8] {
        let message = PKCS7_new()
        defer { PKCS7_free(message) }
        PKCS7_set_type(message, NID_pkcs7_signed)
        PKCS7_content_new(message, NID_pkcs7_data)
        for certificate in [self] + others { PKCS7_add_certificate(message, certificate.x509) }
        if isSigned { PKCS7_add_signature(message, x509, key, EVP_sha256()) }
        return Self.output { i2d_PKCS7_bio($0, message) }
    }

    func pkcs12Archive(password: String) -> [UInt8] {
        let chain = OPENSSL_sk_new_null()
        for link in intermediates { OPENSSL_sk_push(chain, UnsafeRawPointer(link.x509)) }
        let archive = PKCS12_create(password, "test", key, x509, chain, 0, 0, 0, 0, 0)
        defer {
            PKCS12_free(archive)
            OPENSSL_sk_free(chain)
        }
        return Self.output { i2d_PKCS12_bio($0, archive) }
    }
}

extension [UInt8] {
    var base64: String { Data(self).base64EncodedString(options: .lineLength64Characters) }

    func asPEM(_ label: String) -> [UInt8] {
        "-----BEGIN \(label)-----\r\n\(base64)\r\n-----END \(label)-----\r\n".bytes
    }
}

extension ServerTLS {
    /// Also runs `change` on the `SSL_CTX`.
    func configured(_ change: @escaping @Sendable (OpaquePointer) -> Void) -> ServerTLS {
        var tls = self
        tls.configure = { [configure] in
            configure($0)
            change($0)
        }
        return tls
    }

    func limited(toCiphers list: String) -> ServerTLS { configured { SSL_CTX_set_cipher_list($0, list) } }

    /// Insists on a client certificate that leads to the test root.
    var demandingIdentity: ServerTLS {
        configured { context in
            X509_STORE_add_cert(SSL_CTX_get_cert_store(context), TestCertificate.root.x509)
            SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nil)
        }
    }
}

extension TestServer {
    static func presenting(_ certificate: TestCertificate, over wire: Wire = .http1) throws -> TestServer {
        try answering(wire, tls: ServerTLS(certificate: certificate))
    }

    /// Why a request on a new connection is refused, or nil if it is answered. A refusal must have let no byte of HTTP
    /// through, which is judged once the server has read all that came.
    func refusal(
        by client: DirectClient = .testing(), host: String = "a.example.test", under policy: TrustPolicy? = nil,
        sourceLocation: SourceLocation = #_sourceLocation
    ) async throws -> DirectError? {
        var request = try request(host: host)
        (request.options.trust, request.options.reusesConnections) = (policy, false)
        let before = log.value.bytesReceived
        var refusal: DirectError?
        do {
            let response = try await client.send(request)
            #expect(response.body.text == "ok", sourceLocation: sourceLocation)
            #expect(response.metrics.connection?.version == wire.version, sourceLocation: sourceLocation)
        } catch {
            refusal = try #require(error as? DirectError)
        }
        try await waitUntilDisconnected()
        #expect((log.value.bytesReceived == before) == (refusal != nil), sourceLocation: sourceLocation)
        return refusal
    }

    var resumptions: [Bool] { log.value.handshakes.map(\.isResumed) }
}

extension TrustPolicy {
    static func changing(_ change: (inout TrustPolicy) throws -> Void) rethrows -> TrustPolicy {
        var policy = TrustPolicy()
        try change(&policy)
        return policy
    }
}
