#if HTTP3
    import CDirectQUIC
    import DirectHTTPCore

    /// Reads the frames of one response (RFC 9114, section 7), and owns the QPACK decoder for its headers.
    ///
    /// Without a dynamic table streams share no state, so a response that cannot be read harms no other.
    final class ResponseFrames {
        enum Event {
            case headersBegan
            /// The bytes are valid until the next call.
            case header(name: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer)
            case headersEnded
            case body(UnsafeRawBufferPointer)
        }

        private enum State: Equatable {
            case type
            case length(ofType: Int)
            case data, headers, unknown
        }

        /// Frames of the control stream, those of HTTP/2, and PUSH_PROMISE, which we never allow.
        private static let misplacedTypes = [2, 3, 4, 5, 6, 7, 8, 9, 0xD]

        private var state = State.type
        /// The variable-length integer that is being read, and how many of its bytes are to come.
        private var number = (value: 0, missing: 0)
        private var payloadLeft = 0
        private var decoder: OpaquePointer?
        private var context: OpaquePointer?
        private var header = nghttp3_qpack_nv()

        deinit {
            releaseHeader()
            nghttp3_qpack_stream_context_del(context)
            nghttp3_qpack_decoder_del(decoder)
        }

        var isBetweenFrames: Bool { state == .type && number.missing == 0 }

        /// Nil when `input` is used up.
        func next(from input: inout UnsafeRawBufferPointer) throws(DirectError) -> Event? {
            while true {
                switch state {
                case .type:
                    guard let type = readNumber(from: &input) else { return nil }
                    guard !Self.misplacedTypes.contains(type) else {
                        throw .malformed("it has a frame of type \(type)")
                    }
                    state = .length(ofType: type)
                case .length(let type):
                    guard let length = readNumber(from: &input) else { return nil }
                    (state, payloadLeft) = (type == 0 ? .data : type == 1 ? .headers : .unknown, length)
                    if state == .headers { return try beginHeaders() }
                case .headers:
                    return try readHeader(from: &input)
                case .data, .unknown:
                    let (payload, isBody) = (input.take(payloadLeft), state == .data)
                    payloadLeft -= payload.count
                    if payloadLeft == 0 { state = .type }
                    if isBody, !payload.isEmpty { return .body(payload) }
                    if input.isEmpty { return nil }
                }
            }
        }

        private func readNumber(from input: inout UnsafeRawBufferPointer) -> Int? {
            while let byte = input.take(1).first.map(Int.init) {
                number =
                    number.missing == 0
                    ? (byte & 0x3F, 1 << (byte >> 6) - 1) : (number.value << 8 | byte, number.missing - 1)
                if number.missing == 0 { return number.value }
            }
            return nil
        }

        private func beginHeaders() throws(DirectError) -> Event {
            guard decoder != nil || nghttp3_qpack_decoder_new(&decoder, 0, 0, nghttp3_mem_default()) == 0,
                context != nil || nghttp3_qpack_stream_context_new(&context, 0, nghttp3_mem_default()) == 0
            else { throw DirectError(.localResourcesExhausted, "there is no memory to decode headers") }
            nghttp3_qpack_stream_context_reset(context)
            return .headersBegan
        }

        private func readHeader(from input: inout UnsafeRawBufferPointer) throws(DirectError) -> Event? {
            releaseHeader()
            var flags: UInt8 = 0
            let count = nghttp3_qpack_decoder_read_request(
                decoder, context, &header, &flags, input.cBytes, min(input.count, payloadLeft),
                input.count >= payloadLeft ? 1 : 0)
            guard count >= 0 else {
                throw .malformed("its headers cannot be decoded (\(String(cString: nghttp3_strerror(Int32(count)))))")
            }
            payloadLeft -= input.take(count).count
            if UInt32(flags) & NGHTTP3_QPACK_DECODE_FLAG_EMIT != 0 {
                let (name, value) = (nghttp3_rcbuf_get_buf(header.name), nghttp3_rcbuf_get_buf(header.value))
                return .header(
                    name: .init(start: name.base, count: name.len), value: .init(start: value.base, count: value.len))
            }
            guard payloadLeft == 0 else { return nil }
            state = .type
            return .headersEnded
        }

        private func releaseHeader() {
            nghttp3_rcbuf_decref(header.name.take())
            nghttp3_rcbuf_decref(header.value.take())
        }
    }
#endif
