import CDirectOpenSSL
import DirectHTTPCore

/// The owner of one TLS connection's state. It reads and writes the engine's buffers and never sees the socket.
final class TLSSession {
    enum Step: Equatable {
        case needsInput
        /// The server asked for a certificate. The handshake waits, so that none is shown to an impostor.
        case needsIdentity
        case finished
        /// The handshake is over, with a server that could not decrypt the inner ClientHello.
        case rejectedECH(retryConfigs: [UInt8])
    }

    static let largestRecord = 16 << 10
    /// OpenSSL answers each request to renegotiate, or for a certificate. The answers pile up if the server does not read.
    private static let maxReplyBytes = 64 << 10

    let ssl: OpaquePointer
    private let route: Route
    private let origin: Origin
    private let shared: Transport.Shared
    private let output: OutputBuffer
    private var input = UnsafeRawBufferPointer.empty
    private var hasReceivedData = false
    private var replyBytes = 0
    private var holdsSpareBuffer = false
    /// The secrets of the handshake, for the key log.
    var keyLines: [String] = []
    private var offered: SessionCache.Entry?
    private var peer: TrustedPeer?
    private var echRejection: ECHRejection?
    /// Under TLS 1.2 the ticket comes before the server has been judged.
    private var earlyTicket: SessionCache.Ticket?
    private var hasAnsweredCertificateRequest = false
    /// Until the server goes on regardless.
    private var hasRefusedRenegotiation = false
    private var hasFailed = false

    init(for route: Route, to origin: Origin, shared: Transport.Shared, output: OutputBuffer) throws(DirectError) {
        let context = try shared.tls.context(for: origin.trust.exceptions)
        guard let ssl = SSL_new(context.pointer) else { throw .tlsSetUp }
        self.ssl = ssl
        self.route = route
        self.origin = origin
        self.shared = shared
        self.output = output
        if !route.isQUIC {
            guard let bio = BIO_new(Self.bufferMethod) else { throw .tlsSetUp }
            BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
            BIO_set_init(bio, 1)
            SSL_set_bio(ssl, bio, bio)
        }
        SSL_set_connect_state(ssl)
        guard SSL_set_ex_data(ssl, Self.ownerIndex, Unmanaged.passUnretained(self).toOpaque()) == 1,
            configure()
        else { throw .tlsSetUp }
        try offerGroups(under: origin.trust.policy.postQuantum ?? .automatic)
        try route.ech.apply(to: ssl)
        if route.ech.config != nil { echRejection = ECHRejection(watching: ssl) }
        offered = resumesSessions ? shared.sessions.take(for: route, to: origin) : nil
        // If the session is not taken, the handshake is a full one and the server is judged anew.
        if let offered { SSL_set_session(ssl, offered.ticket.pointer) }
    }

