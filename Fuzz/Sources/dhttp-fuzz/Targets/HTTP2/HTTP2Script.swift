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

    static let url = DirectURL(DirectURL.Parts(isSecure: false, host: Host(peer), port: 80))
    private static let peer = IPAddress(family: .ipv4, bits: 0x7F00_0001)
    private static let origin = Origin(
        host: Host(peer), port: 80, isSecure: false, trust: TrustProfile(policy: TrustPolicy(), exceptions: []),
        options: ConnectionOptions())
    private static let names = [
        "a", "content-length", ":status", ":path", "te", "connection", "transfer-encoding", "host",
    ]
    private static let prefaceSize = 24
    /// Enough for the longest chain of work that schedules more: a read, a flush, the pool's actions and a close.
    private static let quietTurns = 4

    private let worker: Worker
    private let pool: OriginPool
    private let wire = MemoryStream()
    private let channel: Channel
    private let splitsFrames: Bool
    private let done: ([Caller.Outcome]) -> Void
    private weak var connection: HTTP2Connection?
    private var input: Input
    private var callers: [Caller] = []
    private var stage = Stage.playing
    private var traffic = 0
    private var turnsWithoutTraffic = 0

    init(_ input: Input, splitsFrames: Bool, on worker: Worker, done: @escaping ([Caller.Outcome]) -> Void) {
        guard let pool = worker.pool(for: Self.origin), let channel = try? Channel(wire, loop: worker.loop) else {
            fail("no connection can be made")
        }
        self.worker = worker
        self.pool = pool
        self.channel = channel
        self.input = input
        self.splitsFrames = splitsFrames
        self.done = done
    }

    func start() {
        wire.allow(.max)
        let info = ConnectionInfo(
            remote: Endpoint(address: Self.peer, port: 80), proxy: nil, local: nil, version: .http2, tls: nil,
            failedAttempts: [])
        let timeline = ConnectTimeline(started: .now, connected: .now, ready: .now)
        let opened = NewConnection(
            channel: channel, version: .http2, tls: nil, firstHop: info.remote, timeline: timeline)
        pool.connectEnded(0, .success((opened, info)))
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
            for caller in callers { caller.read() }
            for caller in callers { caller.exchange.abort(.cancelled) }
            stage = .cancelled
        case .cancelled:
            pool.retireConnections { _ in true }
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
        case "q": request()
        case "r": chosenCaller()?.read()
        case "a": chosenCaller()?.read(collecting: true)
        case "c": chosenCaller()?.exchange.abort(.cancelled)
        case "t": chosenCaller()?.exchange.abort(.deadlinePassed)
        case "T": connection?.timerFired()
        case "R": pool.retireConnections { _ in true }
        case "S": pool.close()
        default: break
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

    private func chosenCaller() -> Caller? { callers.isEmpty ? nil : input.choice(callers) }

    private var isPooled: Bool {
        var hasConnection = false
        pool.retireConnections { _ in
            hasConnection = true
            return false
        }
        return hasConnection
    }

    private func request() {
        guard callers.count < 8, isPooled else { return }
        let demand = Demand(peers: [Endpoint(address: Self.peer, port: 80)])
        let caller = Caller(&input, origin: Self.origin, demand: demand, worker: worker)
        callers.append(caller)
        caller.exchange.runOnLoop()
    }

    private func finish() {
        require(channel.delegate == nil && !isPooled, "a retired connection closes once its requests have ended")
        channel.close()
        require(connection == nil, "a closed connection is freed")
        let sent = StreamTraffic.byStream(in: wire.sent.dropFirst(Self.prefaceSize))
        let received = StreamTraffic.byStream(in: wire.received[...])
        done(
            callers.map { caller in
                let stream = caller.exchange.streamID == 0 ? -1 : caller.exchange.streamID
                return caller.outcome(sent: sent[stream] ?? .init(), received: received[stream] ?? .init())
            })
    }
}
