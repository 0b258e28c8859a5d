import DirectHTTPCore

/// The plaintext of a channel, as the stream beneath another channel. That is how TLS runs inside TLS.
///
/// The two channels share the loop's buffers, so bytes are copied here and passed on in a later step of the loop.
final class NestedStream: ByteStream, ChannelDelegate, LoopWork {
    private static let capacity = 256 << 10

    private let outer: Channel
    private var watcher: (any Watcher)?
    private var incoming: ArraySlice<UInt8> = []
    private var outgoing: [UInt8] = []
    private var end: Channel.End?
    private var isScheduled = false

    init(in outer: Channel) {
        self.outer = outer
        outer.delegate = self
    }

    var localEndpoint: Endpoint? { outer.localEndpoint }
    var pendingError: SystemError? { nil }

    var unacknowledgedCount: Int {
        let progress = outer.sendProgress
        return outgoing.count + progress.written - progress.acknowledged
    }

    func watch(for watcher: some Watcher, on _: EventLoop) {
        self.watcher = watcher
        schedule()
    }

    func receive(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int? {
        guard incoming.isEmpty else {
            let piece = incoming.prefix(buffer.count)
            piece.withUnsafeBytes(buffer.copyMemory)
            incoming = piece.count == incoming.count ? [] : incoming.dropFirst(piece.count)
            if incoming.isEmpty { outer.resumeReading() }
            return piece.count
        }
        switch end {
        case nil: return nil
        case .closed: return 0
        case .broken(let error, _): throw error
        case .tlsFailed: throw .protocolError
        }
    }

    func setLowWater(_: Int) {}

    func send(_ bytes: UnsafeRawBufferPointer) -> Int {
        var rest = bytes
        let taken = rest.take(Self.capacity - outgoing.count)
        outgoing.append(bytes: taken)
        if !taken.isEmpty { schedule() }
        return taken.count
    }

    func finishSending() {
        flush()
        outer.closeAfterFlushing()
    }

    func close(on _: EventLoop) {
        watcher = nil
        if outer.isWritable { flush() }
        outer.close()
    }

    // MARK: The outer channel

    var bytesToCome: Int { 0 }

    func channelReceived(_ bytes: UnsafeRawBufferPointer) {
        incoming += bytes.assumingMemoryBound(to: UInt8.self)
        if incoming.count >= Self.capacity { outer.pauseReading() }
        schedule()
    }

    func channelBecameWritable() { schedule() }

    func channelEnded(_ end: Channel.End) {
        self.end = end
        schedule()
    }

    private func schedule() {
        if !exchange(&isScheduled, with: true) { outer.loop.schedule(self) }
    }

    private func flush() { exchange(&outgoing, with: []).withUnsafeBytes(outer.write) }

    func runOnLoop() {
        isScheduled = false
        if outer.isWritable, !outgoing.isEmpty { flush() }
        watcher?.descriptorBecameReady(
            Readiness(
                isReadable: !incoming.isEmpty || end != nil, isWritable: outgoing.count < Self.capacity,
                isHungUp: end != nil, mayStopShort: false))
    }
}
