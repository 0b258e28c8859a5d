import CDirectNGHTTP2
import DirectHTTP

struct Frame: Sendable {
    enum Kind: UInt8 {
        case data, headers, priority, reset, settings, pushPromise, ping, goAway, windowUpdate, continuation
    }

    var kind: Kind
    var flags: UInt8 = 0
    var stream = 0
    var payload: [UInt8] = []

    static func reset(_ stream: Int, code: Int) -> Frame { Frame(kind: .reset, stream: stream, payload: word(code)) }
    static func goAway(lastStream: Int, code: Int = 0) -> Frame {
        Frame(kind: .goAway, payload: word(lastStream) + word(code))
    }
    static func word(_ value: Int) -> [UInt8] { [24, 16, 8, 0].map { UInt8(truncatingIfNeeded: value >> $0) } }

    var bytes: [UInt8] { Self.word(payload.count).dropFirst() + [kind.rawValue, flags] + Self.word(stream) + payload }

    func word(at offset: Int) -> Int { payload[offset..<offset + 4].reduce(0) { $0 << 8 | Int($1) } }
}

/// What a server must remember of an HTTP/2 connection.
final class HTTP2State {
    /// Set before the first read to announce a limit.
    var maxStreams: Int?
    var takesWebSockets = false
    var answersPings = true
    var creditsData = true
    /// Every frame but DATA that the client has sent.
    var frames: [Frame] = []
    var connectionWindow = 65_535
    var initialWindow = 65_535
    var credit: [Int: Int] = [:]
    var resetStreams: Set<Int> = []
    fileprivate var hasBegun = false
    fileprivate var heads: [ReceivedRequest] = []
    fileprivate var bodies: [Int: [UInt8]] = [:]
    fileprivate var endedStreams: Set<Int> = []
    fileprivate var inflater: OpaquePointer?

    init() { nghttp2_hd_inflate_new(&inflater) }

    deinit { nghttp2_hd_inflate_del(inflater) }
}

/// HTTP/2 written by hand, so that a script can break any rule. Only HPACK decoding is borrowed.
extension Peer {
    struct StreamWasReset: Error {}

    func send(_ frames: Frame...) throws { try write(frames.flatMap(\.bytes)) }

    /// Reads one frame and does what the protocol asks for it.
    @discardableResult func readFrame() throws -> Frame {
        if !exchange(&http2.hasBegun, with: true) {
            _ = try read(24)
            let limit: [UInt8] = http2.maxStreams.map { [0, 3] as [UInt8] + Frame.word($0) } ?? []
            try send(Frame(kind: .settings, payload: limit + (http2.takesWebSockets ? [0, 8] + Frame.word(1) : [])))
        }
        let frame = try readRawFrame()
        if frame.kind != .data { http2.frames.append(frame) }
        switch frame.kind {
        case .settings where frame.flags == 0:
            for offset in stride(from: 0, to: frame.payload.count, by: 6) where frame.payload[offset + 1] == 4 {
                http2.initialWindow = frame.word(at: offset + 2)
            }
            try send(Frame(kind: .settings, flags: 1))
        case .ping where frame.flags == 0 && http2.answersPings:
            try send(Frame(kind: .ping, flags: 1, payload: frame.payload))
        case .windowUpdate where frame.stream == 0:
            http2.connectionWindow += frame.word(at: 0)
        case .windowUpdate:
            http2.credit[frame.stream, default: 0] += frame.word(at: 0)
        case .reset:
            http2.resetStreams.insert(frame.stream)
        case .headers:
            var (block, last) = (frame.payload, frame)
            while last.flags & 4 == 0 {
                last = try readRawFrame()
                block += last.payload
            }
            let head = decode(block, on: frame.stream)
            if head.method.isEmpty { trailers[frame.stream] = head.headers } else { http2.heads.append(head) }
        case .data:
            http2.bodies[frame.stream, default: []] += frame.payload
            if !frame.payload.isEmpty, http2.creditsData {
                try send(Frame(kind: .windowUpdate, payload: Frame.word(frame.payload.count)))
            }
        default:
            break
        }
        if frame.kind == .data || frame.kind == .headers, frame.flags & 1 != 0 {
            http2.endedStreams.insert(frame.stream)
        }
        return frame
    }

    /// The first frame of a kind that the client has sent, waiting for it if need be.
    @discardableResult func awaitFrame(_ kind: Frame.Kind) throws -> Frame {
        while true {
            if let frame = http2.frames.first(where: { $0.kind == kind }) { return frame }
            try readFrame()
        }
    }

    func readHTTP2Head() throws -> ReceivedRequest {
        while http2.heads.isEmpty { try readFrame() }
        return http2.heads.removeFirst()
    }

