import DirectHTTPCore
import Synchronization

/// One request and its response on one connection. `ExchangeState` decides; this carries it out.
/// `Exchange+Caller` is the caller's side, and all else the loop's.
///
/// Unchecked: once `run` has handed it to the loop, the two sides meet only in `mailbox`.
package final class Exchange: LoopWork, TimerTarget, @unchecked Sendable {
    let head: OutgoingHead
    let hasBody: Bool
    package let origin: Origin
    let needs: ConnectionRequest
    let options: ExchangeOptions
    /// The loop that the caller talks to. It passes messages on if the exchange has moved.
    let home: Worker
    /// Changes once at most, on `home`'s loop.
    var worker: Worker
    /// Lets the caller read `worker` after its first event.
    let hasMoved = Atomic(false)
    /// Is told on the loop how much of the body has been sent.
    private let onUpload: (@Sendable (Int) -> Void)?
    let mailbox = Mailbox()
    let created: Instant
    var state: ExchangeState
    var metrics = ExchangeMetrics()
    private var started = Instant.zero
    private var trailers: HeaderFields?
    private var isDecoded = false
    private var hasUnreportedUpload = false
    private var progressCheck = ProgressCheck()
    private var sentAtLastCheck = 0
    /// Body bytes that were delivered and that the reader has not reported as taken.
    var unreadBytes = 0
    /// For the connection's own use.
    var streamID: Int32 = 0

    // What the exchange holds, all of which `leave` gives back.
    var queue: (pool: OriginPool, waiter: PoolState.WaiterID, served: Int)?
    private(set) var connection: (any Connection)?
    var timer = LoopTimer()
    var upload: Upload?
    var window = ReceiveWindow(limit: 0)
    var link: WebSocketLink?

    package init(
        _ head: OutgoingHead, body: UploadSource?, to origin: Origin, needing needs: ConnectionRequest,
        options: ExchangeOptions, on worker: Worker, onUpload: (@Sendable (Int) -> Void)? = nil
    ) {
        self.head = head
        self.origin = origin
        self.needs = needs
        self.options = options
        self.worker = worker
        self.onUpload = onUpload
        home = worker
        created = worker.loop.clock.now
        hasBody = body != nil || head.isWebSocket
        state = ExchangeState(
            deadline: options.deadline, bodyDeadline: options.bodyDeadline, silenceTimeout: options.silenceTimeout)
        if let body { upload = Upload(body, content: head.content) }
    }

    /// After a 421 the connection is the wrong one, and after a 408 the server has given up on it.
    var endsConnection: Bool { head.closesConnection || state.status == 421 || state.status == 408 }
    var isOnlyUploading: Bool { state.phase == .onlyUploading }
    var hasEnded: Bool { state.phase == .ended }

    // MARK: Finding a connection

    func runOnLoop() {
        worker.loop.assertIsCurrent()
        guard !hasEnded else { return }
        state.enqueue()
        worker.loop.exchangeCount += 1
        guard options.deadline > created else { return fail(.deadlinePassed.during(.queue)) }
        guard let pool = worker.pool(for: origin) else { return fail(.shutDown) }
        pool.acquire(for: self)
    }

    func assigned(to connection: any Connection, info: ConnectionInfo, timeline: ConnectTimeline, isReused: Bool) {
        (queue, self.connection) = (nil, connection)
        started = worker.loop.clock.now
        state.start(
            mayBeStale: isReused || timeline.ready < created,
            continueTimeout: head.expectsContinue ? options.continueTimeout : nil, now: started)
        window = ReceiveWindow(limit: connection.maxWindow)
        metrics.connection = info
        metrics.isConnectionReused = isReused
        if !isReused {
            metrics.connectTime = timeline.connected - max(created, timeline.started)
            metrics.tlsTime = timeline.ready - max(created, timeline.connected)
        }
        metrics.queueTime = started - (created + metrics.connectTime + metrics.tlsTime)
        if options.reportsConnection { worker.loop.wake(mailbox.connected(metrics)) }
        setTimer()
    }

    // MARK: Sending

    func sent(_ count: Int) { metrics.bytesSent += count }

    /// Nil if nothing can be had now; `Connection.resumeUpload` says when that changes.
    func nextUpload(upTo count: Int) throws(DirectError) -> Upload.Piece? {
        if let link { return link.nextOutput(upTo: count, canEnd: streamID != 0) }
        guard state.maySendBody, let piece = try upload?.next(upTo: count) else { return nil }
        metrics.bodyBytesSent += piece.bytes.count
        hasUnreportedUpload = true
        madeProgress()
        return piece
    }

    /// Runs the caller's observer, so it comes only when the loop's buffers are empty again.
    func reportUpload() {
        guard hasUnreportedUpload else { return }
        hasUnreportedUpload = false
        onUpload?(metrics.bodyBytesSent)
    }

    func resumeUpload() {
        upload?.isStarved = false
        madeProgress()
        connection?.resumeUpload(of: self)
    }

    // MARK: Receiving

    func madeProgress() {
        worker.loop.assertIsCurrent()
        state.lastProgress = worker.loop.now
    }

    /// Only counts. Frames that carry nothing are no progress, or they could keep a request alive for ever.
    func received(_ count: Int) {
        if metrics.bytesReceived == 0 { metrics.firstByteTime = worker.loop.now - started }
        metrics.bytesReceived += count
    }

    func receiveInterim(status: Int) throws(DirectError) {
        if try state.receiveInterim(status: status, limits: options.limits) { resumeUpload() }
    }

    func receive(_ answer: IncomingHead) throws(DirectError) {
        let isUpgrade = head.isWebSocket && answer.acceptsWebSocket
        if try state.receiveHead(status: answer.status.code, bodyLength: answer.bodyLength, isUpgrade: isUpgrade) {
            resumeUpload()
        }
        if isUpgrade { stopCounting() }
        isDecoded = answer.bodyLength == nil && options.decodesContent && ContentCoding.applied(to: answer) != nil
        mailbox.stage(answer, spares: worker.spareBodies)
    }

    func receive(body bytes: UnsafeRawBufferPointer) throws(DirectError) {
        try state.receiveBody(count: bytes.count)
        madeProgress()
        metrics.bodyBytesReceived += bytes.count
        unreadBytes += bytes.count
        if let link { return link.received(bytes) }
        if try !mailbox.append(bytes) { readerTook(bytes.count, isCollecting: true) }
    }

    func receive(trailers: HeaderFields) throws(DirectError) {
        try state.receiveTrailers()
        self.trailers = trailers
    }

    /// Returns whether the connection is now to `finish` the exchange. Otherwise the upload goes on.
    func receiveEnd(isUploading: Bool) throws(DirectError) -> Bool {
        try state.receiveEnd(isUploading: isUploading && (upload != nil || link?.isFinishing == true))
    }

    /// Wakes the reader. Connections call it once per read, so that a small response needs a single wake-up.
    func publish() {
        guard state.status != nil, link == nil, !hasEnded else { return }
        worker.loop.wake(mailbox.publish(metrics, grantSize: window.size / 4))
    }

    // MARK: Time

    func timerFired() {
        let now = worker.loop.now
        if queue != nil, now < options.deadline { return checkQueueTimeout(now: now) }
        let isExcused = peerTookMore() || upload?.isStarved == true || unreadBytes >= window.size / 2
        switch state.timerFired(isExcused: isExcused, now: now) {
        case .wait: break
        case .sendBody: resumeUpload()
        case .deadlinePassed: return abort(.deadlinePassed)
        case .silenceTimedOut:
            return abort(.limit(.timedOut, "the server was silent for \(options.silenceTimeout)", .silenceTimeout))
        }
        setTimer()
    }

    /// Whether, since the last call, the peer has acknowledged more of this stream or of what is queued ahead of it.
    func peerTookMore() -> Bool {
        guard let progress = connection?.sendProgress else { return false }
        if sentAtLastCheck != metrics.bytesSent {
            (sentAtLastCheck, progressCheck.end) = (metrics.bytesSent, progress.written)
        }
        return progressCheck.peerTookMore(progress)
    }

    private func setTimer() { timer.set(at: state.nextCheck(now: worker.loop.now), for: self, on: worker.loop) }

    // MARK: Ending

    func endsWithoutCloseNotify() throws(DirectError) {
        metrics.endedWithoutCloseNotify = true
        // Every coding marks its own end, and the decoder insists on that.
        guard options.requiresCloseNotify, !(isDecoded && metrics.bodyBytesReceived > 0) else { return }
        throw DirectError(
            .truncatedResponse, "the body has no length and ended without TLS close_notify, so it may have been cut",
            setting: .requiresCloseNotify)
    }

    /// For a server that closed the connection in good order, but too soon.
    var errorForClose: DirectError {
        state.status == nil
            ? DirectError(.emptyReply, "the server closed the connection without answering")
            : DirectError(.truncatedResponse, "the connection closed before the body's end")
    }

    func finish() {
        guard leave(after: nil) else { return }
        if SpareBodies.sizes ~= state.bodyLength { worker.spareBodies.keep(mailbox.bytes) }
        worker.loop.wake(mailbox.finish(metrics, trailers: trailers, now: worker.loop.clock.now))
    }

    /// Ends the exchange from our side, wherever it is.
    func abort(_ error: DirectError) {
        if let queue { return fail(queue.pool.withdraw(queue.waiter, because: error)) }
        guard let connection else { return fail(error.during(.queue)) }
        fail(error)
        connection.abandon(self, timedOut: error.code == .timedOut)
    }

    /// For the pool or connection that holds the exchange and is letting go of it. A whole response still stands.
    func fail(_ error: DirectError, after interruption: ExchangeState.Interruption = .ours) {
        guard let hasSent = connection?.hasSent(self) else { return fail(ExchangeFailure(error)) }
        let outcome = state.outcome(of: interruption, hasSent: hasSent, hasReceived: metrics.bytesReceived > 0)
        guard case .failure(let loss, let mayHaveBeenSeen) = outcome else { return finish() }
        guard error.phase != .tls else { return fail(ExchangeFailure(error)) }
        var error = error
        (error.phase, error.serverMayHaveSeenRequest) = (state.status == nil ? .request : .body, mayHaveBeenSeen)
        fail(ExchangeFailure(error, loss.map { .lost($0) } ?? .other))
    }

    func fail(_ failure: ExchangeFailure) {
        guard leave(after: failure.error) else { return }
        var failure = failure
        let now = worker.loop.clock.now
        if metrics.connection == nil { metrics.queueTime = now - created }
        failure.error.metrics = RequestMetrics(metrics)
        worker.loop.wake(mailbox.fail(failure, metrics, now: now))
    }

    /// The one place where an exchange ends. False if it has already.
    private func leave(after error: DirectError?) -> Bool {
        worker.loop.assertIsCurrent()
        guard !hasEnded else { return false }
        if !state.isUpgraded { stopCounting() }
        state.end()
        (queue, connection) = (nil, nil)
        window.release()
        upload.take()?.stop(on: worker.loop)
        link.take()?.ended(after: error ?? .webSocketLost)
        return true
    }

    private func stopCounting() {
        if state.phase != .new { worker.loop.exchangeCount -= 1 }
        worker.exchangeEnded(at: origin)
        timer.cancel(on: worker.loop)
    }
}
