import CDirectNGHTTP2
import DirectHTTPCore

struct HTTP2ErrorCode: Equatable, CustomStringConvertible {
    let rawValue: UInt32

    static let none = HTTP2ErrorCode(rawValue: NGHTTP2_NO_ERROR.rawValue)
    static let protocolError = HTTP2ErrorCode(rawValue: NGHTTP2_PROTOCOL_ERROR.rawValue)
    static let refusedStream = HTTP2ErrorCode(rawValue: NGHTTP2_REFUSED_STREAM.rawValue)
    static let cancel = HTTP2ErrorCode(rawValue: NGHTTP2_CANCEL.rawValue)
    static let http1Required = HTTP2ErrorCode(rawValue: NGHTTP2_HTTP_1_1_REQUIRED.rawValue)
    static let enhanceYourCalm = HTTP2ErrorCode(rawValue: NGHTTP2_ENHANCE_YOUR_CALM.rawValue)

    var description: String { String(cString: nghttp2_http2_strerror(rawValue)) }
}

/// The owner of an nghttp2 session: bytes in, bytes out, no socket. Flow-control credit is given by hand.
///
/// The calls whose results are ignored fail only for a stream that has nothing to resume or has closed, or when a small
/// allocation fails, which no Swift program survives. Their arguments are in range by `ConnectionConfiguration`.
final class HTTP2Session {
    struct Frame {
        enum Kind {
            case data, headers, other
            case settings(isAcknowledgement: Bool)
            case reset(HTTP2ErrorCode)
            case pingAcknowledged(stream: Int32)
            case goAway(lastStream: Int32, HTTP2ErrorCode)
        }

        let kind: Kind
        let stream: Int32
        /// With its nine bytes of header.
        let size: Int
        let endsStream: Bool
    }

    private var session: OpaquePointer?
    private var headers: [nghttp2_nv] = []
    private let allocator = HTTP2Allocator()
    /// Set once nghttp2 has run out of memory while sending, after which it must not be used.
    private var hasFailed = false

    init(streamWindow: Int, connectionWindow: Int) {
        var option: OpaquePointer?
        nghttp2_option_new(&option)
        defer { nghttp2_option_del(option) }
        nghttp2_option_set_no_auto_window_update(option, 1)
        // `HeaderBlock` and `ExchangeState` check a response, as they do for HTTP/3.
        nghttp2_option_set_no_http_messaging(option, 1)
        nghttp2_option_set_max_send_header_block_length(option, 16 << 20)
        direct_nghttp2_option_set_max_continuations(option, 1024)
        // Each frame that was on its way to a stream we cancelled counts as a glitch, and by default a thousand end the
        // connection with all that is on it.
        direct_nghttp2_option_set_glitch_rate_limit(option, 1 << 32, 1 << 32)
        var memory = allocator.callbacks
        nghttp2_session_client_new3(&session, Self.callbacks, nil, option, &memory)

        let settings = [(NGHTTP2_SETTINGS_ENABLE_PUSH, 0), (NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, streamWindow)]
            .map { nghttp2_settings_entry(settings_id: Int32($0.rawValue), value: UInt32($1)) }
        nghttp2_submit_settings(session, 0, settings, settings.count)
        nghttp2_session_set_local_window_size(session, 0, 0, Int32(connectionWindow))
    }

    deinit { nghttp2_session_del(session) }

    /// Comes before `send` and `receive`. The delegate owns the session, so it outlives every callback.
    func setDelegate(_ delegate: HTTP2Connection) {
        nghttp2_session_set_user_data(session, Unmanaged.passUnretained(delegate).toOpaque())
    }

    var isOver: Bool {
        hasFailed || nghttp2_session_want_read(session) == 0 && nghttp2_session_want_write(session) == 0
    }

    var wantsInput: Bool { nghttp2_session_want_read(session) != 0 }

    /// The frames other than DATA that wait to be sent.
    var queuedFrameCount: Int { nghttp2_session_get_outbound_queue_size(session) }

    var peerStreamLimit: Int {
        Int(nghttp2_session_get_remote_settings(session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS))
    }

    /// RFC 8441, section 3.
    var peerTakesWebSockets: Bool {
        nghttp2_session_get_remote_settings(session, NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL) == 1
    }

