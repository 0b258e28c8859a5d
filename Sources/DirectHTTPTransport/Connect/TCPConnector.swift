import DirectHTTPCore

/// Takes one route from `connect` to a trusted channel. No other code hands a channel to a protocol, which is why no
/// request byte can leave before trust is settled.
final class TCPConnector: Connector, ChannelDelegate, TimerTarget {
    let route: Route
    private let worker: Worker
    private(set) var channel: Channel
    /// Where the socket goes: the peer itself, or each of a proxy's addresses until one accepts.
    private var firstHops: ArraySlice<Endpoint>
    private var hopTimer = LoopTimer()
    private var tunnel: TunnelHandshake?
    private var tunnelStatus: Int?
    private let started = Instant.now
    private var completion: Completion?
    private var connected: Instant?
    private var session: TLSSession?
    private var unreadInput: [UInt8] = []
    private lazy var verifier = Verifier(for: route, on: worker.loop)

    private var origin: Origin { route.origin }

    init(
        _ route: Route, proxies: [Endpoint], permit: DescriptorBudget.Permit, worker: Worker,
        completion: @escaping Completion
    ) throws(DirectError) {
        self.route = route
        self.worker = worker
        self.completion = completion
        firstHops = proxies.isEmpty ? [route.peer] : proxies[...]
        channel = try Self.connect(toFirstOf: &firstHops, origin: route.origin, permit: permit, worker: worker)
        watchFirstHop()
    }

    /// Goes on from a channel that already reaches the proxy.
    init(_ route: Route, over channel: Channel, to proxy: Endpoint, worker: Worker, completion: @escaping Completion) {
        self.route = route
        self.worker = worker
        self.completion = completion
        self.channel = channel
        firstHops = [proxy]
        watchFirstHop()
    }

    /// A proxy's addresses take turns instead of racing, so each is given longer than a head start.
    private func watchFirstHop() {
        channel.delegate = self
        let patience = worker.shared.settings.patienceWithOneAddress
        hopTimer.set(at: firstHops.count > 1 ? .now + patience : .never, for: self, on: worker.loop)
    }

    func timerFired() { tryNextHop() }

    private func tryNextHop() {
        let permit = DescriptorBudget.shared.charge(.connection)
        channel.close()
        firstHops.removeFirst()
        perform { () throws(DirectError) in
            channel = try Self.connect(toFirstOf: &firstHops, origin: origin, permit: permit, worker: worker)
            watchFirstHop()
        }
    }

    private static func connect(
        toFirstOf hops: inout ArraySlice<Endpoint>, origin: Origin, permit: DescriptorBudget.Permit, worker: Worker
    )
        throws(DirectError) -> Channel
    {
        while true {
            do {
                let socket = try Socket.connecting(
                    to: hops[hops.startIndex], options: origin.options, keepAlive: worker.shared.settings.keepAlive,
                    permit: permit)
                return try Channel(socket, loop: worker.loop)
            } catch {
                guard hops.count > 1 else { throw error }
                hops.removeFirst()
            }
        }
    }

    var phase: DirectError.Phase { connected == nil ? .connect : .tls }

    func unfinished(_ code: DirectError.Code) -> DirectError {
        let step =
            connected == nil ? "connecting" : verifier.isWaiting ? "judging the certificate" : "the TLS handshake"
        return DirectError(code, "\(step) did not finish", phase: phase)
    }

    func abandon() {
        guard completion.take() != nil else { return }
        verifier.cancel()
        hopTimer.cancel(on: worker.loop)
        channel.close()
    }

    // MARK: The channel

    func channelBecameWritable() {
        guard connected == nil, tunnel == nil else { return }
        hopTimer.cancel(on: worker.loop)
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
        connected = .now
        guard origin.isSecure else { return succeed(origin.options.protocols.allowsHTTP1 ? .http11 : .http2, tls: nil) }
        perform { () throws(DirectError) in
            session = try TLSSession(for: route, shared: worker.shared, output: worker.loop.buffers.encrypted)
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
        case _ where connected == nil && firstHops.count > 1:
            tryNextHop()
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
            let peer = origin.proxy == nil ? firstHops[firstHops.startIndex] : route.peer
            try verifier.judge(session, after: step, at: peer) { [self] failure in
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
        let connected = connected ?? .now
        let timeline = ConnectTimeline(started: started, connected: connected, ready: tls == nil ? connected : .now)
        let firstHop = firstHops[firstHops.startIndex]
        completion.take()?(
            .success(
                NewConnection(
                    carrier: channel, version: version, tls: tls, firstHop: firstHop, timeline: timeline,
                    tunnelStatus: tunnelStatus)))
    }

    private func fail(_ error: DirectError) {
        let completion = completion
        var error = error.during(phase)
        error.tunnelStatus = tunnelStatus ?? tunnel?.status
        abandon()
        completion?(.failure(error))
    }
}