    deinit {
        // Without this, OpenSSL bars the session from being resumed whenever the peer closed first.
        if !hasFailed { SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN) }
        SSL_free(ssl)
    }

    /// With ECH, OpenSSL 4.0 writes a ticket in a way that other servers refuse.
    private var resumesSessions: Bool { origin.options.resumesSessions && route.ech.config == nil }

    private func offerGroups(under policy: PostQuantumPolicy) throws(DirectError) {
        let lists = policy == .required ? ["X25519MLKEM768"] : TLSContexts.classicGroups
        defer { ERR_clear_error() }
        guard policy != .automatic, !lists.contains(where: { direct_SSL_set1_groups_list(ssl, $0) == 1 }) else {
            return
        }
        throw DirectError(.invalidConfiguration, "this OpenSSL lacks \(lists[0])", advice: "Use OpenSSL 3.5 or later.")
    }

    private func configure() -> Bool {
        let policy = origin.trust.policy
        let protocols = route.isQUIC ? .http3Only : route.isHTTP1Only ? .http1Only : origin.options.protocols
        if origin.options.identity != nil, protocols.allowsHTTP1 { SSL_set_post_handshake_auth(ssl, 1) }
        let isLegacy = origin.trust.exceptions.contains(.oldTLSVersions) && policy.minimumTLSVersion == .tls12
        // A server of TLS 1.2 could use neither, and would show its certificate to all.
        let needsTLS13 = route.isQUIC || route.ech.config != nil || policy.postQuantum == .required
        let oldest = needsTLS13 ? TLS1_3_VERSION : isLegacy ? TLS1_VERSION : policy.minimumTLSVersion.wireValue
        // Asking for SCTs also asks for a staple, which may carry some.
        let asksForTimestamps = policy.stapling != .ignored || !policy.transparency.isEmpty
        let offer = Array(
            ((route.isQUIC ? "\u{2}h3" : "") + (protocols.allowsHTTP2 ? "\u{2}h2" : "")
                + (protocols.allowsHTTP1 ? "\u{8}http/1.1" : "")).utf8)
        return direct_SSL_set_min_proto_version(ssl, oldest) == 1
            && direct_SSL_set_max_proto_version(ssl, origin.options.maximumTLSVersion.wireValue) == 1
            && SSL_set_alpn_protos(ssl, offer, UInt32(offer.count)) == 0
            && origin.serverName.map { direct_SSL_set_tlsext_host_name(ssl, $0) == 1 } ?? true
            && (policy.stapling == .ignored || direct_SSL_set_tlsext_status_type(ssl, TLSEXT_STATUSTYPE_ocsp) == 1)
            && (!asksForTimestamps || SSL_enable_ct(ssl, Int32(SSL_CT_VALIDATION_PERMISSIVE)) == 1)
    }

    // MARK: The handshake

    /// Leaves in `bytes` what the handshake did not need.
    func handshake(consuming bytes: inout [UInt8]) throws(DirectError) -> Step {
        ERR_clear_error()
        let (result, unread) = bytes.withUnsafeBytes { bytes in
            input = bytes
            return (SSL_do_handshake(ssl), input.take(.max).count)
        }
        bytes.removeFirst(bytes.count - unread)
        switch SSL_get_error(ssl, result) {
        case SSL_ERROR_NONE: return try stepAfterSuccess()
        case SSL_ERROR_WANT_READ: return .needsInput
        case SSL_ERROR_WANT_X509_LOOKUP: return .needsIdentity
        default: return try stepAfterFailure()
        }
    }

    func stepAfterSuccess() throws(DirectError) -> Step {
        guard route.ech.isUnaccepted(on: ssl) else { return .finished }
        hasFailed = true
        throw DirectError(.echFailed, "the handshake finished without ECH")
    }

    func stepAfterFailure() throws(DirectError) -> Step {
        guard let configs = echRejection?.takeRetryConfigs() else { throw failure(.handshakeFailed) }
        hasFailed = true
        return .rejectedECH(retryConfigs: configs)
    }

    /// The verified peer that was stored with the session, if the server resumed it.
    var resumedPeer: TrustedPeer? { SSL_session_reused(ssl) == 1 ? offered?.peer : nil }

    var evidence: Evidence {
        defer { ERR_clear_error() }
        var staple: UnsafePointer<UInt8>?
        let stapleSize = direct_SSL_get_tlsext_status_ocsp_resp(ssl, &staple)
        return Evidence(
            certificates: OpenSSL.elements(of: SSL_get_peer_cert_chain(ssl)).map(Certificate.init(sharing:)),
            staple: stapleSize > 0 ? Array(UnsafeBufferPointer(start: staple, count: stapleSize)) : nil,
            timestamps: OpenSSL.elements(of: SSL_get0_peer_scts(ssl)).map(SignedTimestamp.init))
    }

    /// Answers the server's request with our certificate, or with none.
    func presentIdentity() throws(DirectError) {
        hasAnsweredCertificateRequest = true
        guard let identity = origin.options.identity else { return }
        guard SSL_use_certificate(ssl, identity.chain[0].pointer) == 1,
            SSL_use_PrivateKey(ssl, identity.key.pointer) == 1,
            identity.chain.dropFirst().allSatisfy({ direct_SSL_add1_chain_cert(ssl, $0.pointer) == 1 })
        else {
            throw DirectError(.invalidIdentity, "the client certificate cannot be used: \(OpenSSL.takeError().text)")
        }
    }

    /// Returns what OpenSSL's certificate callback does: 1 to go on, -1 to wait and 0 to fail.
    private func answerCertificateRequest() -> Int32 {
        // The chain is then the public name's, whose holder is shown no certificate.
        guard peer != nil || !route.ech.isUnaccepted(on: ssl) else { return 1 }
        guard peer != nil else { return hasAnsweredCertificateRequest ? 1 : -1 }
        // A request after the handshake comes from a server that is trusted by now. HTTP/2 forbids it (RFC 8740).
        guard applicationProtocol != "h2", !route.isQUIC else { return 0 }
        hasReceivedData = false
        return hasAnsweredCertificateRequest || (try? presentIdentity()) != nil ? 1 : 0
    }

    /// For QUIC, whose data does not pass here. An alert after it is no verdict on our certificate.
    func noteAnswer() { hasReceivedData = true }

    func didSettleTrust(in peer: TrustedPeer) {
        self.peer = peer
        offered = nil
        if let ticket = earlyTicket.take() { keep(ticket) }
    }

    private func keep(_ ticket: SessionCache.Ticket) {
        holdsSpareBuffer = true
        guard let peer else {
            earlyTicket = ticket
            return
        }
        if resumesSessions { shared.sessions.store(.init(ticket: ticket, peer: peer), for: route, to: origin) }
    }

    var applicationProtocol: String? {
        var (name, count): (UnsafePointer<UInt8>?, UInt32) = (nil, 0)
        SSL_get0_alpn_selected(ssl, &name, &count)
        return count > 0
            ? String(decoding: UnsafeBufferPointer(start: name, count: Int(count)), as: UTF8.self).printable : nil
    }

    func summary(peer: TrustedPeer) -> ConnectionInfo.TLS {
        var summary = ConnectionInfo.TLS(
            version: OpenSSL.text(SSL_get_version(ssl)) ?? "",
            cipher: OpenSSL.text(SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl))) ?? "",
            serverName: origin.serverName, applicationProtocol: applicationProtocol,
            isResumed: SSL_session_reused(ssl) == 1
        ) { peer.chain.map(\.facts) }
        summary.ech = route.ech.outcome
        summary.keyExchange = OpenSSL.text(direct_SSL_group_name(ssl))
        summary.wantsClientCertificate = hasAnsweredCertificateRequest
        if !summary.isResumed {
            let evidence = evidence
            summary.timestampCount = evidence.timestamps.count
            summary.hasStaple = evidence.staple != nil
        }
        return summary
    }

    // MARK: Records

    enum Encryption {
        case done
        /// Part of a ticket or a key update has come, and OpenSSL writes nothing until it has the rest.
        case needsInput
        case failed
    }

    func encrypt(_ bytes: UnsafeRawBufferPointer) -> Encryption {
        var written = 0
        replyBytes = 0
        guard !bytes.isEmpty, SSL_write_ex(ssl, bytes.baseAddress, bytes.count, &written) != 1 else { return .done }
        ERR_clear_error()
        guard SSL_in_init(ssl) == 0 || SSL_want(ssl) != SSL_READING else { return .needsInput }
        hasFailed = true
        return .failed
    }

    /// Consumes all of `bytes`; OpenSSL keeps an unfinished record. Returns how the stream ended, if it has.
    func decrypt(_ bytes: UnsafeRawBufferPointer, into plaintext: OutputBuffer) -> Channel.End? {
        // The thread is shared, and an error that other code left in its queue would be taken for ours.
        if ERR_peek_error() != 0 { ERR_clear_error() }
        let pending = output.count
        let end = readRecords(bytes, into: plaintext)
        guard output.count > pending else { return end }
        replyBytes += output.count - pending
        hasRefusedRenegotiation = SSL_version(ssl) < TLS1_3_VERSION
        guard end == nil, replyBytes > Self.maxReplyBytes else { return end }
        hasFailed = true
        return .tlsFailed(DirectError(.receiveFailed, "the server keeps asking to renegotiate TLS"))
    }

    private func readRecords(_ bytes: UnsafeRawBufferPointer, into plaintext: OutputBuffer) -> Channel.End? {
        input = bytes
        defer { input = .empty }
        // Each read returns a whole record, so none is needed just to learn that nothing is left.
        while !input.isEmpty {
            var count = 0
            let space = plaintext.space(Self.largestRecord)
            guard SSL_read_ex(ssl, space.baseAddress, space.count, &count) == 1 else {
                if SSL_want(ssl) == SSL_READING, input.isEmpty { return nil }
                if SSL_get_error(ssl, 0) == SSL_ERROR_ZERO_RETURN { return end(isConfirmed: true) }
                return .tlsFailed(failure(.receiveFailed))
            }
            plaintext.commit(count)
            hasReceivedData = true
            hasRefusedRenegotiation = false
            // Reading a ticket sets up a write buffer, which OpenSSL would keep until the next write. Freeing is safe
            // only here, between two records.
            if holdsSpareBuffer, input.isEmpty { holdsSpareBuffer = SSL_free_buffers(ssl) != 1 }
        }
        return nil
    }

    /// What the peer's closing means.
    func end(isConfirmed: Bool) -> Channel.End {
        if hasRefusedRenegotiation { return .tlsFailed(TLSFailure.renegotiation) }
        guard !isConfirmed, OpenSSL.text(SSL_rstate_string(ssl)) == "RB" else {
            return .closed(isConfirmed: isConfirmed)
        }
        return .tlsFailed(DirectError(.truncatedResponse, "the connection closed in the middle of a TLS record"))
    }

    func announceClose() {
        guard !hasFailed else { return }
        // The connection closes whether or not the alert could be written.
        SSL_shutdown(ssl)
        ERR_clear_error()
    }

    func failure(_ code: DirectError.Code) -> DirectError {
        hasFailed = true
        guard !hasRefusedRenegotiation else {
            ERR_clear_error()
            return TLSFailure.renegotiation
        }
        // OpenSSL sends no certificate, and chooses no signature, if the server takes none that the key can make.
        var signature: Int32 = 0
        let offer: TLSFailure.Offer =
            origin.options.identity.map {
                SSL_get_signature_type_nid(ssl, &signature) == 1 ? .sent : .unfit(keyKind: $0.chain[0].keyKind)
            } ?? .none
        // TLS 1.3 finishes the handshake before the server has judged us, so its refusal is the first thing read.
        let isAwaitingVerdict = hasAnsweredCertificateRequest && !hasReceivedData
        return TLSFailure.take(as: code, isAwaitingVerdict: isAwaitingVerdict, offer: offer)
    }
}

