import DirectHTTPCore
import Synchronization

/// A WebSocket on its loop. It parses what its exchange receives, answers pings and sees the closing handshake
/// through, whether or not anyone is reading. `WebSocketLink+Calls` is the callers' side.
///
/// Unchecked: the two sides meet only in `mailbox`. Every `var` is touched on the loop alone.
package final class WebSocketLink: LoopWork, TimerTarget, @unchecked Sendable {
    package struct Settings: Sendable {
        package var maxMessageBytes = 0
        package var fragmentBytes = 0
        package var pingInterval = Interval.forever
        package var answerTimeout = Interval.forever

        package init() {}
    }

    private enum State {
        case open
        case awaitingPong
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
    private let settings: Settings
    private var state = State.open
    private var parser: MessageParser
    /// What came while the reader was behind. It counts against the exchange's window.
    private var unparsed: [UInt8]?
    private var unsent: ArraySlice<UInt8> = []
    private var lastHeard: Instant
    /// The latest of the pings that came while the output was full (RFC 6455, section 5.5.3).
    private var unansweredPing: [UInt8]?
    private var hasDroppedMessages = false
    /// Why the exchange ended, if it has. Messages that came before are still delivered.
    private var loss: DirectError?
    private var acknowledged = 0
    private var timer = LoopTimer()
    private var onEnd: (@Sendable () -> Void)?

    /// `onEnd` is held, and with it whatever it keeps alive, until the exchange has ended.
    package init(
        over exchange: Exchange, terms: WebSocketTerms, settings: Settings, onEnd: @escaping @Sendable () -> Void
    ) {
        carrier = exchange
        loop = exchange.worker.loop
        lastHeard = loop.clock.now
        self.settings = settings
        self.onEnd = onEnd
        parser = MessageParser(
            limit: settings.maxMessageBytes, inflater: terms.deflate.map { _ in ZlibMessageInflater() })
        writer = Mutex(MessageWriter(fragmentBytes: settings.fragmentBytes, deflate: terms.deflate))
        loop.submit { [self] in
            timer.set(at: loop.now + max(settings.pingInterval, .milliseconds(1)), for: self, on: loop)
            carrier.attach(self)
            // A caller on the loop may have sent before this.
            runOnLoop()
        }
    }

    var isFinishing: Bool { state == .finishing }

    // MARK: Sending

    func runOnLoop() { carrier.sendUpgraded() }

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
        _ = try? mailbox.post(MessageWriter.controlFrame(opcode, payload), closes: opcode == .close)
        loop.schedule(self)
    }

    // MARK: Receiving

    func received(_ bytes: UnsafeRawBufferPointer) {
        lastHeard = loop.now
        if state == .awaitingPong {
            state = .open
            wait(for: settings.pingInterval)
        }
        if unparsed == nil { parse(bytes) } else { unparsed?.append(bytes: bytes) }
    }

    func resumeParsing() {
        lastHeard = loop.now
        unparsed.take()?.withUnsafeBytes(parse)
        if let loss, unparsed == nil { ended(after: loss) }
    }

    private func parse(_ bytes: UnsafeRawBufferPointer) {
        var input = bytes
        defer { carrier.linkTook(bytes.count - (unparsed?.count ?? 0)) }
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
            if mailbox.awaitRoom() == nil { post(.pong, payload) } else { unansweredPing = payload }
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
        guard state == .open || state == .awaitingPong else { return }
        state = .awaitingClose
        wait(for: settings.answerTimeout)
        runOnLoop()
        resumeParsing()
    }

    private func finish(sending status: CloseStatus, after failure: DirectError?, peerStatus: CloseStatus? = nil) {
        state = .finishing
        loop.wake(mailbox.end(after: failure, peerStatus: peerStatus))
        post(.close, status.payload)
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
        guard state == .open else {
            return isStillSending ? wait(for: min(settings.answerTimeout, .seconds(10))) : giveUp()
        }
        // While our reader holds the input up, an answer could not be heard.
        if unparsed != nil { lastHeard = loop.now }
        let due = lastHeard + max(settings.pingInterval, .milliseconds(1))
        guard loop.now >= due else { return timer.set(at: due, for: self, on: loop) }
        state = .awaitingPong
        post(.ping, [])
        wait(for: settings.answerTimeout)
    }

    private func wait(for time: Interval) {
        acknowledged = carrier.sendProgress?.acknowledged ?? 0
        timer.set(at: loss == nil ? loop.now + max(time, .milliseconds(1)) : .never, for: self, on: loop)
    }

    /// On a slow link, our frame may be far behind others that the peer is still taking.
    private var isStillSending: Bool {
        guard let progress = carrier.sendProgress, progress.acknowledged > acknowledged else { return false }
        return !unsent.isEmpty || mailbox.hasOutput || progress.written - progress.acknowledged > 16 << 10
    }

    private func giveUp() {
        let frame = state == .awaitingPong ? "ping" : "Close frame"
        abort(
            DirectError(
                .timedOut, "the server did not answer a \(frame) within \(settings.answerTimeout)",
                setting: .answerTimeout, phase: .body))
    }
}
