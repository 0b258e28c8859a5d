#if HTTP3
    import CDirectQUIC
    import DirectHTTPCore

    /// The owner of nghttp3's state for one connection, which writes requests and reads the server's own streams.
    /// `ResponseFrames` reads responses. Once the session has failed, it does nothing.
    final class HTTP3Session {
        /// It owns the session.
        unowned(unsafe) var delegate: HTTP3Connection?
        private(set) var failure: (code: HTTP3ErrorCode, text: String)?
        private var session: OpaquePointer?
        private var fields: [nghttp3_nv] = []
        private let pieces = UnsafeMutableBufferPointer<nghttp3_vec>.allocate(capacity: 8)

        /// QPACK gets no dynamic table: no stream then waits for another, and no secret is compressed beside a guess.
        init(opening open: () -> Int64?) {
            var settings = nghttp3_settings()
            nghttp3_settings_default_versioned(NGHTTP3_SETTINGS_VERSION, &settings)
            settings.qpack_max_dtable_capacity = 0
            settings.qpack_encoder_max_dtable_capacity = 0
            var callbacks = Self.callbacks
            note(
                nghttp3_conn_client_new_versioned(
                    &session, NGHTTP3_CALLBACKS_VERSION, &callbacks, NGHTTP3_SETTINGS_VERSION, &settings, nil,
                    Unmanaged.passUnretained(self).toOpaque()))
            guard let control = open(), let encoder = open(), let decoder = open() else {
                note(NGHTTP3_ERR_H3_STREAM_CREATION_ERROR)
                return
            }
            call { nghttp3_conn_bind_control_stream($0, control) }
            call { nghttp3_conn_bind_qpack_streams($0, encoder, decoder) }
        }

        deinit {
            nghttp3_conn_del(session)
            pieces.deallocate()
        }

        private func call(_ body: (OpaquePointer?) -> Int32) {
            if failure == nil { note(body(session)) }
        }

        private func note(_ result: Int32) {
            guard result < 0, result != NGHTTP3_ERR_STREAM_NOT_FOUND, failure == nil else { return }
            failure = (
                HTTP3ErrorCode(rawValue: nghttp3_err_infer_quic_app_error_code(result)),
                String(cString: nghttp3_strerror(result))
            )
        }

        // MARK: Sending

        func submit(_ head: OutgoingHead, on stream: Int64, hasBody: Bool, scratch: OutputBuffer) {
            defer { scratch.removeAll() }
            setFields(in: scratch) { HTTP2Headers.write(head, to: scratch, wrote: $0) }
            withUnsafePointer(to: nghttp3_data_reader(read_data: Self.readData)) { reader in
                call { nghttp3_conn_submit_request($0, stream, fields, fields.count, hasBody ? reader : nil, nil) }
            }
        }

        private func setFields(in scratch: OutputBuffer, _ write: ((Int, Int) -> Void) -> Void) {
            fields.removeAll(keepingCapacity: true)
            write { fields.append(nghttp3_nv(name: nil, value: nil, namelen: $0, valuelen: $1, flags: 0)) }
            var text = scratch.bytes
            for index in fields.indices {
                fields[index].name = text.take(fields[index].namelen).baseAddress?.assumingMemoryBound(to: UInt8.self)
                fields[index].value = text.take(fields[index].valuelen).baseAddress?.assumingMemoryBound(to: UInt8.self)
            }
        }

        func nextOutput() -> StreamOutput? {
            var (stream, isLast, count) = (Int64(-1), Int32(0), 0)
            call {
                count = nghttp3_conn_writev_stream($0, &stream, &isLast, pieces.baseAddress, pieces.count)
                return Int32(count)
            }
            guard stream >= 0, count >= 0 else { return nil }
            return StreamOutput(
                stream: stream, pieces: UnsafeBufferPointer(rebasing: pieces[..<count]), isLast: isLast != 0)
        }

        func outputEnded(_ outcome: StreamOutput.Outcome, on stream: Int64) {
            guard failure == nil else { return }
            switch outcome {
            case .written(let count): note(nghttp3_conn_add_write_offset(session, stream, count))
            case .blocked: nghttp3_conn_block_stream(session, stream)
            case .refused: nghttp3_conn_shutdown_stream_write(session, stream)
            }
        }

        private func readBody(
            of stream: Int64, into piece: UnsafeMutablePointer<nghttp3_vec>?, flags: UnsafeMutablePointer<UInt32>?
        ) -> Int {
            guard let (bytes, isLast) = delegate?.nextBody(for: stream) else { return Int(NGHTTP3_ERR_WOULDBLOCK) }
            piece?.pointee = nghttp3_vec(
                base: UnsafeMutablePointer(mutating: bytes.baseAddress?.assumingMemoryBound(to: UInt8.self)),
                len: bytes.count)
            if isLast { flags?.pointee |= NGHTTP3_DATA_FLAG_EOF }
            if isLast, let trailers = delegate?.trailers(for: stream), !trailers.isEmpty {
                flags?.pointee |= NGHTTP3_DATA_FLAG_NO_END_STREAM
                // The loop's buffers are in use.
                let scratch = OutputBuffer(capacity: 256)
                setFields(in: scratch) { HTTP2Headers.write(trailers: trailers, to: scratch, wrote: $0) }
                withExtendedLifetime(scratch) {
                    call { nghttp3_conn_submit_trailers($0, stream, fields, fields.count) }
                }
            }
            return bytes.isEmpty ? 0 : 1
        }

        func acknowledge(_ count: Int, on stream: Int64) {
            call { nghttp3_conn_add_ack_offset($0, stream, UInt64(count)) }
        }
        func unblock(_ stream: Int64) { call { nghttp3_conn_unblock_stream($0, stream) } }
        func resumeBody(on stream: Int64) { call { nghttp3_conn_resume_stream($0, stream) } }
        func close(_ stream: Int64, code: HTTP3ErrorCode) {
            call { nghttp3_conn_close_stream($0, stream, code.rawValue) }
        }

        // MARK: Receiving

        func receive(_ bytes: UnsafeRawBufferPointer, on stream: Int64, isLast: Bool, now: Instant) {
            let time = UInt64((now - .zero).nanoseconds)
            call {
                Int32(clamping: nghttp3_conn_read_stream2($0, stream, bytes.cBytes, bytes.count, isLast ? 1 : 0, time))
            }
        }

        // MARK: Callbacks

        private static func owner(_ pointer: UnsafeMutableRawPointer?) -> HTTP3Session {
            Unmanaged.fromOpaque(pointer.unsafelyUnwrapped).takeUnretainedValue()
        }

        private static func tell(
            _ pointer: UnsafeMutableRawPointer?, _ body: (HTTP3Connection) -> Void
        ) -> Int32 {
            if let delegate = owner(pointer).delegate { body(delegate) }
            return 0
        }

        private static var readData: nghttp3_read_data_callback {
            { _, stream, pieces, _, flags, session, _ in
                HTTP3Session.owner(session).readBody(of: stream, into: pieces, flags: flags)
            }
        }

        private static var callbacks: nghttp3_callbacks {
            var all = nghttp3_callbacks()
            all.acked_stream_data = { _, stream, count, session, _ in
                HTTP3Session.tell(session) { $0.bodyAcknowledged(Int(count), on: stream) }
            }
            all.shutdown = { _, stream, session in HTTP3Session.tell(session) { $0.serverTakesNoStreams(from: stream) }
            }
            return all
        }
    }
#endif
