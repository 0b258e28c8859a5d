import CDirectOpenSSL
import DirectHTTP
import Foundation
import Testing

enum Wire: String, CaseIterable, Sendable {
    case http1, http2

    var version: ProtocolVersion { self == .http1 ? .http11 : .http2 }
}

/// The server's side of TLS.
struct ServerTLS: Sendable {
    var certificate = TestCertificate.server
    /// What is sent after the certificate. Nil sends its intermediates.
    var chain: [TestCertificate]?
    /// Other certificates, by the SNI that selects them.
    var byName: [String: TestCertificate] = [:]
    var maxVersion = TLS1_3_VERSION
    /// Gets the `SSL_CTX`, for whatever else a test needs.
    var configure: @Sendable (OpaquePointer) -> Void = { _ in }
}

/// A server on loopback that runs a script for each connection, and so can send any bytes or frames, stall and reset.
final class TestServer: Sendable {
    typealias Script = @Sendable (Peer) throws -> Void

    /// What the server has seen.
    struct Log: Sendable {
        var requests: [ReceivedRequest] = []
        /// Bytes of HTTP, after decryption.
        var bytesReceived = 0
        var handshakes: [Handshake] = []
    }

    struct Handshake: Sendable {
        let serverName: String?
        let isResumed: Bool
        /// The DER of the client's certificate.
        let clientCertificate: [UInt8]?
    }

    let listener: Listener
    let log = Watched(Log())
    let wire: Wire
    let isSecure: Bool

    /// With nil for `tls` it speaks cleartext.
    init(
        _ wire: Wire = .http1, tls: ServerTLS? = ServerTLS(), address: IPAddress = .loopback, port: UInt16 = 0,
        socketPath: String? = nil, script: @escaping Script
    ) throws {
        self.wire = wire
        isSecure = tls != nil
        let context = tls.map { ServerContext($0, wire: wire) }
        listener = try Listener(address: address, port: port, socketPath: socketPath) { [log] socket, number in
            try script(try Peer(socket: socket, number: number, wire: wire, context: context, log: log))
        }
    }

    /// A well-behaved server that answers each request.
    static func answering(
        _ wire: Wire = .http1, tls: ServerTLS? = ServerTLS(), address: IPAddress = .loopback, port: UInt16 = 0,
        _ answer: @escaping @Sendable (ReceivedRequest) throws -> Answer = { _ in Answer(body: "ok") }
    ) throws -> TestServer {
        try TestServer(wire, tls: tls, address: address, port: port) { try $0.serve(answer) }
    }

    var port: UInt16 { listener.endpoint.port }
    var requests: [ReceivedRequest] { log.value.requests }
    var connectionCount: Int { listener.accepted.value }

    func url(_ path: String = "/", host: String = "a.example.test") -> String {
        "\(isSecure ? "https" : "http")://\(host):\(port)\(path)"
    }

    /// A request with this server's address.
    func request(
        _ path: String = "/", method: RequestMethod = .get, host: String = "a.example.test",
        body: DirectRequest.Body? = nil
    ) throws -> DirectRequest {
        var request = try DirectRequest(method: method, url: url(path, host: host), body: body)
        request.options.addresses = [listener.endpoint.address]
        if !isSecure, wire == .http2 { request.options.protocols = .http2Only }
        return request
    }

    func waitForRequests(_ count: Int) async throws { try await log.wait { $0.requests.count >= count } }

    /// Until every script has returned, which a serving one does when the client closes.
    func waitUntilDisconnected() async throws { try await listener.open.wait { $0.isEmpty } }
}

/// Unchecked: configured in `init` and only read afterwards.
final class ServerContext: @unchecked Sendable {
    let pointer: OpaquePointer = SSL_CTX_new(TLS_server_method())
    private let settings: ServerTLS
    private let alpn: UnsafeMutablePointer<CChar>

    init(_ settings: ServerTLS, wire: Wire) {
        self.settings = settings
        alpn = strdup(wire == .http2 ? "\u{2}h2" : "\u{8}http/1.1")
        let owner = Unmanaged.passUnretained(self).toOpaque()
        SSL_CTX_set_security_level(pointer, 0)
        SSL_CTX_ctrl(pointer, SSL_CTRL_SET_MIN_PROTO_VERSION, 0, nil)
        SSL_CTX_ctrl(pointer, SSL_CTRL_SET_MAX_PROTO_VERSION, Int(settings.maxVersion), nil)
        _ = direct_SSL_CTX_set_mode(pointer, Int(SSL_MODE_NO_AUTO_CHAIN))
        SSL_CTX_set_session_id_context(pointer, "test", 4)
        SSL_CTX_use_certificate(pointer, settings.certificate.x509)
        SSL_CTX_use_PrivateKey(pointer, settings.certificate.key)
        for link in settings.chain ?? settings.certificate.intermediates {
            SSL_CTX_ctrl(pointer, SSL_CTRL_CHAIN_CERT, 1, UnsafeMutableRawPointer(link.x509))
        }
        SSL_CTX_set_cert_cb(
            pointer,
            { ssl, owner in
                let settings = Unmanaged<ServerContext>.fromOpaque(owner!).takeUnretainedValue().settings
                if let name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name),
                    let chosen = settings.byName[String(cString: name)]
                {
                    SSL_use_cert_and_key(ssl, chosen.x509, chosen.key, nil, 1)
                }
                return 1
            }, owner)
        SSL_CTX_set_alpn_select_cb(
            pointer,
            { _, chosen, length, offered, offeredLength, owner in
                let alpn = Unmanaged<ServerContext>.fromOpaque(owner!).takeUnretainedValue().alpn
                let ours = UnsafeRawBufferPointer(start: alpn, count: strlen(alpn)).assumingMemoryBound(to: UInt8.self)
                guard UnsafeBufferPointer(start: offered, count: Int(offeredLength)).contains(ours) else {
                    return SSL_TLSEXT_ERR_NOACK
                }
                (chosen!.pointee, length!.pointee) = (ours.baseAddress! + 1, ours[0])
                return SSL_TLSEXT_ERR_OK
            }, owner)
        settings.configure(pointer)
    }

    deinit {
        SSL_CTX_free(pointer)
        free(alpn)
    }
}

extension DirectClient {
    /// Trusts the test root, and can reach no name that the test has not given an address.
    static func testing() -> DirectClient { testing { _ in } }

    static func testing(_ change: (inout Configuration) throws -> Void) rethrows -> DirectClient {
        var configuration = Configuration()
        configuration.trust.defaultPolicy.anchors = TestCertificate.root.anchors
        configuration.resolving.usesSystemResolver = false
        configuration.options.silenceTimeout = .seconds(testTimeout)
        configuration.options.connectTimeout = .seconds(testTimeout)
        try change(&configuration)
        return DirectClient(configuration: configuration)
    }

    /// The error that a request fails with.
    func failure(of request: DirectRequest, sourceLocation: SourceLocation = #_sourceLocation) async throws
        -> DirectError
    {
        try await #require(throws: DirectError.self, sourceLocation: sourceLocation) { try await send(request) }
    }
}

extension DirectRequest {
    func with(_ change: (inout DirectRequest) throws -> Void) rethrows -> DirectRequest {
        var request = self
        try change(&request)
        return request
    }
}
