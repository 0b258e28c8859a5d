#if HTTP3
    import CDirectQUIC
    import DirectHTTPCore

    /// What HTTP/3 needs of a QUIC connection.
    protocol QUICStreams: Carrier {
        var loop: EventLoop { get }
        var delegate: (any QUICDelegate)? { get set }
        var roundTrip: Interval { get }
        /// How many requests the server takes at once.
        var streamLimit: Int { get }
        /// Whether the server has shown that the end of our handshake reached it (RFC 9001, section 4.1.2).
        var isConfirmed: Bool { get }

        /// Nil while the server allows no more.
        func openStream(isRequest: Bool) -> Int64?
        func grant(_ count: Int, to stream: Int64)
        func keepAlive(_ isWanted: Bool)
        func scheduleSending()
        /// These two may be called only from `willSend`, `didSend` and `didReceive`, or from outside the delegate's calls.
        func reset(_ stream: Int64, code: HTTP3ErrorCode)
        func close(code: HTTP3ErrorCode?)
    }

    extension QUICStreams {
        func capacity(for _: ProtocolVersion, settings: ConnectionConfiguration) -> Int {
            max(1, min(streamLimit, settings.maxHTTP2Streams))
        }

        func start(_: ProtocolVersion, as pooled: PooledConnection, settings: ConnectionConfiguration) -> any Connection
        {
            HTTP3Connection(quic: self, pooled: pooled, settings: settings)
        }
    }

    protocol QUICDelegate: AnyObject {
        func received(_ bytes: UnsafeRawBufferPointer, on stream: Int64, isLast: Bool)
        func acknowledged(_ count: Int, on stream: Int64)
        func streamUnblocked(_ stream: Int64)
        /// The server sends no more on it.
        func streamReset(_ stream: Int64, code: HTTP3ErrorCode)
        func streamClosed(_ stream: Int64, code: HTTP3ErrorCode)
        /// Follows the calls above, once for many packets. Unless it schedules sending, they are acknowledged a little later.
        func didReceive()

        func willSend()
        func nextOutput() -> StreamOutput?
        /// Answers `nextOutput`, unless there was no room for any of it.
        func outputEnded(_ outcome: StreamOutput.Outcome, on stream: Int64)
        func didSend()

        /// `openStream` has failed, and the server has not allowed another in time.
        func streamsRanOut()
        /// The server has stopped acknowledging, perhaps for good. It is said once.
        func connectionStalled()
        /// Nil if the server closed without an error.
        func connectionEnded(_ error: DirectError?)
    }

    /// Bytes for a stream, which stay where they are until the server has acknowledged them.
    struct StreamOutput {
        enum Outcome {
            case written(Int)
            case blocked
            /// The server has asked us to stop sending.
            case refused
        }

        let stream: Int64
        let pieces: UnsafeBufferPointer<nghttp3_vec>
        let isLast: Bool

        var size: Int { pieces.reduce(0) { $0 + $1.len } }
    }

    /// RFC 9114, section 8.1.
    struct HTTP3ErrorCode: Equatable, CustomStringConvertible {
        let rawValue: UInt64

        static let none = HTTP3ErrorCode(rawValue: 0x100)
        static let requestRejected = HTTP3ErrorCode(rawValue: 0x10B)
        static let requestCancelled = HTTP3ErrorCode(rawValue: 0x10C)
        static let messageError = HTTP3ErrorCode(rawValue: 0x10E)
        static let versionFallback = HTTP3ErrorCode(rawValue: 0x110)

        private static let names = """
            NO_ERROR GENERAL_PROTOCOL_ERROR INTERNAL_ERROR STREAM_CREATION_ERROR CLOSED_CRITICAL_STREAM FRAME_UNEXPECTED \
            FRAME_ERROR EXCESSIVE_LOAD ID_ERROR SETTINGS_ERROR MISSING_SETTINGS REQUEST_REJECTED REQUEST_CANCELLED \
            REQUEST_INCOMPLETE MESSAGE_ERROR CONNECT_ERROR VERSION_FALLBACK
            """.split(separator: " ")

        var description: String {
            (0x100...0x110).contains(rawValue)
                ? "H3_\(Self.names[Int(rawValue - 0x100)])" : "error 0x\(String(rawValue, radix: 16))"
        }
    }
#endif
