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
    let session: HTTP2Session
    private let maxStreams: Int
    private let opened: Instant
    /// The detail marks a stream that was answered early and has now written all, until a PING shows that the server has
    /// read it. Closing before that would reset the connection and take the end of the upload with it.
    let streams: StreamTable<Bool>
    private let block = HeaderBlock()
    private var blockOwner: Exchange?
    private var liveness: Liveness
    private var aheadOfPing = ProgressCheck()
    private var lastSentStream: Int32 = 0
    private var pingTimer = LoopTimer()
    private var isFlushScheduled = false
    private var isClosed = false
    private var refusalsInARow = 0
    private var isRetiring = false
    /// From then on a body that will be collected gets a larger window with the request, which spares it a round trip.
    private var carriesLargeBodies = false
    private var hasPeerSettings = false
    private var peerGoAway: (lastStream: Int32, code: HTTP2ErrorCode)?
    private var protocolFailure: String?

    /// Until the server's settings arrive, assume the least that RFC 9113, section 6.5.2, recommends.
    static func initialCapacity(_ settings: ConnectionConfiguration) -> Int { min(100, settings.maxHTTP2Streams) }

    init(channel: Channel, pooled: PooledConnection, settings: ConnectionConfiguration) {
        self.channel = channel
        self.pooled = pooled
        loop = channel.loop
        streams = StreamTable(pooled: pooled, capacity: Self.initialCapacity(settings))
        maxStreams = settings.maxHTTP2Streams
        opened = loop.clock.now
        liveness = Liveness(settings, backsOff: true, now: loop.now)
        maxWindow = settings.streamWindow
        session = HTTP2Session(
            streamWindow: ReceiveWindow(limit: maxWindow).size, connectionWindow: settings.connectionWindow)
        session.setDelegate(self)
        channel.delegate = self
        scheduleFlush()
    }

    // MARK: Exchanges

    func start(_ exchange: Exchange) {
        guard !exchange.head.isWebSocket || session.peerTakesWebSockets else {
            // Only the server's settings say whether it takes WebSockets.
            guard hasPeerSettings else { return streams.waiting.append(exchange) }
            refused(exchange, with: .http1Required)
            return pooled.release()
        }
        guard let id = session.submit(exchange.head, hasBody: exchange.hasBody, scratch: loop.buffers.composed)
        else {
            let error = DirectError(.http2ConnectionFailed, "the connection has no stream numbers left")
            exchange.fail(error, after: .connectionLost)
            pooled.retire()
            return pooled.release()
        }
        streams.open(id, for: exchange, false)
        channel.wakeAtOnce()
        if loop.now - liveness.lastHeard >= liveness.pingAfter { ping() } else if !pingTimer.isSet { setPingTimer() }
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
        guard !streams.withdraw(exchange), cancel(exchange.streamID) != nil else { return }
        // A caller who gave up on a silent connection may be the only sign that a middlebox has dropped it.
        if timedOut || loop.now - liveness.lastHeard >= liveness.timeout { ping() }
        if timedOut { streams.suspend() }
    }

    @discardableResult private func cancel(_ stream: Int32, code: HTTP2ErrorCode = .cancel) -> Exchange? {
        guard streams[detailOf: stream] != true else { return streams.close(stream) }
        guard let exchange = streams.detach(stream) else { return nil }
        session.reset(stream, code: code)
        scheduleFlush()
        return exchange
    }

    // MARK: Liveness

    var sendProgress: SendProgress { channel.sendProgress }

    private func ping() {
        guard !liveness.awaitsAnswer else { return }
        let progress = channel.sendProgress
        aheadOfPing = ProgressCheck(from: progress.acknowledged, to: progress.isBacklogged ? progress.written : 0)
        liveness.awaitAnswer(within: liveness.timeout, now: loop.now)
        session.ping()
        channel.wakeAtOnce()
        setPingTimer()
        scheduleFlush()
    }

    private func setPingTimer() { pingTimer.set(at: liveness.nextCheck, for: self, on: loop) }

    func timerFired() { checkLiveness(now: loop.now) }

    /// An idle connection is not pinged.
    func checkLiveness(now: Instant) {
        guard !isClosed, liveness.awaitsAnswer || !pooled.isIdle else { return pingTimer.cancel(on: loop) }
        let isReading = aheadOfPing.peerTookMore(channel.sendProgress)
        switch liveness.check(isPeerReading: isReading, grace: max(liveness.timeout, liveness.pingAfter), now: now) {
        case .wait: setPingTimer()
        case .ping: ping()
        case .giveUp: tearDown(liveness.unansweredPing)
        }
    }

    // MARK: The channel

    /// Any stream may be served next, so it is the least that one of them has left and may send.
    var bytesToCome: Int {
        guard !liveness.awaitsAnswer else { return 0 }
        return streams.least {
            session.isSending(on: $0.streamID) ? 0 : min($0.state.bodyBytesToCome, session.credit(of: $0.streamID))
        }
    }

    func channelReceived(_ bytes: UnsafeRawBufferPointer) {
        if liveness.heard(now: loop.now) { setPingTimer() }
        streams.serverWasHeard()
        let failure = session.receive(bytes) ?? (isFlooded ? "it provokes replies faster than it reads them" : nil)
        // A head that its reader has not seen can still be taken back, and its request sent again.
        if failure == nil, !session.wantsInput { runOnLoop() }
        streams.publish()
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
        streams.reportUploads()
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
        for exchange in streams.exchanges { exchange.abort(error) }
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
        guard !isClosed else { return }
        isClosed = true
        pingTimer.cancel(on: loop)
        if channel.delegate != nil { channel.close() }
        pooled.leavePool()
        let culprit = blockOwner.take()
        let wasShared = streams.count > 1
        for exchange in streams.removeAll() {
            if let protocolFailure {
                exchange.fail(
                    DirectError(.http2ConnectionFailed, "the server broke the HTTP/2 protocol (\(protocolFailure))"),
                    after: .connectionBroke(isShared: wasShared && exchange !== culprit))
            } else {
                // Streams up to the last one of a GOAWAY may have been processed, whatever its code.
                if peerGoAway?.code == .http1Required { _ = pooled.fallBackToHTTP1() }
                exchange.fail(goAwayError ?? error ?? exchange.errorForClose, after: .connectionLost)
            }
        }
    }

    private var goAwayError: DirectError? {
        guard let code = peerGoAway?.code, code != .none else { return nil }
        return DirectError(.http2ConnectionFailed, "the server ended the connection with \(code)")
    }
}

