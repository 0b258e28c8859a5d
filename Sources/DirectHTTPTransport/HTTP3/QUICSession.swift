#if HTTP3
    import CDirectQUIC
    import DirectHTTPCore

    /// One QUIC connection: ngtcp2's state, its socket and its timer. All that one turn of the loop writes leaves together.
    final class QUICSession: QUICStreams, Watcher, TimerTarget, LoopWork {
        let loop: EventLoop
        let tls: TLSSession
        let localEndpoint: Endpoint?
        /// Is told how far the handshake has come, until there is a delegate.
        var onHandshake: ((Result<TLSSession.Step, DirectError>) -> Void)?
        var delegate: (any QUICDelegate)?
        private(set) var firstAnswer: Instant?
        private(set) var isConfirmed = false

        private var connection: OpaquePointer?
        private var socket: DatagramSocket
        private var crypto: OpaquePointer?
        private let reference = UnsafeMutablePointer<ngtcp2_crypto_conn_ref>.allocate(capacity: 1)
        private var watchdog: QUICWatchdog
        /// The server's own streams may begin before it is trusted. Their windows bound this.
        private var early: [Int64: (bytes: [UInt8], isLast: Bool)] = [:]
        private var timer = LoopTimer()
        /// The kernel reports an error ahead of the datagrams that came before it, so it waits until those are read.
        private var socketFailure: DirectError?
        private var wasReset = false
        private var isScheduled = false
        private var mayHaveInput = false
        /// Whether pacing or congestion control has kept stream data back.
        private var isHeldBack = false
        private var isClosed = false

        private static let isStarted = ngtcp2_crypto_ossl_init() == 0
        /// The most that the kernel cuts into datagrams, which must be no more than 64.
        private static let batchSize = 65_000
        /// What fits IPv6's least MTU. A path's MTU can fall at any time, and neither ngtcp2 nor most servers notice.
        private static let largestDatagram: UInt64 = 1280 - 48

        init(for route: Route, to origin: Origin, permit: DescriptorBudget.Permit, worker: Worker) throws(DirectError) {
            let settings = worker.shared.settings
            loop = worker.loop
            watchdog = QUICWatchdog(liveness: Liveness(settings, backsOff: false, now: worker.loop.clock.now))
            do {
                tls = try TLSSession(for: route, to: origin, shared: worker.shared, output: loop.buffers.encrypted)
                socket = try DatagramSocket(to: route.peer, options: origin.options, permit: permit)
            } catch {
                reference.deallocate()
                throw error
            }
            localEndpoint = socket.socket.localEndpoint
            do throws(DirectError) {
                try makeConnection(to: route.peer, settings: settings)
                do { try socket.socket.watch(for: self, on: loop) } catch {
                    throw error.explained(.connectFailed, "watch a socket")
                }
            } catch {
                socket.socket.close(on: loop)
                throw error
            }
            scheduleSending()
        }

        deinit {
            // OpenSSL calls back while it is freed, which is after this.
            SSL_set_ex_data(tls.ssl, 0, nil)
            ngtcp2_conn_del(connection)
            ngtcp2_crypto_ossl_ctx_del(crypto)
            reference.deallocate()
        }

        private func makeConnection(to peer: Endpoint, settings limits: ConnectionConfiguration) throws(DirectError) {
            var settings = ngtcp2_settings()
            ngtcp2_settings_default_versioned(NGTCP2_SETTINGS_VERSION, &settings)
            settings.initial_ts = timestamp
            settings.no_pmtud = 1
            var parameters = ngtcp2_transport_params()
            ngtcp2_transport_params_default_versioned(NGTCP2_TRANSPORT_PARAMS_VERSION, &parameters)
            parameters.initial_max_stream_data_bidi_local = UInt64(ReceiveWindow(limit: limits.streamWindow).size)
            parameters.initial_max_data = UInt64(limits.connectionWindow)
            parameters.max_udp_payload_size = Self.largestDatagram
            parameters.initial_max_streams_uni = 16
            parameters.initial_max_stream_data_uni = 16 << 10
            var ids = (ngtcp2_cid(), ngtcp2_cid())
            var path = ngtcp2_path_storage()
            var callbacks = Self.callbacks
            let owner = Unmanaged.passUnretained(self).toOpaque()
            guard Self.isStarted, Self.randomize(&ids.0, count: 16), Self.randomize(&ids.1, count: 8) else {
                throw .tlsSetUp
            }
            let result = withUnsafeMutablePointer(to: &path) { path in
                (localEndpoint ?? peer).withSocketAddress { local, localSize in
                    peer.withSocketAddress { ngtcp2_path_storage_init(path, local, localSize, $0, $1, nil) }
                }
                return ngtcp2_conn_client_new_versioned(
                    &connection, &ids.0, &ids.1, &path.pointee.path, 1, NGTCP2_CALLBACKS_VERSION, &callbacks,
                    NGTCP2_SETTINGS_VERSION,
                    &settings, NGTCP2_TRANSPORT_PARAMS_VERSION, &parameters, nil, owner)
            }
            reference.initialize(
                to: .init(get_conn: { QUICSession.owner($0?.pointee.user_data).connection }, user_data: owner))
            guard result == 0, ngtcp2_crypto_ossl_ctx_new(&crypto, tls.ssl) == 0,
                SSL_set_ex_data(tls.ssl, 0, reference) == 1,
                ngtcp2_crypto_ossl_configure_client_session(tls.ssl) == 0
            else { throw .tlsSetUp }
            ngtcp2_conn_set_tls_native_handle(connection, UnsafeMutableRawPointer(crypto))
        }

        private var timestamp: UInt64 { UInt64((loop.clock.now - .zero).nanoseconds) }

        private var info: ngtcp2_conn_info {
            var info = ngtcp2_conn_info()
            ngtcp2_conn_get_conn_info_versioned(connection, NGTCP2_CONN_INFO_VERSION, &info)
            return info
        }

        // MARK: Streams

        var roundTrip: Interval { Interval(nanoseconds: .init(clamping: info.smoothed_rtt)) }
        var streamLimit: Int {
            Int(clamping: ngtcp2_conn_get_remote_transport_params(connection)?.pointee.initial_max_streams_bidi ?? 0)
        }

        func openStream(isRequest: Bool) -> Int64? {
            var stream: Int64 = 0
            let result =
                isRequest
                ? ngtcp2_conn_open_bidi_stream(connection, &stream, nil)
                : ngtcp2_conn_open_uni_stream(connection, &stream, nil)
            if isRequest { watchdog.outOfStreamsSince = result == 0 ? nil : watchdog.outOfStreamsSince ?? loop.now }
            return result == 0 ? stream : nil
        }

        /// This and `reset` fail only when a small allocation does, which no Swift program survives.
        func grant(_ count: Int, to stream: Int64) {
            ngtcp2_conn_extend_max_stream_offset(connection, stream, UInt64(count))
        }
        func reset(_ stream: Int64, code: HTTP3ErrorCode) {
            ngtcp2_conn_shutdown_stream(connection, 0, stream, code.rawValue)
        }

        /// Without pings, the server would take a connection with a slow response for idle.
        func keepAlive(_ isWanted: Bool) {
            let idle = ngtcp2_conn_get_remote_transport_params(connection)?.pointee.max_idle_timeout ?? 0
            let after = max(watchdog.liveness.pingAfter, .milliseconds(1))
            let pause = min(UInt64(after.nanoseconds), idle == 0 ? .max : max(idle / 2, 100_000_000))
            ngtcp2_conn_set_keep_alive_timeout(connection, isWanted ? pause : .max)
        }

        // MARK: Receiving

        func descriptorBecameReady(_ readiness: Readiness) {
            if readiness.isReadable { receive() }
        }

        private func receive() {
            // The thread is shared, and an error that other code left in its queue would be taken for ours.
            if ERR_peek_error() != 0 { ERR_clear_error() }
            var (result, hasRead, now) = (Int32(0), false, timestamp)
            let (path, inFlight) = (ngtcp2_conn_get_path(connection), info.bytes_in_flight)
            do {
                mayHaveInput = try socket.receive(into: loop.buffers.datagrams) { packet in
                    guard result == 0 else { return }
                    if !exchange(&hasRead, with: true) { now = timestamp }
                    result = ngtcp2_conn_read_pkt_versioned(
                        connection, path, NGTCP2_PKT_INFO_VERSION, nil,
                        packet.baseAddress?.assumingMemoryBound(to: UInt8.self), packet.count, now)
                }
            } catch {
                socketFailed(error)
            }
            if hasRead {
                watchdog.liveness.heard(now: loop.now)
                if info.bytes_in_flight < inFlight { watchdog.unacknowledgedSince = nil }
                if socketFailure != nil { mayHaveInput = true }
                if firstAnswer == nil { firstAnswer = loop.clock.now }
            }
            if delegate == nil || mayHaveInput { scheduleSending() }
            advance(after: result)
            if let socketFailure, !mayHaveInput, !isClosed { end(socketFailure) }
            if !isScheduled { setTimer() }
        }

        /// Goes on after `TLSSession.Step.needsIdentity`.
        func continueHandshake() {
            ERR_clear_error()
            scheduleSending()
            advance(after: ngtcp2_conn_continue_handshake(connection, timestamp))
        }

        private func advance(after result: Int32) {
            guard !isClosed else { return }
            guard result == 0 else { return fail(result) }
            if let delegate { return delegate.didReceive() }
            let isFinished = ngtcp2_conn_get_handshake_completed(connection) == 1
            onHandshake?(
                Result { () throws(DirectError) in
                    isFinished
                        ? try tls.stepAfterSuccess()
                        : SSL_want(tls.ssl) == SSL_X509_LOOKUP ? .needsIdentity : .needsInput
                })
        }

        private func received(_ bytes: UnsafeRawBufferPointer, on stream: Int64, isLast: Bool) {
            ngtcp2_conn_extend_max_offset(connection, UInt64(bytes.count))
            if let delegate, early.isEmpty { return delegate.received(bytes, on: stream, isLast: isLast) }
            early[stream, default: ([], false)].bytes.append(bytes: bytes)
            early[stream]?.isLast = isLast
        }

        // MARK: Sending

        func scheduleSending() {
            if !exchange(&isScheduled, with: true) { loop.schedule(self) }
        }

        func runOnLoop() {
            if mayHaveInput, !isClosed { receive() }
            if let delegate, !early.isEmpty {
                for (stream, input) in exchange(&early, with: [:]) {
                    input.bytes.withUnsafeBytes { delegate.received($0, on: stream, isLast: input.isLast) }
                }
            }
            delegate?.willSend()
            isScheduled = false
            if mayHaveInput, !isClosed { scheduleSending() }
            isHeldBack = false
            let inFlight = info.bytes_in_flight
            for round in 1...16 {
                guard !isClosed, socketFailure == nil, sendBatch() else { break }
                if round == 16 { scheduleSending() }
            }
            if watchdog.unacknowledgedSince == nil, info.bytes_in_flight > inFlight {
                watchdog.unacknowledgedSince = loop.now
            }
            delegate?.didSend()
            setTimer()
        }

        /// False if there was nothing to send, or nothing more can be sent now.
        private func sendBatch() -> Bool {
            let space = loop.buffers.composed.space(Self.batchSize).assumingMemoryBound(to: UInt8.self)
            var segment = 0
            let size = ngtcp2_conn_write_aggregate_pkt_versioned(
                connection, nil, NGTCP2_PKT_INFO_VERSION, nil, space.baseAddress, Self.batchSize, &segment,
                { QUICSession.owner($6).writePacket(path: $1, info: $2, to: $3, size: $4, at: $5) }, timestamp)
            if size < 0 { fail(Int32(size)) }
            guard size > 0 else { return false }
            do {
                try socket.send(UnsafeRawBufferPointer(start: space.baseAddress, count: size), segment: segment)
            } catch { socketFailed(error) }
            return true
        }

        private func writePacket(
            path: UnsafeMutablePointer<ngtcp2_path>?, info: UnsafeMutablePointer<ngtcp2_pkt_info>?,
            to packet: UnsafeMutablePointer<UInt8>?, size: Int, at now: UInt64
        ) -> Int {
            while true {
                let output = ngtcp2_conn_get_max_data_left(connection) > 0 ? delegate?.nextOutput() : nil
                var flags = NGTCP2_WRITE_STREAM_FLAG_MORE
                if output?.isLast == true { flags |= NGTCP2_WRITE_STREAM_FLAG_FIN }
                // A packet that is a byte short would end the batch.
                if output?.size ?? 0 > size { flags |= NGTCP2_WRITE_STREAM_FLAG_PADDING }
                var taken = -1
                let result = ngtcp2_conn_writev_stream_versioned(
                    connection, path, NGTCP2_PKT_INFO_VERSION, info, packet, size, &taken, flags, output?.stream ?? -1,
                    UnsafeRawPointer(output?.pieces.baseAddress)?.assumingMemoryBound(to: ngtcp2_vec.self),
                    output?.pieces.count ?? 0, now)
                guard let output else { return result }
                if taken >= 0 { delegate?.outputEnded(.written(taken), on: output.stream) }
                switch Int32(clamping: result) {
                case NGTCP2_ERR_WRITE_MORE: continue
                case NGTCP2_ERR_STREAM_DATA_BLOCKED: delegate?.outputEnded(.blocked, on: output.stream)
                case NGTCP2_ERR_STREAM_SHUT_WR, NGTCP2_ERR_STREAM_NOT_FOUND:
                    delegate?.outputEnded(.refused, on: output.stream)
                default:
                    isHeldBack = result == 0
                    return result
                }
            }
        }

        // MARK: Time

        /// The connector times the handshake.
        private var nextFinding: (finding: QUICWatchdog.Finding, time: Instant)? {
            guard delegate != nil else { return nil }
            return watchdog.next(probeTimeout: Interval(nanoseconds: .init(clamping: ngtcp2_conn_get_pto(connection))))
        }

        private func setTimer() {
            guard !isClosed else { return }
            let expiry = ngtcp2_conn_get_expiry(connection)
            let due = expiry > 1 << 62 ? .never : Instant.zero + Interval(nanoseconds: .init(expiry))
            // Only pacing needs a fine timer. Acknowledgements can wait, and mostly leave with the next request.
            let soonest = loop.now + (isHeldBack ? Interval(nanoseconds: 1000) : .milliseconds(1))
            timer.set(at: max(min(due, nextFinding?.time ?? .never), soonest), for: self, on: loop)
        }

        func timerFired() {
            timer.cancel(on: loop)
            if let (finding, time) = nextFinding, time <= loop.now {
                switch finding {
                case .outOfStreams:
                    watchdog.outOfStreamsSince = nil
                    if ngtcp2_conn_get_streams_bidi_left(connection) == 0 { delegate?.streamsRanOut() }
                case .stalled:
                    watchdog.hasStalled = true
                    delegate?.connectionStalled()
                case .dead:
                    return end(watchdog.liveness.unansweredPing)
                }
            }
            let result = ngtcp2_conn_handle_expiry(connection, timestamp)
            if result == 0 { scheduleSending() } else { fail(result) }
        }

        // MARK: Ending

        /// Other errors are about one datagram, or pass.
        private func socketFailed(_ error: SystemError) {
            if delegate == nil, !error.isOversizedDatagram {
                socketFailure = error.explained(.connectFailed, "connect over QUIC")
            } else if error.isRefused {
                socketFailure = error.explained(.receiveFailed, "receive the response")
            }
            mayHaveInput = true
            scheduleSending()
        }

        private func fail(_ result: Int32) {
            var reason = ngtcp2_ccerr()
            let code: DirectError.Code = delegate == nil ? .handshakeFailed : .http3ConnectionFailed
            switch result {
            case NGTCP2_ERR_DRAINING where wasReset:
                end(QUICFailure.statelessReset)
            case NGTCP2_ERR_DRAINING:
                end(QUICFailure.explain(ngtcp2_conn_get_ccerr(connection).pointee, as: code, tls: tls))
            case NGTCP2_ERR_IDLE_CLOSE, NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
                end(QUICFailure.explain(result, as: code))
            case NGTCP2_ERR_CRYPTO:
                let step = Result { () throws(DirectError) in try tls.stepAfterFailure() }
                ngtcp2_ccerr_set_tls_alert(&reason, ngtcp2_conn_get_tls_alert(connection), nil, 0)
                if case .failure(let error) = step { return end(error, telling: reason) }
                close(telling: reason)
                onHandshake?(step)
            default:
                ngtcp2_ccerr_set_liberr(&reason, result, nil, 0)
                end(QUICFailure.explain(result, as: code), telling: reason)
            }
        }

        private func end(_ error: DirectError?, telling reason: ngtcp2_ccerr? = nil) {
            let delegate = delegate
            close(telling: reason)
            delegate?.connectionEnded(error)
            onHandshake?(
                .failure(
                    error ?? DirectError(.handshakeFailed, "the server closed the connection during the TLS handshake"))
            )
        }

        func close(code: HTTP3ErrorCode?) {
            var reason = ngtcp2_ccerr()
            if let code { ngtcp2_ccerr_set_application_error(&reason, code.rawValue, nil, 0) }
            close(telling: reason)
        }

        private func close(telling reason: ngtcp2_ccerr?) {
            guard !exchange(&isClosed, with: true) else { return }
            delegate = nil
            if var reason {
                var packet = [UInt8](repeating: 0, count: Int(NGTCP2_MAX_UDP_PAYLOAD_SIZE))
                let size = ngtcp2_conn_write_connection_close_versioned(
                    connection, nil, NGTCP2_PKT_INFO_VERSION, nil, &packet, Int(NGTCP2_MAX_UDP_PAYLOAD_SIZE), &reason,
                    timestamp)
                if size > 0 { _ = try? packet.prefix(size).withUnsafeBytes { try socket.socket.send($0) } }
            }
            timer.cancel(on: loop)
            socket.socket.close(on: loop)
        }
    }

    // MARK: Callbacks

    extension QUICSession {
        private static func owner(_ pointer: UnsafeMutableRawPointer?) -> QUICSession {
            Unmanaged.fromOpaque(pointer.unsafelyUnwrapped).takeUnretainedValue()
        }

        private static func randomize(_ id: UnsafeMutablePointer<ngtcp2_cid>?, count: Int) -> Bool {
            var bytes = [UInt8](repeating: 0, count: count)
            defer { ngtcp2_cid_init(id, bytes, count) }
            return RAND_bytes(&bytes, Int32(count)) == 1
        }

        /// There is none for a preferred address, so a server cannot move the connection away from the chosen one.
        private static var callbacks: ngtcp2_callbacks {
            var all = ngtcp2_callbacks()
            all.client_initial = ngtcp2_crypto_client_initial_cb
            all.recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb
            all.encrypt = ngtcp2_crypto_encrypt_cb
            all.decrypt = ngtcp2_crypto_decrypt_cb
            all.hp_mask = ngtcp2_crypto_hp_mask_cb
            all.recv_retry = ngtcp2_crypto_recv_retry_cb
            all.update_key = ngtcp2_crypto_update_key_cb
            all.delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb
            all.delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb
            all.get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb
            all.version_negotiation = ngtcp2_crypto_version_negotiation_cb
            // ngtcp2 makes no secret of these bytes, and has no way to hear of a failure.
            all.rand = { bytes, count, _ in RAND_bytes(bytes, Int32(count)) }
            all.get_new_connection_id = { _, id, token, count, _ in
                QUICSession.randomize(id, count: count) && RAND_bytes(token, NGTCP2_STATELESS_RESET_TOKENLEN) == 1
                    ? 0 : NGTCP2_ERR_CALLBACK_FAILURE
            }
            all.handshake_confirmed = { _, session in
                QUICSession.owner(session).isConfirmed = true
                return 0
            }
            all.recv_stateless_reset2 = { _, _, session in
                QUICSession.owner(session).wasReset = true
                return 0
            }
            all.recv_stream_data = { _, flags, stream, _, bytes, count, session, _ in
                QUICSession.owner(session).received(
                    UnsafeRawBufferPointer(start: bytes, count: count), on: stream,
                    isLast: flags & NGTCP2_STREAM_DATA_FLAG_FIN != 0)
                return 0
            }
            all.acked_stream_data_offset = { _, stream, _, count, session, _ in
                QUICSession.owner(session).tls.noteAnswer()
                QUICSession.owner(session).delegate?.acknowledged(Int(count), on: stream)
                return 0
            }
            all.extend_max_stream_data = { _, stream, _, session, _ in
                QUICSession.owner(session).delegate?.streamUnblocked(stream)
                return 0
            }
            all.stream_reset = { _, stream, _, code, session, _ in
                QUICSession.owner(session).delegate?.streamReset(stream, code: HTTP3ErrorCode(rawValue: code))
                return 0
            }
            all.stream_close = { _, flags, stream, code, session, _ in
                let hasCode = flags & NGTCP2_STREAM_CLOSE_FLAG_APP_ERROR_CODE_SET != 0
                QUICSession.owner(session).delegate?.streamClosed(
                    stream, code: hasCode ? HTTP3ErrorCode(rawValue: code) : .none)
                return 0
            }
            return all
        }
    }
#endif
