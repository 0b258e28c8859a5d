@testable import DirectHTTPCore
@testable import DirectHTTPTransport

/// Plays both the callers and the server of one pooled HTTP/3 connection, above QUIC.
///
/// Input: steps, each a letter and its arguments, as for `HTTP2Script`. A full stop lets the connection write.
final class HTTP3Target: FuzzTarget, LoopWork {
    private static let names = ["a", "content-length", ":status", "te", "connection"]

    private let rig: PoolRig
    private let quic: MemoryQUIC
    private let done: (Bool) -> Void
    private var input: Input
    private var pause = 0
    private var isEnding = false

    static func run(_ input: inout Input) {
        let worker = HTTP2Target.transports[0].workers[0]
        _ = waitFor { [input] done in worker.loop.submit { HTTP3Target(input, on: worker, done: done).runOnLoop() } }
    }

    private init(_ input: Input, on worker: Worker, done: @escaping (Bool) -> Void) {
        self.input = input
        self.done = done
        quic = MemoryQUIC(loop: worker.loop)
        rig = PoolRig(on: worker)
        rig.add(quic, version: .http3)
    }

    func runOnLoop() {
        pause -= 1
        if pause < 0 {
            guard !isEnding else { return finish() }
            isEnding = input.isEmpty
            while !input.isEmpty, case let step = input.byte(), step != UInt8(ascii: ".") { play(step) }
            quic.delegate?.didReceive()
            if isEnding {
                for step in ["r", "c"] {
                    for caller in rig.callers { step == "r" ? caller.read() : caller.exchange.abort(.cancelled) }
                }
            }
            if isEnding { rig.pool.retireConnections { _ in true } }
            pause = 4
        }
        quic.loop.schedule(self)
    }

    private func play(_ step: UInt8) {
        guard "bHDFAxk".bytes.contains(step) else { return playOnConnection(step) }
        let id = input.choice([0, 4, 8, 12, 3, 7] as [Int64])
        guard quic.streams[id]?.isClosed == false else { return }
        switch Unicode.Scalar(step) {
        case "b": quic.deliver(input.bytes(Int(input.byte())), on: id)
        case "H": deliver(frame: 1, fields(), on: id)
        case "D": deliver(frame: 0, input.bytes(Int(input.byte())), on: id)
        case "F": quic.deliver([], on: id, isLast: true)
        case "A": quic.acknowledge(id)
        case "x":
            quic.delegate?.streamReset(id, code: input.choice([.none, .requestRejected, .requestCancelled]))
        default:
            quic.streams[id]?.isClosed = true
            quic.delegate?.streamClosed(id, code: .none)
        }
    }

    private func playOnConnection(_ step: UInt8) {
        switch Unicode.Scalar(step) {
        case "w":
            quic.allowance = input.choice([0, 10, 1000, .max])
            for id in quic.streams.keys.sorted() { quic.delegate?.streamUnblocked(id) }
            quic.scheduleSending()
        case "u": quic.delegate?.connectionStalled()
        case "m": quic.delegate?.streamsRanOut()
        case "h": quic.delegate?.connectionEnded(nil)
        default: rig.play(step, &input)
        }
    }

    private func deliver(frame type: UInt8, _ payload: [UInt8], on id: Int64) {
        let bytes = [type] + [UInt8](bigEndian: 0x4000 | payload.count, width: 2) + payload
        for piece in bytes.cut(atMost: 12) { quic.deliver(piece, on: id) }
    }

    /// A status and up to three headers, as sound QPACK.
    private func fields() -> [UInt8] {
        func line(_ name: String, _ value: [UInt8]) -> [UInt8] {
            (name.count < 7 ? [0x20 | UInt8(name.count)] : [0x27, UInt8(name.count - 7)]) + name.bytes + [
                UInt8(value.count)
            ] + value
        }
        var block: [UInt8] = [0, 0]
        if input.flag() { block += line(":status", (0..<3).map { _ in input.choice("0123456789".bytes) }) }
        for _ in 0..<input.choice([0, 1, 2, 3]) {
            block += line(input.choice(Self.names), input.bytes(input.choice([0, 1, 2, 4])))
        }
        return block
    }

    private func finish() {
        require(quic.delegate == nil && !rig.isPooled, "a retired connection closes once its requests have ended")
        for caller in rig.callers {
            let stream = quic.streams[Int64(caller.exchange.streamID - 1) * 4] ?? MemoryQUIC.Stream()
            _ = caller.outcome(sent: StreamTraffic(http3: stream.sent), received: StreamTraffic(http3: stream.received))
        }
        done(true)
    }
}
