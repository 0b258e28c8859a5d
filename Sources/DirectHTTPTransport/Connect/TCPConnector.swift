import DirectHTTPCore

/// Takes one route from `connect` to a trusted channel. No other code hands a channel to a protocol, which is why no
/// request byte can leave before trust is settled.
final class TCPConnector: Connector, ChannelDelegate {
    let channel: Channel
    private let verifier: Verifier
    private let route: Route
    private let origin: Origin
    private let worker: Worker
    private var tunnel: TunnelHandshake?
    private var tunnelStatus: Int?
    private let started: Instant
    private var completion: Completion?
    private var connected: Instant?
    private var session: TLSSession?
    private var unreadInput: [UInt8] = []

    convenience init(
        _ route: Route, to origin: Origin, permit: DescriptorBudget.Permit, worker: Worker,
        completion: @escaping Completion
    ) throws(DirectError) {
        let socket = try Socket.connecting(
            to: route.firstHop, options: origin.options, keepAlive: worker.shared.settings.keepAlive, permit: permit)
        self.init(
            route, to: origin, over: try Channel(socket, loop: worker.loop), worker: worker, completion: completion)
    }

    /// `channel` leads to the route's first hop.
    init(_ route: Route, to origin: Origin, over channel: Channel, worker: Worker, completion: @escaping Completion) {
        self.route = route
        self.origin = origin
        self.worker = worker
        started = worker.loop.clock.now
        self.completion = completion
        self.channel = channel
        verifier = Verifier(for: route, to: origin, on: worker.loop)
        channel.delegate = self
    }

    var isJudging: Bool { verifier.isWaiting }
    var nextECHOffer: ECHOffer? { verifier.nextECHOffer }
    var isAddressRefusedByProxy: Bool { tunnel?.isAddressRefused == true }
    var phase: DirectError.Phase { connected == nil ? .connect : .tls }

    func unfinished(_ code: DirectError.Code) -> DirectError {
        let step =
            connected == nil ? "connecting" : verifier.isWaiting ? "judging the certificate" : "the TLS handshake"
        return DirectError(code, "\(step) did not finish", phase: phase)
    }

    func abandon() {
        guard completion.take() != nil else { return }
        verifier.cancel()
        channel.close()
    }

    // MARK: The channel

    func channelBecameWritable() {
        guard connected == nil, tunnel == nil else { return }
        tunnel = origin.proxy?.handshake(for: route.peer)
        if let tunnel { tunnel.opening.withUnsafeBytes(channel.write) } else { reachedServer() }
    }

    private func continueTunnel() throws(DirectError) {
        while let step = try tunnel?.receive(&unreadInput), step != .needsInput {
            guard case .send(let bytes) = step else {
                tunnelStatus = tunnel.take()?.status
                return reachedServer()
            }
            bytes.withUnsafeBytes(channel.write)
        }
    }

    private func reachedServer() {
        connected = worker.loop.clock.now
        guard origin.isSecure else { return succeed(origin.options.protocols.allowsHTTP1 ? .http11 : .http2, tls: nil) }
        perform { () throws(DirectError) in
            session = try TLSSession(
                for: route, to: origin, shared: worker.shared, output: worker.loop.buffers.encrypted)
            try continueHandshake()
        }
    }

    var bytesToCome: Int { 0 }

    func channelReceived(_ bytes: UnsafeRawBufferPointer) {
        unreadInput.append(bytes: bytes)
        perform { () throws(DirectError) in tunnel == nil ? try continueHandshake() : try continueTunnel() }
    }

    func channelEnded(_ end: Channel.End) {
        switch end {
        case _ where tunnel != nil:
            fail(DirectError(.proxyFailed, "the proxy closed the connection before the tunnel was open"))
        case .broken(let error, _) where connected == nil:
            fail(error.explained(.connectFailed, origin.proxy.map { "connect to the proxy \($0.proxy)" } ?? "connect"))
        case .broken(let error, _):
            fail(error.explained(.handshakeFailed, "finish the TLS handshake"))
        case .closed, .tlsFailed:
            fail(DirectError(.handshakeFailed, "the server closed the connection during the TLS handshake"))
        }
    }

    // MARK: The handshake

    private func continueHandshake() throws(DirectError) {
        guard let session, completion != nil else { return }
        defer { channel.flushCiphertext() }
        let step = try session.handshake(consuming: &unreadInput)
        if step == .finished { channel.holdCiphertext() } else { channel.flushCiphertext() }
        // Only now, with the loop's buffer empty, may the caller's code run.
        for line in exchange(&session.keyLines, with: []) { worker.shared.tls.keyLog?(line) }
        try take(step, of: session)
    }

    private func take(_ step: TLSSession.Step, of session: TLSSession) throws(DirectError) {
        switch (step, verifier.trusted) {
        case (.needsInput, _):
            return
        case (.needsIdentity, .some):
            try session.presentIdentity()
            try continueHandshake()
        case (.finished, let trusted?):
            let version = try negotiatedVersion(session)
            session.didSettleTrust(in: trusted)
            channel.secure(with: session)
            succeed(version, tls: session.summary(peer: trusted))
        case (.needsIdentity, nil), (.finished, nil), (.rejectedECH, _):
            try verifier.judge(session, after: step) { [self] failure in
                if let failure { return fail(failure) }
                channel.resumeReading()
                perform { () throws(DirectError) in try take(step, of: session) }
            }
            if verifier.isWaiting { channel.pauseReading() } else { try take(step, of: session) }
        }
    }

    private func negotiatedVersion(_ session: TLSSession) throws(DirectError) -> ProtocolVersion {
        if session.applicationProtocol == "h2" { return .http2 }
        guard origin.options.protocols.allowsHTTP1 else {
            throw DirectError(.handshakeFailed, "the server does not offer HTTP/2", advice: "Allow HTTP/1.1 as well.")
        }
        return .http11
    }

    // MARK: Ending

    private func perform(_ step: () throws(DirectError) -> Void) {
        do { try step() } catch { fail(error) }
    }

    private func succeed(_ version: ProtocolVersion, tls: ConnectionInfo.TLS?) {
        channel.putBack(unreadInput)
        let connected = connected ?? worker.loop.clock.now
        let timeline = ConnectTimeline(
            started: started, connected: connected, ready: tls == nil ? connected : worker.loop.clock.now)
        completion.take()?(
            .success(
                NewConnection(
                    carrier: channel, version: version, tls: tls, timeline: timeline, tunnelStatus: tunnelStatus)))
    }

    private func fail(_ error: DirectError) {
        let completion = completion
        var error = error.during(phase)
        error.tunnelStatus = tunnelStatus ?? tunnel?.status
        abandon()
        completion?(.failure(error))
    }
}
