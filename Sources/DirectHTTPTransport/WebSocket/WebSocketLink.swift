import DirectHTTPCore
import Synchronization

/// A WebSocket on its loop. It parses what its exchange receives, answers pings and sees the closing handshake
/// through, whether or not anyone is reading. `WebSocketLink+Calls` is the callers' side.
///
/// Unchecked: the two sides meet only in `mailbox`. Every `var` is touched on the loop alone.
package final class WebSocketLink: LoopWork, TimerTarget, @unchecked Sendable {
    private enum State {
        case open
        case awaitingClose
        /// Nothing more is parsed, and the server is expected to hang up.
        case finishing
        case ended
    }

    private static let linger = Interval.seconds(2)

    let loop: EventLoop
    let mailbox = WebSocketMailbox()
    let writer: Mutex<MessageWriter>
    /// Is fulfilled when both Close frames have passed, or never will.
    let closed = Promise<Void>()
    private let carrier: Exchange
    private var state = State.open
    private var parser: MessageParser
    /// What came while the reader was behind. It counts against the exchange's window.
    private var unparsed: [UInt8]?
    private var unsent: ArraySlice<UInt8> = []
    private var liveness: Liveness
    /// The latest of the pings that came while the output was full (RFC 6455, section 5.5.3).
    private var unansweredPing: [UInt8]?
    private var hasDroppedMessages = false
    /// Why the exchange ended, if it has. Messages that came before are still delivered.
    private var loss: DirectError?
    private var timer = LoopTimer()
    private var onEnd: (@Sendable () -> Void)?

    /// `onEnd` is held, and with it whatever it keeps alive, until the exchange has ended.
    package init(
        over exchange: Exchange, terms: WebSocketTerms, maxMessageBytes: Int, fragmentBytes: Int,
        pingInterval: Interval, answerTimeout: Interval, onEnd: @escaping @Sendable () -> Void
    ) {
        carrier = exchange
        loop = exchange.worker.loop
        self.onEnd = onEnd
        liveness = Liveness(pingAfter: pingInterval, timeout: answerTimeout, now: loop.clock.now)
        parser = MessageParser(limit: maxMessageBytes, inflater: terms.deflate.map { _ in ZlibMessageInflater() })
        writer = Mutex(MessageWriter(fragmentBytes: fragmentBytes, deflate: terms.deflate))
        loop.submit { [self] in
            setTimer()
            carrier.attach(self)
            // A caller on the loop may have sent before this.
            runOnLoop()
        }
    }

    var isFinishing: Bool { state == .finishing }

    // MARK: Sending

    func runOnLoop() { carrier.connection?.sendNow(for: carrier) }

    /// On HTTP/2 the last piece ends the stream. On HTTP/1.1 it is for the server to close first.
    func nextOutput(upTo count: Int, canEnd: Bool) -> Upload.Piece? {
        if unsent.isEmpty {
            unsent = mailbox.takeOutput()[...]
            if let payload = unansweredPing.take() { post(.pong, payload) }
        }
        guard !unsent.isEmpty else {
            guard isFinishing else { return nil }
            loop.submit { [closed] in closed.fulfil(with: .success(())) }
            return canEnd ? Upload.Piece(bytes: [], isLast: true) : nil
        }
        let piece = unsent.prefix(count)
        unsent = piece.count == unsent.count ? [] : unsent.dropFirst(count)
        return Upload.Piece(bytes: piece, isLast: false)
    }

    private func post(_ opcode: FrameHeader.Opcode, _ payload: [UInt8]) {
        _ = try? mailbox.post(MessageWriter.controlFrame(opcode, payload))
        loop.schedule(self)
    }

    // MARK: Receiving

    func received(_ bytes: UnsafeRawBufferPointer) {
        heard()
        if unparsed == nil { parse(bytes) } else { unparsed?.append(bytes: bytes) }
    }

    func resumeParsing() {
        heard()
        unparsed.take()?.withUnsafeBytes(parse)
        if let loss, unparsed == nil { ended(after: loss) }
    }

    private func parse(_ bytes: UnsafeRawBufferPointer) {
        var input = bytes
        defer { carrier.readerTook(bytes.count - (unparsed?.count ?? 0)) }
        do {
            while state != .finishing, state != .ended, let event = try parser.next(from: &input) {
                guard handle(event) else {
                    unparsed = Array(input)
                    return
                }
            }
        } catch {
            finish(sending: CloseStatus(code: error.closeCode), after: error.error)
        }
    }

    /// Returns whether parsing may go on.
    private func handle(_ event: MessageParser.Event) -> Bool {
        switch event {
        case .text, .binary:
            // The server's Close frame is behind messages that nobody may want to read any more.
            if state == .awaitingClose, hasDroppedMessages || mailbox.isFull {
                hasDroppedMessages = true
                return true
            }
            let (reader, isFull) = mailbox.deliver(event)
            loop.wake(reader)
            return !isFull || state == .awaitingClose
        case .ping(let payload):
            if mailbox.sendersMustWait { unansweredPing = payload } else { post(.pong, payload) }
        case .pong:
            break
        case .close(let status):
            let dropped = DirectError(
                .webSocketClosed, "messages that came after close() were not read in time", phase: .body)
            finish(
                sending: CloseStatus(code: status.code), after: hasDroppedMessages ? dropped : nil, peerStatus: status)
        }
        return true
    }

    // MARK: Closing

    /// A caller has posted a Close frame.
    func beginClosing() {
        guard state == .open else { return }
        state = .awaitingClose
        wait(for: liveness.timeout)
        runOnLoop()
        resumeParsing()
    }

    private func finish(sending status: CloseStatus, after failure: DirectError?, peerStatus: CloseStatus? = nil) {
        state = .finishing
        let frame = MessageWriter.controlFrame(.close, status.payload)
        loop.wake(mailbox.end(after: failure, peerStatus: peerStatus, closeFrame: frame))
        loop.schedule(self)
        wait(for: Self.linger)
    }

    func abort(_ error: DirectError) {
        unparsed = nil
        carrier.abort(error)
        ended(after: error)
    }

    /// The exchange has ended, and `error` says why unless the closing handshake was complete.
    func ended(after error: DirectError) {
        loss = error
        timer.cancel(on: loop)
        if let onEnd = onEnd.take() { loop.submit(onEnd) }
        mailbox.stopSending(after: error)
        guard unparsed == nil else { return }
        let outcome: Result<Void, any Error> = state == .awaitingClose ? .failure(error) : .success(())
        state = .ended
        loop.wake(mailbox.end(after: error))
        loop.submit { [closed] in closed.fulfil(with: outcome) }
    }

    // MARK: Time

    func timerFired() {
        // While our reader holds the input up, an answer could not be heard.
        if unparsed != nil { heard() }
        let grace = min(liveness.timeout, .seconds(10))
        switch liveness.check(isPeerReading: isStillSending(), grace: grace, now: loop.now) {
        case .wait:
            setTimer()
        case .ping:
            post(.ping, [])
            wait(for: liveness.timeout)
        case .giveUp:
            let frame = state == .open ? "ping" : "Close frame"
            abort(
                DirectError(
                    .timedOut, "the server did not answer a \(frame) within \(liveness.timeout)",
                    setting: .answerTimeout, phase: .body))
        }
    }

    /// Only a Close frame answers a Close frame.
    private func heard() {
        if state == .open, liveness.heard(now: loop.now) { setTimer() }
    }

    private func wait(for time: Interval) {
        _ = carrier.peerTookMore()
        liveness.awaitAnswer(within: time, now: loop.now)
        setTimer()
    }

    private func setTimer() { timer.set(at: loss == nil ? liveness.nextCheck : .never, for: self, on: loop) }

    /// On a slow link, our frame may be far behind others of this socket that the peer is still taking.
    private func isStillSending() -> Bool {
        carrier.peerTookMore()
            && (!unsent.isEmpty || mailbox.hasOutput || carrier.connection?.sendProgress.isBacklogged == true)
    }
}
