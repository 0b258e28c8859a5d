import DirectHTTPCore

/// One request and its response on one connection. `Exchange+Caller` is the caller's side, and all else the loop's.
///
/// Unchecked: the two sides meet only in `mailbox`. Every `var` is touched on the loop alone.
package final class Exchange: LoopWork, TimerTarget, @unchecked Sendable {
    enum State {
        case new, arrived
        case waiting(OriginPool, PoolState.WaiterID)
        case carried(any Connection)
        case ended
    }

    enum Look {
        case queue(served: Int)
        /// `end` is where on the connection the request's bytes, as far as they are `sent`, end at the latest.
        case connection(SendProgress, sent: Int, end: Int)
    }

    let head: OutgoingHead
    let needs: ConnectionRequest
    let options: ExchangeOptions
    /// The loop that the caller talks to. It passes messages on if the exchange has moved.
    let home: Worker
    /// Changes once at most, on `home`'s loop.
    var worker: Worker
    let body: UploadSource?
    let origin: Origin
    /// Is told on the loop how much of the body has been sent.
    private let onUpload: (@Sendable (Int) -> Void)?
    let mailbox = Mailbox()
    let created: Instant
    var state = State.new
    var metrics = ExchangeMetrics()
    var timer = LoopTimer()
    var upload: Upload?
    private var started = Instant.zero
    var lastProgress = Instant.zero
    /// Until then, the body waits for a 100.
    var bodyHeldUntil: Instant?
    private var mayBeStale = false
    private(set) var status: Int?
    var bodyLength = 0
    private var isDecoded = false
    private var hasUnreportedUpload = false
    /// The trailers of a response that is whole, while the upload goes on.
    private var earlyEnd: HeaderFields?
    /// Body bytes that were delivered and that the reader has not reported as taken.
    var unreadBytes = 0
    var window = ReceiveWindow(limit: 0)
    var lease: WindowLease?
    /// What the timer saw when it last fired, which it does only for exchanges that take long.
    var lastLook: Look?
    /// Set once the server has accepted a WebSocket. Timeouts and the loop's counts were about the handshake.
    private(set) var isUpgraded = false
    var link: WebSocketLink?
    /// For the connection's own use.
    var streamID: Int32 = 0

    package init(
        _ head: OutgoingHead, body: UploadSource?, to origin: Origin, needing needs: ConnectionRequest,
        options: ExchangeOptions,
        on worker: Worker, onUpload: (@Sendable (Int) -> Void)? = nil
    ) {
        self.head = head
        self.body = body
        self.origin = origin
        self.needs = needs
        self.options = options
        home = worker
        created = worker.loop.clock.now
        self.worker = worker
        self.onUpload = onUpload
    }

    var hasBody: Bool { body != nil || head.isWebSocket }

    /// After a 421 the connection is the wrong one, and after a 408 the server has given up on it.
    var endsConnection: Bool { head.closesConnection || status == 421 || status == 408 }

    // MARK: Finding a connection

    func runOnLoop() {
        guard case .new = state else { return }
        state = .arrived
        worker.loop.exchangeCount += 1
        guard options.deadline > created else { return fail(.deadlinePassed.during(.queue)) }
        guard let pool = worker.pool(for: origin) else { return fail(.shutDown) }
        pool.acquire(for: self)
    }

    func assigned(to connection: any Connection, info: ConnectionInfo, timeline: ConnectTimeline, isReused: Bool) {
        state = .carried(connection)
        started = worker.loop.clock.now
        lastProgress = started
        window = ReceiveWindow(limit: connection.maxWindow)
        mayBeStale = isReused || timeline.ready < created
        metrics.connection = info
        metrics.isConnectionReused = isReused
        if !isReused {
            metrics.connectTime = timeline.connected - max(created, timeline.started)
            metrics.tlsTime = timeline.ready - max(created, timeline.connected)
        }
        metrics.queueTime = started - (created + metrics.connectTime + metrics.tlsTime)
        if options.reportsConnection { worker.loop.wake(mailbox.connected(metrics)) }
        if head.expectsContinue { bodyHeldUntil = started + options.continueTimeout }
        setTimer(peerCheck: body?.isStreamed == true ? connection.checkPeer() : .never)
    }

    // MARK: Sending

    func sent(_ count: Int) { metrics.bytesSent += count }

    /// Nil if nothing can be had now; `Connection.resumeUpload` says when that changes.
    func nextUpload(upTo count: Int) throws(DirectError) -> Upload.Piece? {
        if let link { return link.nextOutput(upTo: count, canEnd: streamID != 0) }
        guard bodyHeldUntil == nil, let source = body else { return nil }
        if upload == nil {
            upload = Upload(source, content: head.content) {
                UploadPipe { [self] in worker.loop.submit { [self] in resumeUpload() } }
            }
        }
        guard let piece = try upload?.next(upTo: count) else { return nil }
        metrics.bodyBytesSent += piece.bytes.count
        hasUnreportedUpload = true
        madeProgress()
        return piece
    }

    /// Runs the caller's observer, so it comes only when the loop's buffers are empty again.
    func reportUpload() {
        if exchange(&hasUnreportedUpload, with: false) { onUpload?(metrics.bodyBytesSent) }
    }

    func resumeUpload() {
        guard case .carried(let connection) = state else { return }
        bodyHeldUntil = nil
        upload?.isStarved = false
        madeProgress()
        connection.resumeUpload(of: self)
    }

    // MARK: Receiving

    /// Zero unless the head has stated a length.
    var bodyBytesToCome: Int { max(0, bodyLength - metrics.bodyBytesReceived) }

    func madeProgress() { lastProgress = worker.loop.now }

    func received(_ count: Int, isProgress: Bool = true) {
        if metrics.bytesReceived == 0 { metrics.firstByteTime = worker.loop.now - started }
        metrics.bytesReceived += count
        if isProgress { madeProgress() }
    }

    func receiveInterim(status: Int) {
        if status == 100, bodyHeldUntil != nil { resumeUpload() }
    }

    func receive(_ head: IncomingHead) {
        guard case .carried = state else { return }
        status = head.status.code
        bodyLength = head.bodyLength ?? 0
        isDecoded = head.bodyLength == nil && options.decodesContent && ContentCoding.applied(to: head) != nil
        if bodyHeldUntil != nil {
            if head.status.isSuccessful { resumeUpload() } else { bodyHeldUntil = .never }
        }
        if self.head.isWebSocket, head.acceptsWebSocket {
            stopCounting()
            isUpgraded = true
        }
        mailbox.stage(head, spares: worker.spareBodies)
    }

    func receive(body bytes: UnsafeRawBufferPointer) throws(DirectError) {
        guard case .carried(let connection) = state else { return }
        metrics.bodyBytesReceived += bytes.count
        if let link {
            unreadBytes += bytes.count
            return link.received(bytes)
        }
        guard try !mailbox.append(bytes) else {
            unreadBytes += bytes.count
            return
        }
        connection.grant(bytes.count, to: self)
        openWindowForCollecting(on: connection)
    }

    /// Wakes the reader. Connections call it once per read, so that a small response needs a single wake-up.
    func publish() {
        guard status != nil, link == nil, case .carried = state else { return }
        worker.loop.wake(mailbox.publish(metrics, grantSize: window.size / 4))
    }

    // MARK: Ending

    func endsWithoutCloseNotify() throws(DirectError) {
        metrics.endedWithoutCloseNotify = true
        // Every coding marks its own end, and the decoder insists on that.
        guard options.requiresCloseNotify, !(isDecoded && metrics.bodyBytesReceived > 0) else { return }
        throw DirectError(
            .truncatedResponse, "the body has no length and ended without TLS close_notify, so it may have been cut",
            setting: .requiresCloseNotify)
    }

    /// Whether the response is whole and only the upload is left.
    var isOnlyUploading: Bool { earlyEnd != nil }

    /// A server that has accepted a request may still be reading it. Returns whether the upload is to go on.
    func continuesUpload(afterResponseWith trailers: HeaderFields) -> Bool {
        guard body != nil || link?.isFinishing == true, status ?? 0 < 300 else { return false }
        earlyEnd = trailers
        return true
    }

    func finish(trailers: HeaderFields = HeaderFields()) {
        guard leave(after: nil) else { return }
        if SpareBodies.sizes ~= bodyLength { worker.spareBodies.keep(mailbox.bytes) }
        worker.loop.wake(mailbox.finish(metrics, trailers: earlyEnd ?? trailers, at: worker.loop.clock.now))
    }

    /// Ends the exchange from our side, wherever it is.
    func abort(_ error: DirectError) {
        switch state {
        case .waiting(let pool, let waiter):
            fail(pool.withdraw(waiter, because: error))
        case .carried(let connection):
            fail(error)
            connection.abandon(self, timedOut: error.code == .timedOut)
        case .new, .arrived, .ended:
            fail(error.during(.queue))
        }
    }

    /// For a server that closed the connection in good order, but too soon.
    var errorForClose: DirectError {
        status == nil
            ? DirectError(.emptyReply, "the server closed the connection without answering")
            : DirectError(.truncatedResponse, "the connection closed before the body's end")
    }

    /// The connection ended under the exchange. Works out whether sending the request again could be safe.
    func connectionLost(_ error: DirectError) {
        guard case .carried(let connection) = state else { return }
        guard !isOnlyUploading else { return finish() }
        guard metrics.bytesReceived == 0, error.phase != .tls else { return fail(error) }
        guard connection.hasSent(self) else {
            return fail(error, loss: .unprocessed(connectionMadeProgress: mayBeStale))
        }
        fail(error, loss: mayBeStale ? .staleConnection : nil)
    }

    /// For the pool or connection that holds the exchange and is letting go of it.
    func fail(_ error: DirectError, loss: ResendRule.Loss? = nil) {
        fail(ExchangeFailure(error, loss.map { .lost($0) } ?? .other))
    }

    func fail(_ failure: ExchangeFailure) {
        var failure = failure
        if case .carried(let connection) = state, failure.error.phase != .tls {
            failure.error.phase = status == nil ? .request : .body
            if case .unprocessed = failure.loss {
            } else {
                failure.error.serverMayHaveSeenRequest = connection.hasSent(self)
            }
        } else if metrics.connection == nil {
            metrics.queueTime = worker.loop.clock.now - created
        }
        guard leave(after: failure.error) else { return }
        failure.error.metrics = RequestMetrics(metrics)
        worker.loop.wake(mailbox.fail(failure, metrics, at: worker.loop.clock.now))
    }

    private func leave(after error: DirectError?) -> Bool {
        if case .ended = state { return false }
        if !isUpgraded { stopCounting() }
        state = .ended
        upload.take()?.stop(on: worker.loop)
        link.take()?.ended(after: error ?? .webSocketLost)
        return true
    }

    private func stopCounting() {
        if case .new = state {} else { worker.loop.exchangeCount -= 1 }
        worker.exchangeEnded(at: origin)
        timer.cancel(on: worker.loop)
    }
}