    /// Returns what went wrong if the session cannot go on. Protocol errors instead queue a GOAWAY.
    func receive(_ bytes: UnsafeRawBufferPointer) -> String? {
        let result = nghttp2_session_mem_recv(
            session, bytes.assumingMemoryBound(to: UInt8.self).baseAddress, bytes.count)
        return result < 0 ? String(cString: nghttp2_strerror(Int32(result))) : nil
    }

    /// Appends waiting frames until `output` holds `count` bytes. Returns whether more may be waiting.
    func send(into output: OutputBuffer, upTo count: Int) -> Bool {
        while output.count < count {
            var frame: UnsafePointer<UInt8>?
            let size = nghttp2_session_mem_send(session, &frame)
            if size < 0 { hasFailed = true }
            guard size > 0 else { return false }
            output.append(UnsafeRawBufferPointer(start: frame, count: size))
        }
        return true
    }

    /// Nil when the stream numbers are used up. `scratch` is left empty.
    func submit(_ head: OutgoingHead, hasBody: Bool, scratch: OutputBuffer) -> Int32? {
        defer { scratch.removeAll() }
        setHeaders(in: scratch) { HTTP2Headers.write(head, to: scratch, wrote: $0) }
        let stream = withUnsafePointer(to: nghttp2_data_provider(source: .init(), read_callback: Self.readData)) {
            nghttp2_submit_request(session, nil, headers, headers.count, hasBody ? $0 : nil, nil)
        }
        return stream > 0 ? stream : nil
    }

    /// Runs in the middle of `send`, when the loop's buffers are in use.
    func submit(trailers: HeaderFields, on stream: Int32) -> Bool {
        let scratch = OutputBuffer(capacity: 256)
        setHeaders(in: scratch) { HTTP2Headers.write(trailers: trailers, to: scratch, wrote: $0) }
        return withExtendedLifetime(scratch) { nghttp2_submit_trailer(session, stream, headers, headers.count) == 0 }
    }

    /// Points `headers` at the names and values that `write` puts into `scratch`.
    @inline(__always) private func setHeaders(in scratch: OutputBuffer, _ write: ((Int, Int) -> Void) -> Void) {
        var headers = exchange(&self.headers, with: [])
        defer { self.headers = headers }
        headers.removeAll(keepingCapacity: true)
        write { nameLength, valueLength in
            headers.append(nghttp2_nv(name: nil, value: nil, namelen: nameLength, valuelen: valueLength, flags: 0))
        }
        // The buffer may have moved while it grew, so the pointers are taken last.
        var cursor = UnsafeMutablePointer(mutating: scratch.bytes.assumingMemoryBound(to: UInt8.self).baseAddress)
        for index in headers.indices {
            headers[index].name = cursor
            headers[index].value = cursor?.advanced(by: headers[index].namelen)
            cursor = headers[index].value?.advanced(by: headers[index].valuelen)
        }
    }

    /// How much the peer may send on a stream before it needs more credit.
    func credit(of stream: Int32) -> Int {
        let ofStream = nghttp2_session_get_stream_local_window_size(session, stream)
        return Int(min(ofStream, nghttp2_session_get_local_window_size(session)))
    }

    func isSending(on stream: Int32) -> Bool { nghttp2_session_get_stream_local_close(session, stream) == 0 }
    func resumeData(on stream: Int32) { nghttp2_session_resume_data(session, stream) }
    func reset(_ stream: Int32, code: HTTP2ErrorCode) { nghttp2_submit_rst_stream(session, 0, stream, code.rawValue) }
    func grant(_ count: Int, to stream: Int32) { nghttp2_session_consume_stream(session, stream, count) }
    func setWindow(of stream: Int32, to size: Int) {
        nghttp2_session_set_local_window_size(session, 0, stream, Int32(size))
    }
    func grantToConnection(_ count: Int) { nghttp2_session_consume_connection(session, count) }
    /// The acknowledgement names `stream` again.
    func ping(for stream: Int32 = 0) {
        withUnsafeBytes(of: Int64(stream)) { _ = nghttp2_submit_ping(session, 0, $0.cBytes) }
    }

    func goAway(code: HTTP2ErrorCode) { nghttp2_session_terminate_session(session, code.rawValue) }
}

// MARK: Callbacks

extension HTTP2Session {
    @inline(__always) private static func withDelegate<Result>(
        _ context: UnsafeMutableRawPointer?, _ body: (HTTP2Connection) -> Result
    ) -> Result? {
        context.map { Unmanaged<HTTP2Connection>.fromOpaque($0)._withUnsafeGuaranteedRef(body) }
    }

