import DirectHTTPCore

/// Carries many exchanges over HTTP/2. All frames of one turn of the loop leave in one write.
///
/// The connection's window is credited on receipt and a stream's when its reader has taken the bytes, so a slow
/// reader holds back its own stream and no other.
final class HTTP2Connection: Connection, ChannelDelegate, LoopWork, TimerTarget {
    let maxWindow: Int
    private(set) var roundTrip = Interval.zero

    private let channel: Channel
    private let loop: EventLoop
    private let pooled: PooledConnection
    private let session: HTTP2Session
    private let maxStreams: Int
    private let opened: Instant
    private var pings: PingRule
    private var streams = StreamTable()
    private var block = HeaderBlock()
    private var blockOwner: Exchange?
    /// Exchanges that this read has brought something for.
    private var unpublished: [Exchange] = []
    /// Exchanges that this flush has taken some of the body from.
    private var uploading: [Exchange] = []
    /// Exchanges that were answered early and have now written all, until a PING shows that the server has read it.
    /// Closing before that would reset the connection and take the end of the upload with it.
    private var unconfirmed: [Exchange] = []
    private var lastReceived: Instant
    private var lastSentStream: Int32 = 0
    private var pingTimer = LoopTimer()
    private var isFlushScheduled = false
    private var isClosed = false
    private var hasAnswered = false
    private var refusalsInARow = 0
    private var isRetiring = false
    /// From then on a body that will be collected gets a larger window with the request, which spares it a round trip.
    private var carriesLargeBodies = false
    /// WebSocket handshakes, until the server's settings have come and say whether it takes them. Nil afterwards.
    private var awaitingSettings: [Exchange]? = []
    private var hasPeerSettings = false
    private var capacity: Int
    private var peerGoAway: (lastStream: Int32, code: HTTP2ErrorCode)?
    private var protocolFailure: String?

    /// Until the server's settings arrive, assume the least that RFC 9113, section 6.5.2, recommends.
    static func initialCapacity(_ settings: ConnectionConfiguration) -> Int { min(100, settings.maxHTTP2Streams) }

    init(channel: Channel, pooled: PooledConnection, settings: ConnectionConfiguration) {
        self.channel = channel
        self.pooled = pooled
        loop = channel.loop
        lastReceived = loop.now
        capacity = Self.initialCapacity(settings)
        maxStreams = settings.maxHTTP2Streams
        opened = loop.clock.now
        pings = PingRule(after: Interval(settings.http2PingAfter), timeout: Interval(settings.http2PingTimeout))
        maxWindow = settings.streamWindow
        session = HTTP2Session(
            streamWindow: ReceiveWindow(limit: maxWindow).size,
            connectionWindow: settings.connectionWindow)
        session.delegate = self
        channel.delegate = self
        scheduleFlush()
    }

    // MARK: Exchanges

    func start(_ exchange: Exchange) {
        guard !exchange.head.isWebSocket || session.peerTakesWebSockets else {
            guard awaitingSettings?.append(exchange) == nil else { return }
            exchange.fail(refusal(.http1Required))
            return pooled.release()
        }
        guard let id = session.submit(exchange.head, hasBody: exchange.hasBody, scratch: loop.buffers.composed)
        else {
            exchange.connectionLost(DirectError(.http2ConnectionFailed, "the connection has no stream numbers left"))
            pooled.retire()
            return pooled.release()
        }
        exchange.streamID = id
        streams.insert(exchange)
        channel.wakeAtOnce()
        if loop.now - lastReceived >= pings.after { probe() }
        scheduleFlush()
    }

    func hasSent(_ exchange: Exchange) -> Bool { exchange.streamID != 0 && exchange.streamID <= lastSentStream }

    func resumeUpload(of exchange: Exchange) {
        session.resumeData(on: exchange.streamID)
        scheduleFlush()
    }

    func sendNow(for exchange: Exchange) {
        session.resumeData(on: exchange.streamID)
        runOnLoop()
    }

    func grant(_ count: Int, to exchange: Exchange) {
        session.grant(count, to: exchange.streamID)
        scheduleFlush()
    }

    func widenWindow(of exchange: Exchange) {
        carriesLargeBodies = true
        session.setWindow(of: exchange.streamID, to: exchange.window.size)
        scheduleFlush()
    }

