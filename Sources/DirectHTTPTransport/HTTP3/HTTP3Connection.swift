#if HTTP3
    import DirectHTTPCore

    /// Carries many exchanges over HTTP/3. As over HTTP/2, a stream is credited when its reader has taken the bytes.
    final class HTTP3Connection: Connection, QUICDelegate, TimerTarget {
        let maxWindow: Int

        private let quic: any QUICStreams
        private let loop: EventLoop
        private let pooled: PooledConnection
        private let session: HTTP3Session
        private let capacity: Int
        private var streams: [Int64: HTTP3Stream] = [:]
        /// Spares the hashing, since calls come in runs for one stream.
        private var recent: HTTP3Stream?
        /// Exchanges that have no stream yet. The server allows new ones some time after old ones have closed.
        private var waiting: [Exchange] = []
        private var unpublished: [Exchange] = []
        private var uploading: [Exchange] = []
        /// Streams to reset, which cannot be done from within the libraries' callbacks.
        private var abandoned: [(id: Int64, code: HTTP3ErrorCode)] = []
        private var spareBlock: HeaderBlock?
        private var written = 0
        private var acknowledged = 0
        private var hasAnswered = false
        private var isProbing = false
        private var isRetiring = false
        private var isClosed = false
        private var isReceiving = false
        private var nextPublishing = Instant.zero
        private var publishingTimer = LoopTimer()
        /// Whether a GOAWAY has said which requests the server has begun.
        private var hasGoneAway = false

        init(quic: any QUICStreams, pooled: PooledConnection, settings: ConnectionConfiguration) {
            self.quic = quic
            self.pooled = pooled
            loop = quic.loop
            maxWindow = settings.streamWindow
            capacity = quic.capacity(for: .http3, settings: settings)
            session = HTTP3Session { quic.openStream(isRequest: false) }
            session.delegate = self
            quic.delegate = self
            quic.scheduleSending()
        }

        @inline(__always) private func stream(_ id: Int64) -> HTTP3Stream? {
            if recent?.id != id { recent = streams[id] }
            return recent
        }

        private func stream(of exchange: Exchange) -> HTTP3Stream? { stream(Int64(exchange.streamID - 1) * 4) }

        // MARK: Exchanges

        var roundTrip: Interval { quic.roundTrip }
        var sendProgress: SendProgress { SendProgress(written: written, acknowledged: acknowledged) }

        func start(_ exchange: Exchange) {
            waiting.append(exchange)
            quic.scheduleSending()
        }

        func hasSent(_ exchange: Exchange) -> Bool { exchange.metrics.bytesSent > 0 }

        /// QUIC does it by itself for as long as a stream is open.
        func checkPeer() -> Instant { .never }

        func resumeUpload(of exchange: Exchange) {
            if let stream = stream(of: exchange) { session.resumeBody(on: stream.id) }
            quic.scheduleSending()
        }

        func sendNow(for exchange: Exchange) { resumeUpload(of: exchange) }

        func grant(_ count: Int, to exchange: Exchange) {
            quic.grant(count, to: Int64(exchange.streamID - 1) * 4)
            if !isReceiving { quic.scheduleSending() }
        }

        func widenWindow(of exchange: Exchange) {
            guard let stream = stream(of: exchange), exchange.window.size > stream.window else { return }
            grant(exchange.window.size - stream.window, to: exchange)
            stream.window = exchange.window.size
        }

        func abandon(_ exchange: Exchange, timedOut: Bool) {
            guard !isClosed else { return }
            if let index = waiting.firstIndex(where: { $0 === exchange }) {
                waiting.remove(at: index)
                return pooled.release()
            }
            guard let stream = stream(of: exchange), cancel(stream) != nil, timedOut else { return }
            // No request is given to it until the server shows that it is still there.
            isProbing = true
            pooled.setCapacity(0)
        }

        private func detach(_ stream: HTTP3Stream) -> Exchange? {
            guard let exchange = stream.exchange.take() else { return nil }
            pooled.exchangeLeft()
            return exchange
        }

        private func cancel(_ stream: HTTP3Stream, code: HTTP3ErrorCode = .requestCancelled) -> Exchange? {
            if stream.exchange != nil { abandoned.append((stream.id, code)) }
            quic.scheduleSending()
            return detach(stream)
        }

        // MARK: Sending

        func willSend() {
            while let (id, code) = abandoned.popLast() {
                session.outputEnded(.refused, on: id)
                quic.reset(id, code: code)
            }
            var started = 0
            // Some firewalls let only the first packets through. What cannot be resent waits to see, as over TCP.
            while started < waiting.count, quic.isConfirmed || waiting[started].options.canBeSentTwice,
                let id = quic.openStream(isRequest: true)
            {
                let exchange = waiting[started]
                started += 1
                exchange.streamID = Int32(id / 4 + 1)
                if exchange.streamID == 1 << 30 { pooled.retire() }
                streams[id] = HTTP3Stream(id: id, exchange: exchange)
                session.submit(exchange.head, on: id, hasBody: exchange.hasBody, scratch: loop.buffers.composed)
            }
            waiting.removeFirst(started)
            quic.keepAlive(!streams.isEmpty || !waiting.isEmpty)
        }

        func nextOutput() -> StreamOutput? {
            // A body can fail while its head is being composed, and the request has then been reported as unsent.
            while let output = session.nextOutput() {
                guard abandoned.contains(where: { $0.id == output.stream }) else { return output }
                session.outputEnded(.refused, on: output.stream)
            }
            return nil
        }

        func outputEnded(_ outcome: StreamOutput.Outcome, on id: Int64) {
            session.outputEnded(outcome, on: id)
            guard case .written(let count) = outcome else { return }
            written += count
            stream(id)?.exchange?.sent(count)
        }

        func didSend() {
            while let exchange = uploading.popLast() { exchange.reportUpload() }
            if isRetiring || session.failure != nil { connectionEnded(nil) }
        }

        func nextBody(for id: Int64) -> (bytes: UnsafeRawBufferPointer, isLast: Bool)? {
            guard let stream = stream(id), let exchange = stream.exchange, !stream.isFull else { return nil }
            if uploading.last !== exchange { uploading.append(exchange) }
            do {
                guard let piece = try exchange.nextUpload(upTo: 64 << 10) else { return nil }
                stream.hasWholeBody = piece.isLast
                return (stream.keep(piece.bytes), piece.isLast)
            } catch {
                exchange.abort(error)
                return nil
            }
        }

        func trailers(for id: Int64) -> HeaderFields? { stream(id)?.exchange?.upload?.trailers }

        func acknowledged(_ count: Int, on id: Int64) {
            acknowledged += count
            let wasFull = stream(id)?.isFull == true
            session.acknowledge(count, on: id)
            if wasFull { session.resumeBody(on: id) }
        }

        func bodyAcknowledged(_ count: Int, on id: Int64) { stream(id)?.acknowledge(count) }
        func streamUnblocked(_ id: Int64) { session.unblock(id) }

        // MARK: Receiving

        func received(_ bytes: UnsafeRawBufferPointer, on id: Int64, isLast: Bool) {
            guard session.failure == nil else { return }
            guard id % 4 == 0 else {
                session.receive(bytes, on: id, isLast: isLast, now: loop.now)
                return quic.grant(bytes.count, to: id)
            }
            guard let stream = stream(id), let exchange = stream.exchange else { return }
            // Frames that carry nothing are no progress, or they could keep a request alive for ever.
            exchange.received(bytes.count, isProgress: false)
            isReceiving = true
            defer { isReceiving = false }
            var (input, overhead) = (bytes, bytes.count)
            do throws(DirectError) {
                while stream.exchange != nil, let event = try stream.frames.next(from: &input) {
                    if case .body(let body) = event { overhead -= body.count }
                    try receive(event, on: stream, for: exchange)
                }
                if isLast { try finish(stream) } else if overhead > 0 { quic.grant(overhead, to: id) }
            } catch {
                guard error.isMalformed else { return exchange.abort(error) }
                cancel(stream, code: .messageError)?.fail(DirectError(.http3StreamFailed, error.reason))
            }
        }

        func didReceive() {
            guard session.failure == nil else { return connectionEnded(nil) }
            if exchange(&isProbing, with: false) { pooled.setCapacity(capacity) }
            // With no stream left, the acknowledgement can leave with the next request.
            if !streams.isEmpty || !waiting.isEmpty { quic.scheduleSending() }
            guard !unpublished.isEmpty else { return }
            // A read brings 64 KiB at most, which is too little of a large body to wake a thread for.
            guard loop.now < nextPublishing, unpublished.allSatisfy({ $0.bodyBytesToCome > 256 << 10 }) else {
                return timerFired()
            }
            if !publishingTimer.isSet { publishingTimer.set(at: nextPublishing, for: self, on: loop) }
        }

        func timerFired() {
            publishingTimer.cancel(on: loop)
            nextPublishing = loop.now + .milliseconds(1)
            for exchange in unpublished { exchange.publish() }
            unpublished.removeAll(keepingCapacity: true)
        }

        private func receive(_ event: ResponseFrames.Event, on stream: HTTP3Stream, for exchange: Exchange)
            throws(DirectError)
        {
            switch event {
            case .headersBegan:
                stream.block = spareBlock.take() ?? HeaderBlock()
                stream.block?.begin(limits: exchange.options.limits)
            case .header(let name, let value):
                try stream.block?.add(name: name, value: value)
            case .headersEnded:
                guard let block = stream.block.take() else { return }
                spareBlock = block
                exchange.madeProgress()
                let part = try stream.response.receive(
                    block, version: .http3, answering: exchange.head, limits: exchange.options.limits)
                if case .interim(let status) = part { exchange.receiveInterim(status: status) }
                guard case .head(let head) = part else { return }
                hasAnswered = true
                exchange.receive(head)
                if head.status.code == 421 { pooled.retire() }
                markUnpublished(exchange)
            case .body(let bytes):
                try stream.response.receiveBody(count: bytes.count)
                exchange.madeProgress()
                try exchange.receive(body: bytes)
                markUnpublished(exchange)
            }
        }

        private func finish(_ stream: HTTP3Stream) throws(DirectError) {
            guard stream.frames.isBetweenFrames else { throw .malformed("its stream ended within a frame") }
            let trailers = try stream.response.end()
            guard stream.isUploading else { return detach(stream)?.finish(trailers: trailers) ?? () }
            // If the request was turned down, the rest of the upload is of no use.
            if stream.exchange?.continuesUpload(afterResponseWith: trailers) == false {
                cancel(stream)?.finish(trailers: trailers)
            }
        }

        private func markUnpublished(_ exchange: Exchange) {
            if unpublished.last !== exchange { unpublished.append(exchange) }
        }

        // MARK: Endings

        func streamReset(_ id: Int64, code: HTTP3ErrorCode) {
            if let stream = stream(id), let exchange = cancel(stream) { end(exchange, code: code) }
        }

        func streamClosed(_ id: Int64, code: HTTP3ErrorCode) {
            session.close(id, code: code)
            // After a failure, not all that came has been read, so only the connection's end tells the truth.
            guard session.failure == nil, let stream = streams.removeValue(forKey: id) else { return }
            recent = nil
            if let exchange = detach(stream) { end(exchange, code: code) }
            pooled.slotFreed()
        }

        /// An exchange that has not seen the end of its response has failed, whatever the code says.
        private func end(_ exchange: Exchange, code: HTTP3ErrorCode) {
            guard !exchange.isOnlyUploading else { return exchange.finish() }
            var loss: ResendRule.Loss?
            if exchange.status == nil, code == .requestRejected {
                // When its time for shutting down runs out, nginx also says this of requests that it has begun.
                loss = hasGoneAway ? .staleConnection : .unprocessed(connectionMadeProgress: hasAnswered)
                pooled.retire()
            } else if exchange.status == nil, code == .versionFallback, pooled.fallBackToHTTP1() {
                loss = .http1Required
            }
            exchange.fail(DirectError(.http3StreamFailed, "the server reset the stream with \(code)"), loss: loss)
        }

        /// GOAWAY.
        func serverTakesNoStreams(from first: Int64) {
            // The highest number is only a notice that a shutdown is coming (RFC 9114, section 5.2).
            hasGoneAway = first < 1 << 62 - 4
            let error = DirectError(.http3StreamFailed, "the server refused the stream")
            retire(refusingWith: error)
            for stream in orderedStreams where stream.id >= first && stream.exchange?.status == nil {
                cancel(stream)?.fail(
                    error, loss: .unprocessed(connectionMadeProgress: hasAnswered || (hasGoneAway && first > 0)))
            }
        }

        func streamsRanOut() {
            retire(refusingWith: DirectError(.http3StreamFailed, "the server allows no more streams"))
        }

        /// What cannot be resent stays, since it would outlast a short outage over TCP too.
        func connectionStalled() {
            let error = DirectError(
                .receiveFailed, "the server stopped acknowledging QUIC packets",
                advice: "A firewall may be dropping UDP. Allow HTTP/2 or HTTP/1.1 as well.")
            retire(refusingWith: error)
            for stream in orderedStreams {
                guard let exchange = stream.exchange, exchange.metrics.bytesReceived == 0,
                    exchange.options.canBeSentTwice || (!hasSent(exchange) && exchange.body?.isStreamed != true)
                else { continue }
                cancel(stream)?.quicLost(error)
            }
        }

        /// Takes no more requests, and gives back those that have no stream yet.
        private func retire(refusingWith error: DirectError) {
            pooled.retire()
            for exchange in exchange(&waiting, with: []) {
                exchange.fail(error, loss: .unprocessed(connectionMadeProgress: hasAnswered))
                pooled.release()
            }
        }

        /// This can be called from within a callback, so the closing itself waits.
        func closeWhenQuiet() {
            isRetiring = true
            pooled.leavePool()
            quic.scheduleSending()
        }

        private var orderedStreams: [HTTP3Stream] { streams.values.sorted { $0.id < $1.id } }
        private var exchanges: [Exchange] { orderedStreams.compactMap(\.exchange) + waiting }

        func close(failingWith error: DirectError) {
            for exchange in exchanges { exchange.abort(error) }
            connectionEnded(nil)
        }

        func connectionEnded(_ error: DirectError?) {
            guard !exchange(&isClosed, with: true) else { return }
            publishingTimer.cancel(on: loop)
            quic.close(code: session.failure?.code ?? HTTP3ErrorCode.none)
            pooled.leavePool()
            let exchanges = exchanges
            (streams, recent, waiting, unpublished) = ([:], nil, [], [])
            let breach = session.failure.map {
                DirectError(.http3ConnectionFailed, "the server broke the HTTP/3 protocol (\($0.text))")
            }
            for exchange in exchanges { exchange.quicLost(breach ?? error ?? exchange.errorForClose) }
        }
    }

    extension Exchange {
        /// Even a new connection may be at fault where TCP would work, so an unanswered request counts as lost by it.
        fileprivate func quicLost(_ error: DirectError) {
            guard status == nil, error.phase != .tls, metrics.bytesSent > 0 else { return connectionLost(error) }
            fail(error, loss: .staleConnection)
        }
    }
#endif
