@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Stands in for a QUIC connection, and keeps what went either way on each stream.
final class MemoryQUIC: QUICStreams, LoopWork {
    struct Stream {
        var sent = (bytes: [UInt8](), hasEnded: false)
        var received = (bytes: [UInt8](), hasEnded: false)
        var acknowledged = 0
        var isReset = false
        var isClosed = false
    }

    let loop: EventLoop
    var delegate: (any QUICDelegate)?
    let localEndpoint: Endpoint? = nil
    let roundTrip = Interval.zero
    let streamLimit = 4
    let isConfirmed = true
    /// The server's own streams are open from the start.
    var streams: [Int64: Stream] = [3: Stream(), 7: Stream()]
    /// How many more bytes of requests are taken.
    var allowance = Int.max
    private var next: (request: Int64, own: Int64) = (0, 2)

    init(loop: EventLoop) { self.loop = loop }

    func openStream(isRequest: Bool) -> Int64? {
        guard !isRequest || next.request < 16 else { return nil }
        let id = isRequest ? exchange(&next.request, with: next.request + 4) : exchange(&next.own, with: next.own + 4)
        streams[id] = Stream()
        return id
    }

    func grant(_ count: Int, to _: Int64) { require(count >= 0, "credit is never taken back") }
    func keepAlive(_: Bool) {}
    func scheduleSending() { loop.schedule(self) }
    func reset(_ stream: Int64, code _: HTTP3ErrorCode) { streams[stream]?.isReset = true }
    func close(code _: HTTP3ErrorCode?) { delegate = nil }

    func runOnLoop() {
        guard let delegate else { return }
        delegate.willSend()
        while let output = delegate.nextOutput() {
            guard streams[output.stream]?.isReset == false else {
                delegate.outputEnded(.refused, on: output.stream)
                continue
            }
            let isRequest = output.stream % 4 == 0
            let bytes = output.pieces.flatMap { UnsafeBufferPointer(start: $0.base, count: $0.len) }.prefix(
                isRequest ? allowance : .max)
            guard !bytes.isEmpty || output.size == 0 else {
                delegate.outputEnded(.blocked, on: output.stream)
                continue
            }
            if isRequest { allowance -= bytes.count }
            streams[output.stream]?.sent.bytes += bytes
            streams[output.stream]?.sent.hasEnded = output.isLast && bytes.count == output.size
            delegate.outputEnded(.written(bytes.count), on: output.stream)
        }
        delegate.didSend()
    }

    func deliver(_ bytes: [UInt8], on id: Int64, isLast: Bool = false) {
        guard let stream = streams[id], !stream.received.hasEnded, !stream.isReset, !stream.isClosed else { return }
        streams[id]?.received = (stream.received.bytes + bytes, isLast)
        bytes.withUnsafeBytes { delegate?.received($0, on: id, isLast: isLast) }
    }

    func acknowledge(_ id: Int64) {
        guard let stream = streams[id], !stream.isClosed, stream.sent.bytes.count > stream.acknowledged else { return }
        streams[id]?.acknowledged = stream.sent.bytes.count
        delegate?.acknowledged(stream.sent.bytes.count - stream.acknowledged, on: id)
    }
}