    func abandon(_ exchange: Exchange, timedOut: Bool) {
        if let index = awaitingSettings?.firstIndex(where: { $0 === exchange }) {
            awaitingSettings?.remove(at: index)
            return pooled.release()
        }
        guard takeUnconfirmed(exchange.streamID) == nil, detach(exchange.streamID) != nil, !isClosed else { return }
        session.reset(exchange.streamID, code: .cancel)
        // A caller who gave up on a silent connection may be the only sign that a middlebox has dropped it.
        if timedOut || loop.now - lastReceived >= pings.timeout { probe() }
        if timedOut { pooled.setCapacity(0) }
        scheduleFlush()
    }

    private func detach(_ stream: Int32) -> Exchange? {
        guard let exchange = streams.detach(stream) else { return nil }
        pooled.exchangeLeft()
        return exchange
    }

    private func takeUnconfirmed(_ stream: Int32) -> Exchange? {
        guard let index = unconfirmed.firstIndex(where: { $0.streamID == stream }) else { return nil }
        defer { pooled.exchangeLeft() }
        return unconfirmed.remove(at: index)
    }

    // MARK: Health

    var sendProgress: SendProgress { channel.sendProgress }

    func checkPeer() -> Instant {
        if !pingTimer.isSet, pings.isKeepAliveDue(silentSince: lastReceived, now: loop.now) {
            probe()
            scheduleFlush()
        }
        return loop.now + pings.after
    }

    private func probe() {
        guard !pingTimer.isSet else { return }
        session.ping()
        pingTimer.set(at: pings.sent(behind: channel.sendProgress, now: loop.now), for: self, on: loop)
    }

    func timerFired() {
        if let next = pings.nextLook(given: channel.sendProgress, now: loop.now) {
            return pingTimer.set(at: next, for: self, on: loop)
        }
        tearDown(
            DirectError(
                .receiveFailed, "the server did not answer a PING within \(pings.timeout)",
                setting: .http2PingTimeout))
    }

    // MARK: The channel

    /// Any stream may be served next, so it is the least that one of them has left and may send.
    var bytesToCome: Int {
        guard !pingTimer.isSet, unconfirmed.isEmpty else { return 0 }
        return streams.least {
            session.isSending(on: $0.streamID) ? 0 : min($0.bodyBytesToCome, session.credit(of: $0.streamID))
        }
    }

    func channelReceived(_ bytes: UnsafeRawBufferPointer) {
        lastReceived = loop.now
        if pingTimer.isSet {
            pingTimer.cancel(on: loop)
            pooled.setCapacity(capacity)
        }
        let failure = session.receive(bytes) ?? (isFlooded ? "it provokes replies faster than it reads them" : nil)
        // A head that its reader has not seen can still be taken back, and its request sent again.
        if failure == nil, !session.wantsInput { runOnLoop() }
        for exchange in unpublished { exchange.publish() }
        unpublished.removeAll(keepingCapacity: true)
        if hasPeerSettings, !isClosed { for exchange in awaitingSettings.take() ?? [] { start(exchange) } }
        guard let failure else { return scheduleFlush() }
        protocolFailure = failure
        sayGoodbye(.enhanceYourCalm)
    }

    /// nghttp2 bounds its unsent acknowledgements at a thousand, but not the resets with which it refuses pushes.
    /// A stream of our own queues three frames at most.
    private var isFlooded: Bool { session.queuedFrameCount > 2000 + 3 * streams.count }

    func channelBecameWritable() { scheduleFlush() }

    func channelEnded(_ end: Channel.End) { tearDown(end.error) }

    private func scheduleFlush() {
        if !exchange(&isFlushScheduled, with: true) { loop.schedule(self) }
    }

    func runOnLoop() {
        isFlushScheduled = false
        // Frames stay in nghttp2 while the socket is full, where its own limits on a flooding peer apply.
        guard !isClosed, channel.isWritable else { return isRetiring ? tearDown(nil) : () }
        if flush() {
            scheduleFlush()
        } else if session.isOver {
            if protocolFailure != nil { channel.closeAfterFlushing() }
            tearDown(nil)
        } else if isRetiring {
            sayGoodbye(.none)
        }
    }

    private func flush() -> Bool {
        let output = loop.buffers.composed
        let hasMore = session.send(into: output, upTo: channel.writeSize)
        channel.write(output.bytes)
        output.removeAll()
        while let exchange = uploading.popLast() { exchange.reportUpload() }
        return hasMore
    }

    // MARK: Closing

    /// This can be called from within one of the session's callbacks, so the closing itself waits for the flush.
    func closeWhenQuiet() {
        isRetiring = true
        pooled.leavePool()
        scheduleFlush()
    }