/// What the session reports from within `receive` and `send`. Header blocks never interleave.
extension HTTP2Connection {
    func headerBlockBegan(on stream: Int32) {
        blockOwner = streams[stream]
        if let blockOwner { block.begin(limits: blockOwner.options.limits) }
    }

    /// Returning false resets the stream.
    func headerReceived(name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer) -> Bool {
        guard case .some = blockOwner else { return false }
        do { try block.add(name: name, value: value) } catch {
            if let blockOwner { reject(blockOwner, because: error) }
            return false
        }
        return true
    }

    private func reject(_ exchange: Exchange, because error: DirectError) {
        if error.isMalformed { cancel(exchange.streamID, code: .protocolError) }
        exchange.abort(error)
    }

    func dataReceived(_ bytes: UnsafeRawBufferPointer, on stream: Int32) {
        session.grantToConnection(bytes.count)
        guard let exchange = streams[stream] else { return }
        do { try exchange.receive(body: bytes) } catch { reject(exchange, because: error) }
        streams.markUnpublished(stream)
    }

    func frameReceived(_ frame: HTTP2Session.Frame) {
        switch frame.kind {
        case .headers, .data:
            let owner = blockOwner.take()
            guard let exchange = streams[frame.stream] else { return }
            exchange.received(frame.size)
            do {
                if exchange === owner { try streams.receive(block, version: .http2, for: exchange) }
                if exchange === owner, exchange.state.status != nil { refusalsInARow = 0 }
                if frame.endsStream { try finish(exchange) }
            } catch { reject(exchange, because: error) }
        case .settings(isAcknowledgement: true):
            if roundTrip == .zero { roundTrip = loop.now - opened }
        case .settings:
            settingsReceived()
        case .goAway(let lastStream, let code):
            peerGoAway = (lastStream, code)
            pooled.retire()
        case .pingAcknowledged(let stream):
            if streams[detailOf: stream] == true { streams.close(stream)?.finish() }
        case .reset:
            if streams[frame.stream]?.isOnlyUploading == true { streams.detach(frame.stream)?.finish() }
        case .other:
            break
        }
    }

