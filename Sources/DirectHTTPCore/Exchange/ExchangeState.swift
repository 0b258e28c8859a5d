/// Decides what an exchange may do next, over HTTP/1, 2 and 3 alike. It is told the time and touches nothing.
///
/// An event that is out of order throws (RFC 9113, section 8.1; RFC 9114, section 4.1).
package struct ExchangeState {
    /// In the order in which they come, though any can be skipped.
    package enum Phase {
        case new, queued, awaitingHead, receivingBody, receivedTrailers
        /// The response is whole, and the server is still reading the request.
        case onlyUploading
        case ended
    }

    package enum Interruption: Equatable {
        /// We gave up, or refuse the response.
        case ours
        /// The server ended the stream, perhaps saying that the request may be sent again.
        case reset(ResendRule.Loss?)
        case connectionLost, quicLost
        /// A breach of the protocol, which on a shared connection may have been in another response.
        case connectionBroke(isShared: Bool)
    }

    package enum Outcome: Equatable {
        case success
        case failure(ResendRule.Loss?, mayHaveBeenSeen: Bool)
    }

    package enum TimerAction { case wait, sendBody, deadlinePassed, silenceTimedOut }

    package private(set) var phase = Phase.new
    package private(set) var status: Int?
    /// Zero unless the head has stated a length.
    package private(set) var bodyLength = 0
    /// Set once the server has accepted a WebSocket. The timeouts were about the handshake.
    package private(set) var isUpgraded = false
    package var lastProgress = Instant.zero
    private var deadline: Instant
    private let bodyDeadline: Instant
    private let silenceTimeout: Interval
    private var bodyHeldUntil: Instant?
    private var remaining: Int?
    private var interimCount = 0
    private var mayBeStale = false

    /// `deadline` holds until the final head has come, and `bodyDeadline` from then on.
    package init(deadline: Instant, bodyDeadline: Instant, silenceTimeout: Interval) {
        self.deadline = deadline
        self.bodyDeadline = bodyDeadline
        self.silenceTimeout = silenceTimeout
    }

    package var maySendBody: Bool { bodyHeldUntil == nil }
    package var bodyBytesToCome: Int { remaining ?? 0 }

    package mutating func enqueue() { phase = .queued }

    /// With a `continueTimeout`, the request's body waits that long for a 100.
    package mutating func start(mayBeStale: Bool, continueTimeout: Interval?, now: Instant) {
        (phase, lastProgress, self.mayBeStale) = (.awaitingHead, now, mayBeStale)
        bodyHeldUntil = continueTimeout.map { now + $0 }
    }

    package mutating func end() { phase = .ended }

    // MARK: The response

    /// Returns whether a body that was held back is now to be sent.
    package mutating func receiveInterim(status: Int, limits: ResponseLimits) throws(DirectError) -> Bool {
        guard phase == .awaitingHead else { throw .malformed("it has headers out of place") }
        interimCount += 1
        guard interimCount <= limits.interimResponses else { throw limits.tooManyInterimResponses }
        return status == 100 && bodyHeldUntil.take() != nil
    }

    /// Returns whether a body that was held back is now to be sent. After a refusal it never is.
    package mutating func receiveHead(status: Int, bodyLength: Int?, isUpgrade: Bool) throws(DirectError) -> Bool {
        guard phase == .awaitingHead else { throw .malformed("it has headers out of place") }
        (phase, self.status, isUpgraded) = (.receivingBody, status, isUpgrade)
        (self.bodyLength, remaining, deadline) = (bodyLength ?? 0, bodyLength, bodyDeadline)
        guard bodyHeldUntil != nil else { return false }
        bodyHeldUntil = status < 300 ? nil : .never
        return maySendBody
    }

    package mutating func receiveBody(count: Int) throws(DirectError) {
        guard phase == .receivingBody else { throw .malformed("it has data before its head or after its trailers") }
        guard count <= remaining ?? count else { throw .malformed("its body is longer than its head says") }
        remaining? -= count
    }

    package mutating func receiveTrailers() throws(DirectError) {
        guard status != nil else { throw .malformed("it has no status") }
        guard phase == .receivingBody else { throw .malformed("it has headers out of place") }
        phase = .receivedTrailers
    }

    /// Returns whether the exchange is over. It is not while a server that has accepted the request may be reading it.
    package mutating func receiveEnd(isUploading: Bool) throws(DirectError) -> Bool {
        guard let status, phase != .ended else { throw .malformed("its stream ended before a final status") }
        guard bodyBytesToCome == 0 else { throw .malformed("its body is shorter than its Content-Length") }
        guard isUploading, status < 300 else { return true }
        phase = .onlyUploading
        return false
    }

    /// Whether an interrupted exchange has failed, and whether sending its request again could be safe.
    package func outcome(of interruption: Interruption, hasSent: Bool, hasReceived: Bool) -> Outcome {
        guard phase != .onlyUploading || interruption == .ours else { return .success }
        var loss: ResendRule.Loss?
        switch interruption {
        case .reset(let claim) where status == nil: loss = claim
        case .connectionBroke(isShared: true): loss = .sharedConnectionBroke
        // Even a new connection may be at fault where TCP would work.
        case .quicLost where status == nil && hasSent: loss = .staleConnection
        case .connectionLost where !hasReceived, .quicLost where !hasReceived:
            loss = !hasSent ? .unprocessed(connectionMadeProgress: mayBeStale) : mayBeStale ? .staleConnection : nil
        case .ours, .reset, .connectionBroke, .connectionLost, .quicLost: break
        }
        if case .unprocessed = loss { return .failure(loss, mayHaveBeenSeen: false) }
        return .failure(loss, mayHaveBeenSeen: hasSent)
    }

    // MARK: Time

    /// Progress never moves the timer. It fires four times in a silence timeout and looks at what has happened since.
    package func nextCheck(now: Instant) -> Instant {
        guard !isUpgraded else { return .never }
        let silence = min(lastProgress + silenceTimeout, now + silenceTimeout.quarter)
        return max(min(deadline, silence, bodyHeldUntil ?? .never), now + .milliseconds(1))
    }

    /// `isExcused` says that the peer is still reading, or that the caller is the one who holds things up.
    package mutating func timerFired(isExcused: Bool, now: Instant) -> TimerAction {
        guard now < deadline else { return .deadlinePassed }
        let sendsBody = now >= bodyHeldUntil ?? .never
        if sendsBody { bodyHeldUntil = nil }
        guard sendsBody || isExcused else { return now < lastProgress + silenceTimeout ? .wait : .silenceTimedOut }
        lastProgress = now
        return sendsBody ? .sendBody : .wait
    }
}

extension DirectError {
    /// `HTTP3Connection` gives it the code of its own protocol. Over HTTP/1 the parser finds the fault first.
    package static func malformed(_ reason: String) -> DirectError {
        DirectError(.http2StreamFailed, "the response is malformed: \(reason)")
    }

    package var isMalformed: Bool { code == .http2StreamFailed }
}
