#if HTTP3
    import DirectHTTPCore

    /// Carries many exchanges over HTTP/3. As over HTTP/2, a stream is credited when its reader has taken the bytes.
    final class HTTP3Connection: Connection, QUICDelegate, TimerTarget {
        let maxWindow: Int

        private let quic: any QUICStreams
        private let loop: EventLoop
        private let pooled: PooledConnection
        private let session: HTTP3Session
        /// Exchanges wait there for a stream, since the server allows new ones some time after old ones have closed.
        private let streams: StreamTable<HTTP3Stream>
        /// Streams to reset, which cannot be done from within the libraries' callbacks.
        private var abandoned: [(id: Int64, code: HTTP3ErrorCode)] = []
        private var spareBlock: HeaderBlock?
        private var written = 0
        private var acknowledged = 0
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
            streams = StreamTable(pooled: pooled, capacity: quic.capacity(for: .http3, settings: settings))
            session = HTTP3Session { quic.openStream(isRequest: false) }
            session.delegate = self
            quic.delegate = self
            quic.scheduleSending()
        }

        /// The table numbers the streams of requests from one. QUIC's other streams get zero.
        private func key(_ id: Int64) -> Int32 { id % 4 == 0 ? Int32(clamping: id / 4 + 1) : 0 }
        private func id(of exchange: Exchange) -> Int64 { Int64(exchange.streamID - 1) * 4 }

        // MARK: Exchanges

        var roundTrip: Interval { quic.roundTrip }
        var sendProgress: SendProgress { SendProgress(written: written, acknowledged: acknowledged) }

        func start(_ exchange: Exchange) {
            streams.waiting.append(exchange)
            quic.scheduleSending()
        }

        func hasSent(_ exchange: Exchange) -> Bool { exchange.metrics.bytesSent > 0 }

        func resumeUpload(of exchange: Exchange) {
            if exchange.streamID != 0 { session.resumeBody(on: id(of: exchange)) }
            quic.scheduleSending()
        }

        func sendNow(for exchange: Exchange) { resumeUpload(of: exchange) }

        func grant(_ count: Int, to exchange: Exchange) {
            quic.grant(count, to: id(of: exchange))
            if !isReceiving { quic.scheduleSending() }
        }

        func widenWindow(of exchange: Exchange) {
            guard let stream = streams[detailOf: exchange.streamID], exchange.window.size > stream.window else {
                return
            }
            grant(exchange.window.size - stream.window, to: exchange)
            stream.window = exchange.window.size
        }

        func abandon(_ exchange: Exchange, timedOut: Bool) {
            if cancel(exchange), timedOut { streams.suspend() }
        }

        /// Returns whether there was a stream to reset.
        @discardableResult private func cancel(_ exchange: Exchange, code: HTTP3ErrorCode = .requestCancelled) -> Bool {
            guard !streams.withdraw(exchange), streams.detach(exchange.streamID) != nil else { return false }
            abandoned.append((id(of: exchange), code))
            quic.scheduleSending()
            return true
        }

        // MARK: Sending

        func willSend() {
            while let (id, code) = abandoned.popLast() {
                session.outputEnded(.refused, on: id)
                quic.reset(id, code: code)
            }
            // Some firewalls let only the first packets through. What cannot be resent waits to see, as over TCP.
            while let exchange = streams.waiting.first, quic.isConfirmed || exchange.options.canBeSentTwice,
                let id = quic.openStream(isRequest: true)
            {
                streams.open(key(id), for: streams.waiting.removeFirst(), HTTP3Stream(for: exchange))
                if exchange.streamID == 1 << 30 { pooled.retire() }
                session.submit(exchange.head, on: id, hasBody: exchange.hasBody, scratch: loop.buffers.composed)
            }
            quic.keepAlive(!streams.isEmpty)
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
            streams[key(id)]?.sent(count)
        }

        func didSend() {
            streams.reportUploads()
            if isRetiring || session.failure != nil { connectionEnded(nil) }
        }

        func nextBody(for id: Int64) -> (bytes: UnsafeRawBufferPointer, isLast: Bool)? {
            guard let stream = streams[detailOf: key(id)], !stream.isFull,
                let piece = streams.nextUpload(upTo: 64 << 10, on: key(id))
            else { return nil }
            stream.hasWholeBody = piece.isLast
            return (stream.keep(piece.bytes), piece.isLast)
        }

        func trailers(for id: Int64) -> HeaderFields? { streams[key(id)]?.upload?.trailers }

        func acknowledged(_ count: Int, on id: Int64) {
            acknowledged += count
            let wasFull = streams[detailOf: key(id)]?.isFull == true
            session.acknowledge(count, on: id)
            if wasFull { session.resumeBody(on: id) }
        }

        func bodyAcknowledged(_ count: Int, on id: Int64) { streams[detailOf: key(id)]?.acknowledge(count) }
        func streamUnblocked(_ id: Int64) { session.unblock(id) }

        // MARK: Receiving

        func received(_ bytes: UnsafeRawBufferPointer, on id: Int64, isLast: Bool) {
            guard session.failure == nil else { return }
            guard id % 4 == 0 else {
                session.receive(bytes, on: id, isLast: isLast, now: loop.now)
                return quic.grant(bytes.count, to: id)
            }
            guard let stream = streams[detailOf: key(id)], let exchange = streams[key(id)] else { return }
            exchange.received(bytes.count)
            isReceiving = true
            defer { isReceiving = false }
            var (input, overhead) = (bytes, bytes.count)
            do throws(DirectError) {
                while !exchange.hasEnded, let event = try stream.frames.next(from: &input) {
                    if case .body(let body) = event { overhead -= body.count }
                    try receive(event, on: stream, for: exchange)
                }
                if isLast { try finish(exchange, on: stream) } else if overhead > 0 { quic.grant(overhead, to: id) }
            } catch {
                guard error.isMalformed else { return exchange.abort(error) }
                cancel(exchange, code: .messageError)
                exchange.fail(DirectError(.http3StreamFailed, error.reason))
            }
        }

        func didReceive() {
            guard session.failure == nil else { return connectionEnded(nil) }
            streams.serverWasHeard()
            // With no stream left, the acknowledgement can leave with the next request.
            if !streams.isEmpty { quic.scheduleSending() }
            guard !streams.unpublished.isEmpty else { return }
            // A read brings 64 KiB at most, which is too little of a large body to wake a thread for.
            let canWait = streams.unpublished.allSatisfy { streams[$0]?.state.bodyBytesToCome ?? 0 > 256 << 10 }
            guard canWait, loop.now < nextPublishing else { return timerFired() }
            if !publishingTimer.isSet { publishingTimer.set(at: nextPublishing, for: self, on: loop) }
        }

        func timerFired() {
            publishingTimer.cancel(on: loop)
            nextPublishing = loop.now + .milliseconds(1)
            streams.publish()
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
                try streams.receive(block, version: .http3, for: exchange)
            case .body(let bytes):
                try exchange.receive(body: bytes)
                streams.markUnpublished(exchange.streamID)
            }
        }

        private func finish(_ exchange: Exchange, on stream: HTTP3Stream) throws(DirectError) {
            guard stream.frames.isBetweenFrames else { throw .malformed("its stream ended within a frame") }
            guard try exchange.receiveEnd(isUploading: stream.isUploading) else { return }
            // If the request was turned down, the rest of the upload is of no use.
            if stream.isUploading { cancel(exchange) } else { streams.detach(exchange.streamID) }
            exchange.finish()
        }

        // MARK: Endings

        func streamReset(_ id: Int64, code: HTTP3ErrorCode) {
            if let exchange = streams[key(id)], cancel(exchange) { end(exchange, code: code) }
        }

        func streamClosed(_ id: Int64, code: HTTP3ErrorCode) {
            session.close(id, code: code)
            // After a failure, not all that came has been read, so only the connection's end tells the truth.
            if session.failure == nil, let exchange = streams.close(key(id)) { end(exchange, code: code) }
        }

        /// An exchange that has not seen the end of its response has failed, whatever the code says.
        private func end(_ exchange: Exchange, code: HTTP3ErrorCode) {
            var loss: ResendRule.Loss?
            if exchange.state.status == nil, code == .requestRejected {
                // When its time for shutting down runs out, nginx also says this of requests that it has begun.
                loss = hasGoneAway ? .staleConnection : .unprocessed(connectionMadeProgress: streams.hasAnswered)
                pooled.retire()
            } else if exchange.state.status == nil, code == .versionFallback, pooled.fallBackToHTTP1() {
                loss = .http1Required
            }
            let error = DirectError(.http3StreamFailed, "the server reset the stream with \(code)")
            exchange.fail(error, after: .reset(loss))
        }

        /// GOAWAY.
        func serverTakesNoStreams(from first: Int64) {
            // The highest number is only a notice that a shutdown is coming (RFC 9114, section 5.2).
            hasGoneAway = first < 1 << 62 - 4
            let error = DirectError(.http3StreamFailed, "the server refused the stream")
            retire(refusingWith: error)
            let madeProgress = streams.hasAnswered || (hasGoneAway && first > 0)
            for exchange in streams.exchanges where id(of: exchange) >= first && exchange.state.status == nil {
                cancel(exchange)
                exchange.fail(error, after: .reset(.unprocessed(connectionMadeProgress: madeProgress)))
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
            for exchange in streams.exchanges where exchange.metrics.bytesReceived == 0 {
                guard exchange.options.canBeSentTwice || (!hasSent(exchange) && exchange.upload?.isStreamed != true)
                else { continue }
                cancel(exchange)
                exchange.fail(error, after: .quicLost)
            }
        }

        /// Takes no more requests, and gives back those that have no stream yet.
        private func retire(refusingWith error: DirectError) {
            pooled.retire()
            while let exchange = streams.waiting.first, streams.withdraw(exchange) {
                exchange.fail(error, after: .reset(.unprocessed(connectionMadeProgress: streams.hasAnswered)))
            }
        }

        /// This can be called from within a callback, so the closing itself waits.
        func closeWhenQuiet() {
            isRetiring = true
            pooled.leavePool()
            quic.scheduleSending()
        }

        func close(failingWith error: DirectError) {
            for exchange in streams.exchanges { exchange.abort(error) }
            connectionEnded(nil)
        }

        func connectionEnded(_ error: DirectError?) {
            guard !isClosed else { return }
            isClosed = true
            publishingTimer.cancel(on: loop)
            quic.close(code: session.failure?.code ?? HTTP3ErrorCode.none)
            pooled.leavePool()
            let breach = session.failure.map {
                DirectError(.http3ConnectionFailed, "the server broke the HTTP/3 protocol (\($0.text))")
            }
            for exchange in streams.removeAll() {
                exchange.fail(breach ?? error ?? exchange.errorForClose, after: .quicLost)
            }
        }
    }
#endif