    /// Written once and only read afterwards.
    nonisolated(unsafe) private static let callbacks: OpaquePointer? = {
        var callbacks: OpaquePointer?
        nghttp2_session_callbacks_new(&callbacks)
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks) { _, frame, context in
            if let frame { HTTP2Session.withDelegate(context) { $0.headerBlockBegan(on: frame.pointee.hd.stream_id) } }
            return 0
        }
        nghttp2_session_callbacks_set_on_header_callback(callbacks) {
            _, _, name, nameSize, value, valueSize, _, context in
            let isAccepted = HTTP2Session.withDelegate(context) {
                $0.headerReceived(
                    name: UnsafeRawBufferPointer(start: name, count: nameSize),
                    value: UnsafeRawBufferPointer(start: value, count: valueSize))
            }
            return isAccepted == true ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue
        }
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks) { _, _, stream, data, size, context in
            HTTP2Session.withDelegate(context) {
                $0.dataReceived(UnsafeRawBufferPointer(start: data, count: size), on: stream)
            }
            return 0
        }
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks) { _, frame, context in
            if let frame { HTTP2Session.withDelegate(context) { $0.frameReceived(Frame(frame)) } }
            return 0
        }
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks) { _, frame, context in
            if let frame { HTTP2Session.withDelegate(context) { $0.frameSent(Frame(frame)) } }
            return 0
        }
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks) { _, stream, code, context in
            HTTP2Session.withDelegate(context) { $0.streamClosed(stream, code: HTTP2ErrorCode(rawValue: code)) }
            return 0
        }
        return callbacks
    }()

    private static let readData: nghttp2_data_source_read_callback = { _, stream, buffer, size, flags, _, context in
        HTTP2Session.withDelegate(context) { delegate in
            guard let piece = delegate.streams.nextUpload(upTo: size, on: stream) else {
                return Int(NGHTTP2_ERR_DEFERRED.rawValue)
            }
            piece.bytes.withUnsafeBytes {
                UnsafeMutableRawBufferPointer(start: buffer, count: size).copyMemory(from: $0)
            }
            guard piece.isLast else { return piece.bytes.count }
            flags?.pointee |= NGHTTP2_DATA_FLAG_EOF.rawValue
            guard let trailers = delegate.streams[stream]?.upload?.trailers else { return piece.bytes.count }
            flags?.pointee |= NGHTTP2_DATA_FLAG_NO_END_STREAM.rawValue
            return delegate.session.submit(trailers: trailers, on: stream)
                ? piece.bytes.count : Int(NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue)
        } ?? Int(NGHTTP2_ERR_CALLBACK_FAILURE.rawValue)
    }
}

extension HTTP2Session.Frame {
    fileprivate init(_ frame: UnsafePointer<nghttp2_frame>) {
        let header = frame.pointee.hd
        let type = nghttp2_frame_type(UInt32(header.type))
        switch type {
        case NGHTTP2_DATA: kind = .data
        case NGHTTP2_HEADERS: kind = .headers
        case NGHTTP2_SETTINGS:
            kind = .settings(isAcknowledgement: UInt32(header.flags) & NGHTTP2_FLAG_ACK.rawValue != 0)
        case NGHTTP2_RST_STREAM: kind = .reset(HTTP2ErrorCode(rawValue: frame.pointee.rst_stream.error_code))
        case NGHTTP2_PING where UInt32(header.flags) & NGHTTP2_FLAG_ACK.rawValue != 0:
            let stream = withUnsafeBytes(of: frame.pointee.ping.opaque_data) { $0.loadUnaligned(as: Int64.self) }
            kind = .pingAcknowledged(stream: Int32(truncatingIfNeeded: stream))
        case NGHTTP2_GOAWAY:
            let goAway = frame.pointee.goaway
            kind = .goAway(lastStream: goAway.last_stream_id, HTTP2ErrorCode(rawValue: goAway.error_code))
        default: kind = .other
        }
        stream = header.stream_id
        size = header.length + 9
        endsStream =
            (type == NGHTTP2_DATA || type == NGHTTP2_HEADERS)
            && UInt32(header.flags) & NGHTTP2_FLAG_END_STREAM.rawValue != 0
    }
}
