import DirectHTTPCore

/// Carries one exchange at a time over HTTP/1.1. It reads while it writes, so an early answer is never missed.
final class HTTP1Connection: Connection, ChannelDelegate, LoopWork {
    /// How much of a body is written before other connections get their turn.
    private static let uploadBurst = 1 << 20

    var maxWindow: Int { 512 << 10 }
    var roundTrip: Interval { .zero }
    var sendProgress: SendProgress { channel.sendProgress }

    private let channel: Channel
    private let pooled: PooledConnection
    private let composed: OutputBuffer
    private var exchange: Exchange?
    private var parser = ResponseParser(answeringHead: false, limits: ResponseLimits())
    private var hasBodyToSend = false
    private var sentBeforeRequest = 0

    init(channel: Channel, pooled: PooledConnection) {
        self.channel = channel
        self.pooled = pooled
        composed = channel.loop.buffers.composed
        channel.delegate = self
    }

    // MARK: Sending

    func start(_ exchange: Exchange) {
        self.exchange = exchange
        parser = ResponseParser(answeringHead: exchange.head.method.isHead, limits: exchange.options.limits)
        parser.keepsChunkFraming = exchange.options.keepsChunkFraming
        parser.allowsUpgrade = exchange.head.isWebSocket
        hasBodyToSend = exchange.hasBody
        sentBeforeRequest = channel.bytesHandedToKernel
        RequestWriter.writeHead(exchange.head, to: composed)
        send(for: exchange)
    }

    func hasSent(_: Exchange) -> Bool { channel.bytesHandedToKernel > sentBeforeRequest }

    func resumeUpload(of _: Exchange) { channel.loop.schedule(self) }

    func sendNow(for exchange: Exchange) { send(for: exchange) }

    func channelBecameWritable() { runOnLoop() }

    func runOnLoop() {
        guard let exchange else { return }
        exchange.madeProgress()
        send(for: exchange)
    }

    /// Sends what has been composed, together with as much of the body as there is room for.
    private func send(for exchange: Exchange) {
        var budget = Self.uploadBurst
        do {
            while hasBodyToSend, channel.isWritable, let piece = try exchange.nextUpload(upTo: channel.writeSize) {
                hasBodyToSend = !piece.isLast
                piece.bytes.withUnsafeBytes { write($0, of: exchange) }
                budget -= piece.bytes.count
                guard budget > 0 else { return channel.loop.schedule(self) }
            }
            flush(for: exchange)
            if exchange.isOnlyUploading, isRequestWhole { finish(exchange) }
        } catch {
            composed.removeAll()
            exchange.abort(error)
        }
    }

    private func write(_ bytes: UnsafeRawBufferPointer, of exchange: Exchange) {
        if exchange.head.content == .unknownLength {
            RequestWriter.writeChunk(bytes, to: composed)
            if !hasBodyToSend { RequestWriter.writeLastChunk(trailers: exchange.upload?.trailers ?? [:], to: composed) }
        } else {
            // A small body shares the head's packet. The rest of a large one is not worth copying.
            var rest = bytes
            if composed.count > 0 { composed.append(rest.take(max(0, TLSSession.largestRecord - composed.count))) }
            return flush(for: exchange, followedBy: rest)
        }
        flush(for: exchange)
    }

    private func flush(for exchange: Exchange, followedBy rest: UnsafeRawBufferPointer = .empty) {
        exchange.sent(composed.count + rest.count)
        channel.write(composed.bytes, followedBy: rest)
        composed.removeAll()
        exchange.reportUpload()
    }

    private var isRequestWhole: Bool { !hasBodyToSend && channel.isWritable }

    // MARK: Receiving

    var bytesToCome: Int { hasBodyToSend ? 0 : exchange?.state.bodyBytesToCome ?? 0 }

    func channelReceived(_ bytes: UnsafeRawBufferPointer) {
        // Whatever an idle connection says, such as a 408, answers no request of ours.
        guard let exchange else { return closeWhenQuiet() }
        guard !exchange.isOnlyUploading else { return finish(exchange, hasSurplus: true) }
        exchange.received(bytes.count)
        exchange.madeProgress()
        var input = bytes
        do {
            while let event = try parser.next(from: &input) {
                switch event {
                case .interim(let status): try exchange.receiveInterim(status: status)
                case .head(let head):
                    if head.headers.contains(known: .hopByHop) {
                        pooled.limitIdleTimeout(to: head.headers.keepAliveTimeout)
                    }
                    try exchange.receive(head)
                    // A socket that stays open for days must not take up one of the origin's connections.
                    if exchange.state.isUpgraded { pooled.retire() }
                case .body(let data): try exchange.receive(body: data)
                case .end(let trailers):
                    if !trailers.isEmpty { try exchange.receive(trailers: trailers) }
                    if try exchange.receiveEnd(isUploading: !isRequestWhole && input.isEmpty) {
                        return finish(exchange, hasSurplus: !input.isEmpty)
                    }
                }
            }
            exchange.publish()
            if exchange.unreadBytes >= exchange.window.size, !exchange.isOnlyUploading { channel.pauseReading() }
        } catch {
            exchange.abort(error)
        }
    }

    func grant(_: Int, to exchange: Exchange) {
        if exchange.unreadBytes < exchange.window.size { channel.resumeReading() }
    }

    func widenWindow(of exchange: Exchange) { grant(0, to: exchange) }

    private func finish(_ exchange: Exchange, hasSurplus: Bool = false) {
        self.exchange = nil
        if parser.keepsAlive, isRequestWhole, !hasSurplus, !exchange.endsConnection {
            // An earlier part of the same read may have filled the window.
            channel.resumeReading()
            pooled.release()
        } else {
            closeWhenQuiet()
        }
        exchange.finish()
    }

    func channelEnded(_ end: Channel.End) {
        pooled.leavePool()
        guard let exchange = exchange.take() else { return }
        do throws(DirectError) {
            if let error = end.error { throw error }
            try parser.finish()
            if case .closed(isConfirmed: false) = end, !exchange.state.isUpgraded {
                try exchange.endsWithoutCloseNotify()
            }
            exchange.finish()
        } catch {
            exchange.fail(error, after: .connectionLost)
        }
    }

    // MARK: Closing

    func abandon(_: Exchange, timedOut _: Bool) {
        exchange = nil
        closeWhenQuiet()
    }

    func closeWhenQuiet() {
        channel.close()
        pooled.leavePool()
    }

    func close(failingWith error: DirectError) {
        exchange?.abort(error)
        closeWhenQuiet()
    }
}
