@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Plays both the callers and the server of one pooled HTTP/2 connection, on its loop.
///
/// A step is a letter and its arguments. Steps follow each other within one turn of the loop until a full stop lets
/// the connection write. Any other byte is passed over.
final class HTTP2Script: LoopWork {
    private enum Stage {
        case playing, cancelled, retired
    }

    private static let names = [
        "a", "content-length", ":status", ":path", "te", "connection", "transfer-encoding", "host",
    ]
    private static let prefaceSize = 24
    /// Enough for the longest chain of work that schedules more: a read, a flush, the pool's actions and a close.
    private static let quietTurns = 4

    private let worker: Worker
    private let rig: PoolRig
    private let wire = MemoryStream()
    private let channel: Channel
    private let splitsFrames: Bool
    private let done: ([Caller.Outcome]) -> Void
    private weak var connection: HTTP2Connection?
    private var input: Input
    private var stage = Stage.playing
    private var traffic = 0
    private var turnsWithoutTraffic = 0

    init(_ input: Input, splitsFrames: Bool, on worker: Worker, done: @escaping ([Caller.Outcome]) -> Void) {
        guard let channel = try? Channel(wire, loop: worker.loop) else {
            fail("no connection can be made")
        }
        self.worker = worker
        rig = PoolRig(on: worker)
        self.channel = channel
        self.input = input
        self.splitsFrames = splitsFrames
        self.done = done
    }

    func start() {
        wire.allow(.max)
        rig.add(channel, version: .http2)
        connection = channel.delegate as? HTTP2Connection
        advance()
    }

    /// Waits until the connection has done all that it will do by itself.
    func runOnLoop() {
        let count = wire.sent.count + wire.received.count
        turnsWithoutTraffic = exchange(&traffic, with: count) == count ? turnsWithoutTraffic + 1 : 0
        if turnsWithoutTraffic < Self.quietTurns { worker.loop.schedule(self) } else { advance() }
    }

    private func advance() {
        switch stage {
        case .playing where !input.isEmpty:
            while !input.isEmpty, case let step = input.byte(), step != UInt8(ascii: ".") { play(step) }
        case .playing:
            for caller in rig.callers { caller.read() }
            for caller in rig.callers { caller.exchange.abort(.cancelled) }
            stage = .cancelled
        case .cancelled:
            rig.pool.retireConnections { _ in true }
            stage = .retired
        case .retired:
            return finish()
        }
        turnsWithoutTraffic = 0
        worker.loop.schedule(self)
    }

    private func play(_ step: UInt8) {
        switch Unicode.Scalar(step) {
        case "f":  // A frame: its type, flags, stream and length in a byte each, and its payload.
            let type = input.byte()
            let flags = input.byte()
            let stream = Int(input.byte())
            let length = Int(input.byte())
            deliver(StreamTraffic.frame(type: type, flags: flags, stream: stream, payload: input.bytes(length)))
        case "H": deliver(headerBlock())
        case "b":  // A length, and as many raw bytes.
            deliver(input.bytes(Int(input.byte())))
        case "d":  // A stream, which gets a large DATA frame.
            let payload = [UInt8](repeating: UInt8(truncatingIfNeeded: wire.received.count), count: 6000)
            wire.deliver(StreamTraffic.frame(type: 0, flags: 0, stream: Int(input.byte()), payload: payload))
        case "p":  // A flood of pings.
            let ping = StreamTraffic.frame(type: 6, flags: 0, stream: 0, payload: "flooding".bytes)
            if wire.received.count < 40_000 { wire.deliver(Array(repeatElement(ping, count: 1001).joined())) }
        case "w": wire.allow(input.choice([0, 10, 1000, .max]))
        case "h": wire.hangUp(resetting: input.flag())
        case "T":  // A ping falls due, and then its answer.
            for _ in 0..<2 { connection?.checkLiveness(now: .never) }
        default: rig.play(step, &input)
        }
    }

    /// Flags, a stream, a status and up to three headers, as sound HPACK. Random bytes seldom get past nghttp2, which
    /// hides the headers that it accepts and we must judge.
    private func headerBlock() -> [UInt8] {
        func literal(_ bytes: [UInt8]) -> [UInt8] { [UInt8(bytes.count)] + bytes }
        let flags = input.choice([4, 5] as [UInt8])
        let stream = input.choice([1, 3, 5, 7])
        var block: [UInt8] = []
        if input.flag() { block += [0x08] + literal((0..<3).map { _ in input.choice("0123456789".bytes) }) }
        for _ in 0..<input.choice([0, 1, 2, 3]) {
            block += [0] + literal(input.choice(Self.names).bytes) + literal(input.bytes(input.choice([0, 1, 2, 4])))
        }
        return StreamTraffic.frame(type: 1, flags: flags, stream: stream, payload: block)
    }

    private func deliver(_ bytes: [UInt8]) {
        for piece in splitsFrames ? bytes.cut(atMost: 12) : [bytes] { wire.deliver(piece) }
    }

    private func finish() {
        require(channel.delegate == nil && !rig.isPooled, "a retired connection closes once its requests have ended")
        channel.close()
        require(connection == nil, "a closed connection is freed")
        let sent = StreamTraffic.byStream(in: wire.sent.dropFirst(Self.prefaceSize))
        let received = StreamTraffic.byStream(in: wire.received[...])
        done(
            rig.callers.map { caller in
                let stream = caller.exchange.streamID == 0 ? -1 : caller.exchange.streamID
                return caller.outcome(sent: sent[stream] ?? .init(), received: received[stream] ?? .init())
            })
    }
}
