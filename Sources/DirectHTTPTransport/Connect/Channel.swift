import DirectHTTPCore

protocol ChannelDelegate: AnyObject {
    /// How much the peer will send without hearing from us, at least, before anything is complete.
    var bytesToCome: Int { get }

    /// The bytes are valid only during the call.
    func channelReceived(_ bytes: UnsafeRawBufferPointer)
    /// The socket has connected, or everything written has now been handed to the kernel.
    func channelBecameWritable()
    /// The channel has closed itself.
    func channelEnded(_ end: Channel.End)
}

/// A stream of bytes over one socket, encrypted once `secure` has been called.
///
/// The delegate is called only from the loop, never from within `write` or `close`.
final class Channel: Watcher, LoopWork, TimerTarget {
    enum End {
        /// The peer closed. `isConfirmed` is false if TLS was in use and did not announce it.
        case closed(isConfirmed: Bool)
        case broken(SystemError, whileSending: Bool)
        case tlsFailed(DirectError)
    }

    private enum State {
        case connecting, open, flushingToClose, closed
    }

    private static let writeSizes = 64 << 10...512 << 10

    let loop: EventLoop
    private let stream: any ByteStream
    var delegate: (any ChannelDelegate)?
    private var state = State.connecting
    private var tls: TLSSession?
    /// What the kernel has not taken yet.
    private var backlog: ArraySlice<UInt8> = []
    /// What TLS cannot take until it has read more.
    private var unencrypted: [UInt8] = []
    /// What arrived together with the end of a handshake.
    private var earlyInput: [UInt8]?
    private var mayHaveInput = false
    /// Set once a short read no longer shows that the socket is empty: at a close, or at an urgent mark.
    private var readsUntilEmpty = false
    private var isPaused = false
    private var isScheduled = false
    private var sendFailure: SystemError?
    private(set) var bytesHandedToKernel = 0
    /// How much to offer at once. Each `send` may wake the peer, so this grows while the kernel takes everything. What
    /// it leaves has to be copied and kept, so then it shrinks.
    private(set) var writeSize = writeSizes.lowerBound
    private var lowWater = LowWaterRule.none
    /// The end of a handshake, which waits for the first request so that they share a packet.
    private var heldOutput: [UInt8]?
    /// Bounds the wait for the low-water mark, or for the peer's close.
    private var timer = LoopTimer()

    init(_ stream: some ByteStream, loop: EventLoop) throws(DirectError) {
        self.stream = stream
        self.loop = loop
        do { try stream.watch(for: self, on: loop) } catch {
            stream.close(on: loop)
            throw error.explained(.connectFailed, "watch a socket")
        }
    }

    var localEndpoint: Endpoint? { stream.localEndpoint }

    /// Writers wait for this, which is what bounds the backlog.
    var isWritable: Bool { state == .open && backlog.isEmpty && unencrypted.isEmpty && sendFailure == nil }

    var sendProgress: SendProgress {
        SendProgress(
            written: bytesHandedToKernel + backlog.count,
            acknowledged: bytesHandedToKernel - (state == .open ? stream.unacknowledgedCount : 0))
    }

    func secure(with session: TLSSession) { tls = session }

    /// Has bytes that were received too early delivered again.
    func putBack(_ bytes: [UInt8]) {
        guard !bytes.isEmpty else { return }
        earlyInput = bytes
        scheduleTurn()
    }

    // MARK: Writing

    func write(_ bytes: UnsafeRawBufferPointer) { write(bytes, followedBy: .empty) }

    /// Under TLS the two leave in one `send`.
    func write(_ bytes: UnsafeRawBufferPointer, followedBy rest: UnsafeRawBufferPointer) {
        guard state == .open else { return }
        guard let tls else {
            if !bytes.isEmpty { transmit(bytes) }
            if !rest.isEmpty { transmit(rest) }
            return
        }
        encrypt(bytes, with: tls)
        encrypt(rest, with: tls)
        flushCiphertext()
    }

    private func encrypt(_ bytes: UnsafeRawBufferPointer, with tls: TLSSession) {
        guard sendFailure == nil else { return }
        switch unencrypted.isEmpty ? tls.encrypt(bytes) : .needsInput {
        case .done: break
        case .needsInput: unencrypted.append(bytes: bytes)
        case .failed: sendFailed(.protocolError)
        }
    }

    private func writeUnencrypted() {
        exchange(&unencrypted, with: []).withUnsafeBytes(write)
        if isWritable { delegate?.channelBecameWritable() }
    }

    /// Sends what TLS has written into the loop's buffer.
    func flushCiphertext() {
        let encrypted = loop.buffers.encrypted
        if encrypted.count > 0, state == .open { transmit(encrypted.bytes) }
        encrypted.removeAll()
    }

    /// Sends what TLS has written, together with the next write if there is one in this turn.
    func holdCiphertext() {
        let encrypted = loop.buffers.encrypted
        guard encrypted.count > 0 else { return }
        heldOutput = (heldOutput ?? []) + encrypted.bytes
        encrypted.removeAll()
        scheduleTurn()
    }

    private func sendHeldOutput() {
        if heldOutput != nil, state == .open { transmit(.empty) }
    }

    private func transmit(_ bytes: UnsafeRawBufferPointer) {
        guard sendFailure == nil else { return }
        if var output = heldOutput.take() {
            output.append(bytes: bytes)
            return output.withUnsafeBytes(transmit)
        }
        let sent = backlog.isEmpty ? send(bytes) : 0
        if sent == bytes.count {
            if sent >= writeSize { writeSize = (writeSize * 2).clamped(to: Self.writeSizes) }
        } else if sendFailure == nil {
            writeSize = (writeSize / 2).clamped(to: Self.writeSizes)
            backlog += UnsafeRawBufferPointer(rebasing: bytes[sent...]).assumingMemoryBound(to: UInt8.self)
        }
    }