    /// A stream is credited as its body is read, so a script that does not read holds the client back.
    func readHTTP2Body(on stream: Int) throws -> [UInt8]? {
        while true {
            if let piece = http2.bodies.removeValue(forKey: stream), !piece.isEmpty {
                if !http2.endedStreams.contains(stream) {
                    try send(Frame(kind: .windowUpdate, stream: stream, payload: Frame.word(piece.count)))
                }
                return piece
            }
            if http2.endedStreams.contains(stream) { return nil }
            guard !http2.resetStreams.contains(stream) else { throw StreamWasReset() }
            try readFrame()
        }
    }

    func sendHeaders(status: Int?, _ headers: HeaderFields = [:], on stream: Int, endsStream: Bool = false) throws {
        let pairs =
            (status.map { [(":status".bytes, "\($0)".bytes)] } ?? [])
            + headers.map { ($0.name.lowercased().bytes, $0.bytes) }
        try sendHeaders(pairs, on: stream, endsStream: endsStream)
    }

    func sendHeaders(_ pairs: [([UInt8], [UInt8])], on stream: Int, endsStream: Bool = false) throws {
        func literal(_ bytes: [UInt8]) -> [UInt8] {
            guard bytes.count >= 127 else { return [UInt8(bytes.count)] + bytes }
            var (length, rest): ([UInt8], Int) = ([127], bytes.count - 127)
            while rest >= 128 { (length, rest) = (length + [UInt8(rest & 127 | 128)], rest >> 7) }
            return length + [UInt8(rest)] + bytes
        }
        var rest = ArraySlice(pairs.map { name, value -> [UInt8] in [0] + literal(name) + literal(value) }.joined())
        var frame = Frame(kind: .headers, flags: endsStream ? 1 : 0, stream: stream)
        repeat {
            (frame.payload, rest) = (Array(rest.prefix(16_384)), rest.dropFirst(16_384))
            if rest.isEmpty { frame.flags |= 4 }
            try send(frame)
            frame = Frame(kind: .continuation, stream: stream)
        } while !rest.isEmpty
    }

    func window(of stream: Int) -> Int {
        min(http2.connectionWindow, http2.initialWindow + http2.credit[stream, default: 0])
    }

    /// Counts all the credit that the client gave before it saw a PING.
    func hasWindow(_ count: Int, on stream: Int) throws -> Bool {
        guard window(of: stream) < count else { return true }
        try send(Frame(kind: .ping, payload: noise(8)))
        while try readFrame().kind != .ping {}
        return window(of: stream) >= count
    }

    /// Honours flow control, and stops if the client resets the stream.
    func sendData(_ bytes: [UInt8], on stream: Int, endsStream: Bool = false) throws {
        var rest = bytes[...]
        repeat {
            while window(of: stream) <= 0, !rest.isEmpty, !http2.resetStreams.contains(stream) { try readFrame() }
            guard !http2.resetStreams.contains(stream) else { throw StreamWasReset() }
            let piece = Array(rest.prefix(min(16_384, max(0, window(of: stream)))))
            rest = rest.dropFirst(piece.count)
            http2.connectionWindow -= piece.count
            http2.credit[stream, default: 0] -= piece.count
            try send(Frame(kind: .data, flags: endsStream && rest.isEmpty ? 1 : 0, stream: stream, payload: piece))
        } while !rest.isEmpty
    }

    private func readRawFrame() throws -> Frame {
        let header = try read(9)
        func number(_ range: Range<Int>) -> Int { header[range].reduce(0) { $0 << 8 | Int($1) } }
        return Frame(
            kind: Frame.Kind(rawValue: header[3]) ?? .priority, flags: header[4], stream: number(5..<9),
            payload: try read(number(0..<3)))
    }

    private func decode(_ block: [UInt8], on stream: Int) -> ReceivedRequest {
        var (request, rest, flags) = (ReceivedRequest(stream: stream), block, Int32(0))
        while flags & 1 == 0 {
            var header = nghttp2_nv()
            let used = rest.withUnsafeBufferPointer { input in
                let used = nghttp2_hd_inflate_hd2(http2.inflater, &header, &flags, input.baseAddress, input.count, 1)
                guard flags & 2 != 0 else { return used }
                let value = Array(UnsafeBufferPointer(start: header.value, count: header.valuelen))
                switch UnsafeBufferPointer(start: header.name, count: header.namelen).text {
                case ":method": request.method = value.text
                case ":path": request.target = value.text
                case ":authority": request.headers.append("host", bytes: value)
                case ":scheme": break
                case let name: request.headers.append(name, bytes: value)
                }
                return used
            }
            rest.removeFirst(used)
        }
        nghttp2_hd_inflate_end_headers(http2.inflater)
        return request
    }
}