    func frameSent(_ frame: HTTP2Session.Frame) {
        switch frame.kind {
        case .headers, .data:
            lastSentStream = max(lastSentStream, frame.stream)
            guard let exchange = streams[frame.stream] else { return }
            exchange.sent(frame.size)
            if carriesLargeBodies, exchange.options.isCollected { exchange.growWindow(to: 2 << 20) }
        case .reset(let code):
            // We detach a stream before we reset it, so this one nghttp2 has reset on its own.
            streams.detach(frame.stream)?.fail(DirectError(.http2StreamFailed, "the response is malformed (\(code))"))
        case .goAway(_, let code) where code != .none:
            protocolFailure = protocolFailure ?? code.description
        case .goAway, .settings, .pingAcknowledged, .other:
            break
        }
    }

    /// An exchange that has not seen END_STREAM has failed, whatever the code says.
    func streamClosed(_ stream: Int32, code: HTTP2ErrorCode) {
        guard streams[stream]?.isOnlyUploading != true else {
            streams[detailOf: stream] = true
            return session.ping(for: stream)
        }
        guard let exchange = streams.close(stream) else { return }
        guard code == .refusedStream || code == .http1Required, exchange.state.status == nil else {
            return exchange.fail(DirectError(.http2StreamFailed, "the server reset the stream with \(code)"))
        }
        refused(exchange, with: code)
    }

    /// Requests beyond the server's limit go back to the pool, since the streams ahead of them may stay open for days.
    private func settingsReceived() {
        hasPeerSettings = true
        streams.capacity = min(session.peerStreamLimit, maxStreams)
        while !streams.waiting.isEmpty { start(streams.waiting.removeFirst()) }
        guard streams.capacity > 0 else { return }
        for surplus in streams.exchanges.dropFirst(streams.capacity) where !hasSent(surplus) {
            cancel(surplus.streamID)?.fail(
                DirectError(.http2StreamFailed, "the server allows no more streams"),
                after: .reset(.unprocessed(connectionMadeProgress: true)))
        }
    }

    private func finish(_ exchange: Exchange) throws(DirectError) {
        let isSending = exchange.hasBody && session.isSending(on: exchange.streamID)
        guard try exchange.receiveEnd(isUploading: isSending || !channel.isWritable) else { return }
        // The request was turned down, so the rest of the upload is of no use. Only a reset closes our half.
        if isSending { cancel(exchange.streamID) } else { streams.detach(exchange.streamID) }
        exchange.finish()
    }

    private func refused(_ exchange: Exchange, with code: HTTP2ErrorCode) {
        if code == .http1Required || peerGoAway?.code == .http1Required {
            let error = DirectError(
                .http2StreamFailed, "the server requires HTTP/1.1 for this request", advice: "Allow HTTP/1.1 as well.")
            return exchange.fail(error, after: .reset(pooled.fallBackToHTTP1() ? .http1Required : nil))
        }
        let isRoutine =
            peerGoAway.map { (1..<Int32.max).contains($0.lastStream) }
            ?? (streams.count >= streams.capacity && streams.capacity > 0)
        if !isRoutine { refusalsInARow += 1 }
        if refusalsInARow > 1 { pooled.retire() }
        exchange.fail(
            goAwayError ?? DirectError(.http2StreamFailed, "the server refused the stream"),
            after: .reset(.unprocessed(connectionMadeProgress: streams.hasAnswered || isRoutine)))
    }
}