    private func send(_ bytes: UnsafeRawBufferPointer) -> Int {
        do {
            let sent = try stream.send(bytes)
            bytesHandedToKernel += sent
            return sent
        } catch {
            sendFailed(error)
            return 0
        }
    }

    /// The peer may have answered before it closed, so the failure is reported only when nothing is left to read.
    private func sendFailed(_ error: SystemError) {
        sendFailure = sendFailure ?? error
        mayHaveInput = true
        readsUntilEmpty = true
        scheduleTurn()
    }

    private func drainBacklog() {
        let sent = backlog.withUnsafeBytes(send)
        backlog = sent == backlog.count || sendFailure != nil ? [] : backlog.dropFirst(sent)
        guard backlog.isEmpty, sendFailure == nil else { return }
        if state == .flushingToClose { stream.finishSending() } else { delegate?.channelBecameWritable() }
    }

    // MARK: Reading

    func pauseReading() { isPaused = true }

    func resumeReading() {
        guard isPaused else { return }
        isPaused = false
        scheduleTurn()
    }

    func descriptorBecameReady(_ readiness: Readiness) {
        if readiness.isReadable { mayHaveInput = true }
        if readiness.isHungUp || readiness.mayStopShort { readsUntilEmpty = true }
        if state == .connecting, readiness.isWritable || readiness.isHungUp {
            if readiness.isHungUp, let error = stream.pendingError { return end(.broken(error, whileSending: false)) }
            state = .open
            delegate?.channelBecameWritable()
        }
        read()
        if readiness.isWritable, !backlog.isEmpty { drainBacklog() }
    }

    func runOnLoop() {
        isScheduled = false
        sendHeldOutput()
        read()
    }

    private func scheduleTurn() {
        if !exchange(&isScheduled, with: true) { loop.schedule(self) }
    }

    /// One `recv` per turn, so that a fast peer cannot starve the others.
    private func read() {
        guard !isPaused, state == .open || state == .flushingToClose else { return }
        if let earlyInput = earlyInput.take() {
            earlyInput.withUnsafeBytes(deliver)
            return scheduleTurn()
        }
        guard mayHaveInput else { return }
        let buffer = loop.buffers.received.space(LoopBuffers.receiveSize)
        do {
            let count = try stream.receive(into: buffer)
            guard let count, count > 0 else {
                mayHaveInput = false
                if let sendFailure { return end(.broken(sendFailure, whileSending: true)) }
                if count == 0 {
                    end(tls?.end(isConfirmed: false) ?? .closed(isConfirmed: true))
                }
                return
            }
            // A short read has emptied the socket, which spares the call that would only say so.
            mayHaveInput = count == buffer.count || readsUntilEmpty
            if mayHaveInput { scheduleTurn() }
            deliver(UnsafeRawBufferPointer(rebasing: buffer[..<count]))
            setLowWater(LowWaterRule.mark(afterReading: count) { delegate?.bytesToCome ?? 0 })
        } catch {
            end(.broken(error, whileSending: false))
        }
    }

    private func deliver(_ bytes: UnsafeRawBufferPointer) {
        guard state == .open else { return }
        guard let tls else { return delegate?.channelReceived(bytes) ?? () }
        var rest = bytes
        let plaintext = loop.buffers.decrypted
        while !rest.isEmpty, state == .open {
            plaintext.removeAll()
            let ending = tls.decrypt(rest.take(LoopBuffers.decryptSize), into: plaintext)
            flushCiphertext()
            if plaintext.count > 0 { delegate?.channelReceived(plaintext.bytes) }
            if let ending { return end(ending) }
        }
        if !unencrypted.isEmpty { writeUnencrypted() }
    }

    /// For when `bytesToCome` has shrunk other than by reading.
    func wakeAtOnce() { setLowWater(LowWaterRule.none) }

    private func setLowWater(_ mark: Int) {
        guard max(mark, lowWater) > LowWaterRule.none, state == .open else { return }
        timer.set(at: mark > LowWaterRule.none ? loop.now + LowWaterRule.longestHold : .never, for: self, on: loop)
        if mark != lowWater { stream.setLowWater(mark) }
        // Not every kernel reports the bytes that are already there when the mark falls below them.
        if exchange(&lowWater, with: mark) > mark {
            mayHaveInput = true
            scheduleTurn()
        }
    }

    func timerFired() {
        guard state == .open else { return close() }
        wakeAtOnce()
        read()
    }

    // MARK: Closing

    func close() {
        guard state != .closed else { return }
        if isWritable { announceClose() }
        state = .closed
        timer.cancel(on: loop)
        stream.close(on: loop)
        delegate = nil
        tls = nil
        backlog = []
    }

    /// Closing a socket with unread input resets it and can take our last words with it. So this reads on, for a
    /// second at most, until the peer has closed too.
    func closeAfterFlushing() {
        guard state == .open, sendFailure == nil else { return close() }
        announceClose()
        state = .flushingToClose
        delegate = nil
        if backlog.isEmpty { stream.finishSending() }
        timer.set(at: loop.now + .seconds(1), for: self, on: loop)
        resumeReading()
    }

    private func announceClose() {
        tls?.announceClose()
        flushCiphertext()
        sendHeldOutput()
    }

    private func end(_ end: End) {
        let delegate = delegate
        close()
        delegate?.channelEnded(end)
    }
}