    func close(failingWith error: DirectError) {
        for exchange in streams.exchanges + unconfirmed + (awaitingSettings ?? []) { exchange.abort(error) }
        sayGoodbye(.none)
    }

    private func sayGoodbye(_ code: HTTP2ErrorCode) {
        guard !isClosed else { return }
        session.goAway(code: code)
        _ = flush()
        if code != .none { channel.closeAfterFlushing() }
        tearDown(nil)
    }

    private func tearDown(_ error: DirectError?) {
        guard !exchange(&isClosed, with: true) else { return }
        pingTimer.cancel(on: loop)
        if channel.delegate != nil { channel.close() }
        pooled.leavePool()
        let culprit = blockOwner.take()
        let wasShared = streams.count > 1
        let streamless = exchange(&unconfirmed, with: []) + (awaitingSettings.take() ?? [])
        for exchange in exchange(&streams, with: StreamTable()).exchanges + streamless {
            if let protocolFailure, !exchange.isOnlyUploading {
                let error = DirectError(
                    .http2ConnectionFailed, "the server broke the HTTP/2 protocol (\(protocolFailure))")
                exchange.fail(error, loss: wasShared && exchange !== culprit ? .sharedConnectionBroke : nil)
            } else if let code = peerGoAway?.code, code != .none {
                // Streams up to the last one of a GOAWAY may have been processed, whatever its code.
                if code == .http1Required { _ = pooled.fallBackToHTTP1() }
                exchange.connectionLost(
                    DirectError(.http2ConnectionFailed, "the server ended the connection with \(code)"))
            } else {
                exchange.connectionLost(error ?? exchange.errorForClose)
            }
        }
    }
}

// MARK: Frames

extension HTTP2Connection: HTTP2SessionDelegate {
    func headerBlockBegan(on stream: Int32) {
        blockOwner = streams[stream]
        if let blockOwner { block.begin(limits: blockOwner.options.limits) }
    }

    func headerReceived(name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer, on _: Int32) -> Bool {
        guard let exchange = blockOwner else { return false }
        do { try block.add(name: name, value: value) } catch {
            refuse(exchange, because: error)
            return false
        }
        return true
    }

    private func refuse(_ exchange: Exchange, because error: DirectError) {
        guard error.isMalformed else { return exchange.abort(error) }
        session.reset(exchange.streamID, code: .protocolError)
        detach(exchange.streamID)?.fail(error)
        scheduleFlush()
    }

    func dataReceived(_ bytes: UnsafeRawBufferPointer, on stream: Int32) {
        session.grantToConnection(bytes.count)
        guard let exchange = streams[stream] else { return }
        exchange.madeProgress()
        do throws(DirectError) {
            try streams.withResponse(on: stream) { response throws(DirectError) in
                try response.receiveBody(count: bytes.count)
            }
            try exchange.receive(body: bytes)
        } catch { refuse(exchange, because: error) }
        markUnpublished(exchange)
    }

    func frameReceived(_ frame: HTTP2Session.Frame) {
        switch frame.kind {
        case .headers:
            guard let exchange = blockOwner.take() else { return }
            exchange.received(frame.size)
            do { try receiveBlock(for: exchange) } catch { return refuse(exchange, because: error) }
            if frame.endsStream { finish(exchange) }
        case .data:
            guard let exchange = streams[frame.stream] else { return }
            // Empty frames are no progress, or they could keep a request alive for ever.
            exchange.received(frame.size, isProgress: false)
            if frame.endsStream { finish(exchange) }
        case .settings(let isAcknowledgement):
            if !isAcknowledgement { hasPeerSettings = true }
            if isAcknowledgement, roundTrip == .zero { roundTrip = loop.now - opened }
            capacity = min(session.peerStreamLimit, maxStreams)
            pooled.setCapacity(capacity)
        case .goAway(let lastStream, let code):
            peerGoAway = (lastStream, code)
            pooled.retire()
        case .pingAcknowledged(let stream):
            takeUnconfirmed(stream)?.finish()
        case .reset:
            if streams[frame.stream]?.isOnlyUploading == true { detach(frame.stream)?.finish() }
        case .other:
            break
        }
    }