// MARK: Callbacks

extension TLSSession {
    private static func withOwner<Result>(ofBIO bio: OpaquePointer?, _ body: (TLSSession) -> Result)
        -> Result
    {
        Unmanaged<TLSSession>.fromOpaque(BIO_get_data(bio))._withUnsafeGuaranteedRef(body)
    }

    private static let ownerIndex = direct_SSL_get_ex_new_index()

    private static func owner(of ssl: OpaquePointer?) -> TLSSession {
        Unmanaged<TLSSession>.fromOpaque(SSL_get_ex_data(ssl, ownerIndex)).takeUnretainedValue()
    }

    static func installCallbacks(on context: OpaquePointer, logsKeys: Bool) {
        SSL_CTX_sess_set_new_cb(context) { ssl, session in
            if let session { TLSSession.owner(of: ssl).keep(SessionCache.Ticket(owning: session)) }
            return 1
        }
        SSL_CTX_set_cert_cb(context, { ssl, _ in TLSSession.owner(of: ssl).answerCertificateRequest() }, nil)
        guard logsKeys else { return }
        SSL_CTX_set_keylog_callback(context) { ssl, line in
            let session = TLSSession.owner(of: ssl)
            if let line = OpenSSL.text(line), session.peer == nil { session.keyLines.append(line) }
        }
    }

    /// Written once and only read afterwards.
    nonisolated(unsafe) private static let bufferMethod: OpaquePointer? = {
        let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "DirectHTTP buffers")
        BIO_meth_set_write_ex(method) { bio, bytes, count, written in
            TLSSession.withOwner(ofBIO: bio) { $0.output.append(UnsafeRawBufferPointer(start: bytes, count: count)) }
            written?.pointee = count
            return 1
        }
        BIO_meth_set_read_ex(method) { bio, buffer, capacity, read in
            let bytes = TLSSession.withOwner(ofBIO: bio) { $0.input.take(capacity) }
            UnsafeMutableRawBufferPointer(start: buffer, count: capacity).copyMemory(from: bytes)
            read?.pointee = bytes.count
            if bytes.isEmpty { direct_BIO_set_retry_read(bio) } else { BIO_clear_flags(bio, .max) }
            return bytes.isEmpty ? 0 : 1
        }
        BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
        return method
    }()
}
