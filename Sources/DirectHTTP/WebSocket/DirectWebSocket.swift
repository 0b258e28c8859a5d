/// An open WebSocket, and the sequence of its messages.
///
///     let socket = try await client.openWebSocket(DirectRequest(url: "wss://api.example.com/feed"))
///     try await socket.send("hello")
///     for try await case .text(let text) in socket { print(text) }
///
/// Any number of tasks may send while one receives. Pings are answered until unread messages hold the reading back.
/// The socket keeps working if its client is dropped, and fails at `shutdown()`. Dropping it closes it with `.goingAway`.
public final class DirectWebSocket: Sendable {
    /// A whole message.
    public enum Message: Sendable, Hashable {
        /// Text, which was valid UTF-8.
        case text(String)
        /// Bytes.
        case binary([UInt8])
    }

    /// Why a socket is closed (RFC 6455, section 7.4). Codes from 4000 to 4999 are for your own use.
    public struct CloseCode: RawRepresentable, Sendable, Hashable, ExpressibleByIntegerLiteral {
        /// The number.
        public let rawValue: Int

        /// Makes any code. Closing with a code that RFC 6455 forbids sending is an error.
        public init(rawValue: Int) { self.rawValue = rawValue }
        /// A code from an integer literal.
        public init(integerLiteral value: Int) { rawValue = value }

        /// 1000: the socket has served its purpose.
        public static let normal: CloseCode = 1000
        /// 1001: one side is shutting down or leaving.
        public static let goingAway: CloseCode = 1001
        /// 1005: the server's Close frame had no code.
        public static let unspecified: CloseCode = 1005
        /// 1008: a message broke the receiver's rules.
        public static let policyViolation: CloseCode = 1008
        /// 1011: the server met an unexpected failure.
        public static let internalError: CloseCode = 1011
    }

    /// What is offered in the handshake, and the socket's limits.
    public struct Options: Sendable {
        /// The subprotocols that the server may choose from, the best first.
        public var subprotocols: [String] = []
        /// Whether `permessage-deflate` is offered. Default: true.
        ///
        /// Turn it off if messages mix secrets with text that others choose, or to save about 200 KiB for each socket.
        public var offersCompression = true
        /// The largest message that is received, after decompression. A larger message closes the socket with 1009 and
        /// is the error `bodyTooLarge`. Default: 16 MiB.
        public var maxMessageBytes = 16 << 20
        /// The size of the fragments in which a larger message is sent. Default: 1 MiB.
        public var fragmentBytes = 1 << 20
        /// How long the server may be silent before a ping is sent. `.unlimited` sends no ping. Default: 30 seconds.
        public var pingInterval = Duration.seconds(30)
        /// How long the server has to answer a ping or a Close frame, counted from when it stops taking the bytes ahead
        /// of that frame. Default: 10 seconds.
        public var answerTimeout = Duration.seconds(10)

        /// Makes a value with the default settings.
        public init() {}
    }

    /// The server's answer to the handshake.
    public let head: ResponseHead
    /// What was measured of the handshake, and the connection's facts.
    public let metrics: RequestMetrics
    /// The subprotocol that the server chose, if any.
    public let subprotocol: String?
    /// Whether the server agreed to compression.
    public let isCompressed: Bool
    /// The code of the server's Close frame, once that has come.
    public var closeCode: CloseCode? { link.peerStatus.map { CloseCode(rawValue: $0.code) } }
    /// The reason in the server's Close frame, once that has come. It may be empty.
    public var closeReason: String? { link.peerStatus?.reason }

    let link: WebSocketLink

    init(over exchange: Exchange, terms: WebSocketTerms, response: InterceptedResponse, options: Options) {
        head = response.head
        metrics = response.body.metrics
        subprotocol = terms.subprotocol
        isCompressed = terms.deflate != nil
        link = WebSocketLink(
            over: exchange, terms: terms, maxMessageBytes: options.maxMessageBytes,
            fragmentBytes: options.fragmentBytes, pingInterval: Interval(options.pingInterval),
            answerTimeout: Interval(options.answerTimeout)
        ) { response.close() }
    }

    deinit { link.beginClosing(with: CloseStatus(code: CloseCode.goingAway.rawValue)) }

    /// Sends a text message. It returns when the message is queued, and waits while 256 KiB are. If it is cancelled,
    /// nothing of the message is sent and the socket stays open.
    public func send(_ text: String) async throws { try await send(.text(text)) }

    /// Sends a binary message. It returns when the message is queued, and if it is cancelled sends nothing.
    public func send(_ bytes: [UInt8]) async throws { try await send(.binary(bytes)) }

    /// Sends a text or binary message. It returns when the message is queued, and sends nothing if it is cancelled.
    public func send(_ message: Message) async throws {
        do {
            try await link.awaitRoom()
            switch message {
            case .text(var text): try text.withUTF8 { try link.send(.text, UnsafeRawBufferPointer($0)) }
            case .binary(let bytes): try bytes.withUnsafeBytes { try link.send(.binary, $0) }
            }
        } catch let error as DirectError {
            throw named(error)
        }
    }

    /// The next message, or nil once the server has closed cleanly, with whatever code. If it is cancelled, no
    /// message is lost and the socket stays open.
    public func receive() async throws -> Message? {
        do {
            switch try await link.receive() {
            case .text(let text): return .text(text)
            case .binary(let bytes): return .binary(bytes)
            default: return nil
            }
        } catch {
            throw named(error)
        }
    }

    /// Sends what is queued and a Close frame, and waits for the server's. It does nothing if the socket has ended.
    public func close(code: CloseCode = .normal, reason: String = "") async throws {
        guard CloseStatus.canBeSent(code.rawValue), reason.utf8.count <= FrameHeader.maxControlBytes - 2 else {
            throw DirectError(.invalidRequest, "that close code may not be sent, or the reason is over 123 bytes")
        }
        link.beginClosing(with: CloseStatus(code: code.rawValue, reason: reason))
        do { try await link.awaitClose() } catch { throw named(error) }
    }

    private func named(_ error: DirectError) -> DirectError {
        var error = error
        error.name = head.url.parsedHost.bareName
        return error
    }
}

extension DirectWebSocket: AsyncSequence {
    /// Calls `receive()`.
    public struct AsyncIterator: AsyncIteratorProtocol {
        fileprivate let socket: DirectWebSocket

        /// The next message, or nil after a clean close.
        public func next() async throws -> Message? { try await socket.receive() }

        /// The next message, or nil after a clean close. It runs on the caller's actor.
        public func next(isolation _: isolated (any Actor)?) async throws -> Message? { try await socket.receive() }
    }

    /// An iterator over the messages that are still to come.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(socket: self) }
}