    func frameSent(_ frame: HTTP2Session.Frame) {
        switch frame.kind {
        case .headers, .data:
            lastSentStream = max(lastSentStream, frame.stream)
            streams[frame.stream]?.sent(frame.size)
            if carriesLargeBodies, let exchange = streams[frame.stream], exchange.options.isCollected {
                exchange.growWindow(to: 2 << 20, on: self)
            }
        case .reset(let code):
            // We detach a stream before we reset it, so this one nghttp2 has reset on its own.
            detach(frame.stream)?.fail(DirectError(.http2StreamFailed, "the response is malformed (\(code))"))
        case .goAway(_, let code) where code != .none:
            protocolFailure = protocolFailure ?? code.description
        case .goAway, .settings, .pingAcknowledged, .other:
            break
        }
    }

    func nextData(upTo count: Int, for stream: Int32) -> Upload.Piece? {
        guard let exchange = streams[stream] else { return nil }
        if uploading.last !== exchange { uploading.append(exchange) }
        do { return try exchange.nextUpload(upTo: count) } catch {
            exchange.abort(error)
            return nil
        }
    }

    func trailers(for stream: Int32) -> HeaderFields? { streams[stream]?.upload?.trailers }

    /// An exchange that has not seen END_STREAM has failed, whatever the code says.
    func streamClosed(_ stream: Int32, code: HTTP2ErrorCode) {
        guard let entry = streams.remove(stream) else { return }
        if let exchange = entry.exchange, exchange.isOnlyUploading {
            unconfirmed.append(exchange)
            session.ping(for: stream)
        } else if let exchange = entry.exchange {
            let isRefusal = (code == .refusedStream || code == .http1Required) && exchange.status == nil
            exchange.fail(
                isRefusal
                    ? refusal(code)
                    : ExchangeFailure(DirectError(.http2StreamFailed, "the server reset the stream with \(code)")))
            pooled.exchangeLeft()
        }
        pooled.slotFreed()
    }

    private func receiveBlock(for exchange: Exchange) throws(DirectError) {
        let part = try streams.withResponse(on: exchange.streamID) { response throws(DirectError) in
            try response.receive(block, version: .http2, answering: exchange.head, limits: exchange.options.limits)
        }
        if case .interim(let status) = part { exchange.receiveInterim(status: status) }
        guard case .head(let head) = part else { return }
        hasAnswered = true
        refusalsInARow = 0
        exchange.receive(head)
        // WebSockets hold their streams for long, so a connection that is full of them makes way for another.
        if head.status.code == 421 || (exchange.isUpgraded && streams.count >= capacity) { pooled.retire() }
        markUnpublished(exchange)
    }

    private func finish(_ exchange: Exchange) {
        let trailers: HeaderFields
        do throws(DirectError) {
            trailers =
                try streams.withResponse(on: exchange.streamID) { response throws(DirectError) in try response.end() }
                ?? HeaderFields()
        } catch { return refuse(exchange, because: error) }
        if exchange.hasBody, session.isSending(on: exchange.streamID) || !channel.isWritable,
            exchange.continuesUpload(afterResponseWith: trailers)
        {
            return
        }
        guard detach(exchange.streamID) != nil else { return }
        // The request was turned down, so the rest of the upload is of no use. Only a reset closes our half.
        if exchange.hasBody, session.isSending(on: exchange.streamID) {
            session.reset(exchange.streamID, code: .cancel)
        }
        exchange.finish(trailers: trailers)
    }

    private func refusal(_ reason: HTTP2ErrorCode) -> ExchangeFailure {
        if reason == .http1Required || peerGoAway?.code == .http1Required {
            let error = DirectError(
                .http2StreamFailed, "the server requires HTTP/1.1 for this request", advice: "Allow HTTP/1.1 as well.")
            return ExchangeFailure(error, pooled.fallBackToHTTP1() ? .lost(.http1Required) : .other)
        }
        var error = DirectError(.http2StreamFailed, "the server refused the stream")
        if let (lastStream, code) = peerGoAway {
            if code != .none {
                error = DirectError(.http2ConnectionFailed, "the server ended the connection with \(code)")
            }
            return ExchangeFailure(
                error, .lost(.unprocessed(connectionMadeProgress: hasAnswered || (1..<Int32.max).contains(lastStream))))
        }
        let wasOverLimit = streams.count >= capacity && capacity > 0
        if !wasOverLimit { refusalsInARow += 1 }
        if refusalsInARow > 1 { pooled.retire() }
        return ExchangeFailure(error, .lost(.unprocessed(connectionMadeProgress: hasAnswered || wasOverLimit)))
    }

    private func markUnpublished(_ exchange: Exchange) {
        if unpublished.last !== exchange { unpublished.append(exchange) }
    }
}
