import DirectHTTPCore
import Synchronization

/// The frames that wait to be sent and the messages that wait to be read. The only state of a WebSocket that its
/// loop and its callers both touch.
final class WebSocketMailbox: Sendable {
    /// Of each direction. One message may go beyond it.
    static let capacity = 256 << 10

    /// Not private, for the same reason as `Mailbox.State`.
    struct State {
        var output: [UInt8] = []
        /// The tasks that wait for room in `output`.
        var senders = TicketQueue<Promise<Void>>()
        var lastTicket = 0
        /// Set once a Close frame has been posted, after which no frame may follow.
        var isClosing = false
        /// Set once the connection has gone, which may be long before the last message is read.
        var loss: DirectError?
        var messages: [MessageParser.Event?] = []
        var nextMessage = 0
        var unreadBytes = 0
        /// The loop has stopped parsing, and waits to be told of room.
        var isStalled = false
        var reader: Reader?
        /// Set once no more messages will come.
        var hasEnded = false
        var failure: DirectError?
        var peerStatus: CloseStatus?

        /// False once sending fails, since nobody need wait for that.
        var sendersMustWait: Bool { output.count >= capacity && !isClosing && !hasEnded && loss == nil }

        mutating func nextSender() -> Promise<Void>? { sendersMustWait ? nil : senders.remove(senders.oldest) }
    }

    private let state = Mutex(State())

    var peerStatus: CloseStatus? { state.withLock { $0.peerStatus } }
    var isFull: Bool { state.withLock { $0.unreadBytes >= Self.capacity } }
    var hasOutput: Bool { state.withLock { !$0.output.isEmpty } }

    // MARK: Sending

    var sendersMustWait: Bool { state.withLock { $0.sendersMustWait } }

    /// Senders wake one at a time, and each wakes the next while there is room. Waking all of them whenever the output
    /// is taken would cost quadratic time, since only a few fit.
    func waitAmongSenders() async throws {
        let turn = Promise<Void>()
        let ticket: Int? = state.withLock { state in
            guard state.sendersMustWait else { return nil }
            state.lastTicket += 1
            state.senders.append(turn, as: state.lastTicket)
            return state.lastTicket
        }
        guard let ticket else { return }
        // A cancelled sender may have been woken too, and so must wake the next as well.
        defer {
            state.withLock { state in
                state.senders.remove(ticket)
                return state.nextSender()
            }?.fulfil(with: .success(()))
        }
        try await turn.value
    }

    /// Takes whole frames, so that none is ever cut by another. Returns whether the loop has to be told.
    func post(_ frames: [UInt8], closes: Bool = false) throws(DirectError) -> Bool {
        let (isFirst, sender) = try state.withLock { state throws(DirectError) in
            guard !state.isClosing, closes || !state.hasEnded else {
                throw state.failure ?? DirectError(.webSocketClosed, "the WebSocket has been closed", phase: .body)
            }
            if !closes, let loss = state.loss { throw loss }
            state.isClosing = closes
            let isFirst = state.output.isEmpty
            if isFirst { state.output = frames } else { state.output += frames }
            return (isFirst, closes ? state.nextSender() : nil)
        }
        sender?.fulfil(with: .success(()))
        return isFirst
    }

    func stopSending(after loss: DirectError) {
        state.withLock { state in
            state.loss = loss
            return state.nextSender()
        }?.fulfil(with: .success(()))
    }

    func takeOutput() -> [UInt8] {
        let (output, sender) = state.withLock { (exchange(&$0.output, with: []), $0.nextSender()) }
        sender?.fulfil(with: .success(()))
        return output
    }

    // MARK: Receiving, on the loop

    /// `isFull` means that the reader will say when there is room again.
    func deliver(_ message: MessageParser.Event) -> (reader: Reader?, isFull: Bool) {
        state.withLock { state in
            state.messages.append(message)
            state.unreadBytes += message.cost
            state.isStalled = state.unreadBytes >= Self.capacity
            return (state.reader.take(), state.isStalled)
        }
    }

    /// Only the first end counts. `closeFrame` is posted in the same step, or a caller that saw the end could close
    /// first, with a code that hides the fault from the server.
    func end(after failure: DirectError?, peerStatus: CloseStatus? = nil, closeFrame: [UInt8]? = nil) -> Reader? {
        let (reader, sender) = state.withLock { state in
            if let closeFrame, !exchange(&state.isClosing, with: true) { state.output += closeFrame }
            if !exchange(&state.hasEnded, with: true) {
                state.failure = failure
                state.peerStatus = peerStatus
            }
            return (state.reader.take(), state.nextSender())
        }
        sender?.fulfil(with: .success(()))
        return reader
    }

    // MARK: Receiving, in the reader's task

    enum Taken {
        case message(MessageParser.Event, resumesParsing: Bool)
        case nothingYet
        case end
    }

    func take() throws(DirectError) -> Taken {
        try state.withLock { state throws(DirectError) in
            guard state.nextMessage < state.messages.count, let message = state.messages[state.nextMessage].take()
            else {
                if let failure = state.failure { throw failure }
                return state.hasEnded ? .end : .nothingYet
            }
            state.nextMessage += 1
            if state.nextMessage * 2 >= state.messages.count {
                state.messages.removeFirst(exchange(&state.nextMessage, with: 0))
            }
            state.unreadBytes -= message.cost
            return .message(
                message,
                resumesParsing: state.unreadBytes <= Self.capacity / 2 && exchange(&state.isStalled, with: false))
        }
    }

    func wakeOnEvent(_ reader: Reader) {
        let answer: WakeReason? = state.withLock { state in
            guard state.reader == nil else { return .refused }
            guard state.nextMessage == state.messages.count, !state.hasEnded, !Task.isCancelled else {
                return .withoutLoop
            }
            state.reader = reader
            return nil
        }
        if let answer { reader.resume(returning: answer) }
    }

    func wakeReader() { state.withLock { $0.reader.take() }?.resume(returning: .withoutLoop) }
}

extension MessageParser.Event {
    /// An empty message takes memory too.
    fileprivate var cost: Int {
        switch self {
        case .text(let text): 64 + text.utf8.count
        case .binary(let bytes): 64 + bytes.count
        case .ping, .pong, .close: 64
        }
    }
}
