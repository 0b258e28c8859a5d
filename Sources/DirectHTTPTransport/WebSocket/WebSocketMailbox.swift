import DirectHTTPCore
import Synchronization

/// The frames that wait to be sent and the messages that wait to be read. The only state of a WebSocket that its
/// loop and its callers both touch.
struct WebSocketMailbox: ~Copyable, Sendable {
    /// Of each direction. One message may go beyond it.
    static let capacity = 256 << 10

    /// Not private, for the same reason as `Mailbox.State`.
    struct State {
        var output: [UInt8] = []
        /// Is fulfilled when `output` has been taken.
        var room: Promise<Void>?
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
    }

    private let state = Mutex(State())

    var peerStatus: CloseStatus? { state.withLock { $0.peerStatus } }
    var isFull: Bool { state.withLock { $0.unreadBytes >= Self.capacity } }
    var hasOutput: Bool { state.withLock { !$0.output.isEmpty } }

    // MARK: Sending

    /// Nil if there is room now.
    func awaitRoom() -> Promise<Void>? {
        state.withLock { state in
            guard state.output.count >= Self.capacity, !state.isClosing, !state.hasEnded, state.loss == nil else {
                return nil
            }
            state.room = state.room ?? Promise()
            return state.room
        }
    }

    /// Takes whole frames, so that none is ever cut by another. Returns whether the loop has to be told.
    func post(_ frames: [UInt8], closes: Bool = false) throws(DirectError) -> Bool {
        let (isFirst, room) = try state.withLock { state throws(DirectError) in
            guard !state.isClosing, closes || !state.hasEnded else {
                throw state.failure ?? DirectError(.webSocketClosed, "the WebSocket has been closed", phase: .body)
            }
            if !closes, let loss = state.loss { throw loss }
            state.isClosing = closes
            let isFirst = state.output.isEmpty
            if isFirst { state.output = frames } else { state.output += frames }
            return (isFirst, closes ? state.room.take() : nil)
        }
        room?.fulfil(with: .success(()))
        return isFirst
    }

    func stopSending(after loss: DirectError) {
        state.withLock { state in
            state.loss = loss
            return state.room.take()
        }?.fulfil(with: .success(()))
    }

    func takeOutput() -> [UInt8] {
        let (output, room) = state.withLock { (exchange(&$0.output, with: []), $0.room.take()) }
        room?.fulfil(with: .success(()))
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

    /// Only the first end counts.
    func end(after failure: DirectError?, peerStatus: CloseStatus? = nil) -> Reader? {
        let (reader, room) = state.withLock { state in
            if !exchange(&state.hasEnded, with: true) {
                state.failure = failure
                state.peerStatus = peerStatus
            }
            return (state.reader.take(), state.room.take())
        }
        room?.fulfil(with: .success(()))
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
