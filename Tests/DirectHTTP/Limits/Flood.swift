import Foundation

/// Something that a server sends over and over in place of an answer.
enum Flood: CaseIterable {
    case header, headers, blankLines, trailers, interimResponses, chunkLine
    case http2Fields, http2Trailers, http2InterimResponses, emptyContinuations, emptyData
    case settings, settingsUnread, pings, pingsUnread, pushesUnread

    var wire: Wire {
        [.header, .headers, .blankLines, .trailers, .interimResponses, .chunkLine].contains(self) ? .http1 : .http2
    }

    /// What the client must give as its reason. Nil if it may bear the flood until the server stops.
    var complaint: String? {
        switch self {
        case .header, .headers, .blankLines, .trailers: "longer than 262144 bytes"
        case .http2Fields, .http2Trailers: "more than 1000 headers or trailers"
        case .interimResponses, .http2InterimResponses: "more than 32 interim"
        case .chunkLine: "longer than 16384 bytes"
        case .settingsUnread, .pingsUnread, .pushesUnread: "broke the HTTP/2 protocol"
        case .emptyContinuations, .emptyData, .settings, .pings: nil
        }
    }

    /// Until the client has had enough, or has had far more than it could keep within 64 MiB.
    func send(to peer: Peer) throws {
        let request = self == .pushesUnread ? try Self.readWithoutAcknowledging(peer) : try peer.readRequest()
        try begin(request, on: peer)
        if self == .settings || self == .pings {
            Thread.detachNewThread { [socket = peer.socket] in while !socket.receive().isEmpty {} }
        }
        let batch = batch(on: request.stream)
        for round in 0..<(complaint == nil ? 200 : 10_000) {
            try peer.write(self == .pushesUnread ? Self.pushes(round: round) : batch)
        }
    }

    private func begin(_ request: ReceivedRequest, on peer: Peer) throws {
        if [.trailers, .chunkLine, .http2Trailers, .emptyData].contains(self) { try peer.sendHead(to: request) }
        switch self {
        case .header, .headers: try peer.write("HTTP/1.1 200 OK\r\nx: ")
        case .trailers: try peer.write("0\r\n")
        case .chunkLine: try peer.write("1;")
        case .http2Fields, .emptyContinuations:
            try peer.send(Frame(kind: .headers, stream: request.stream, payload: [0x88]))
        case .http2Trailers: try peer.send(Frame(kind: .headers, flags: 1, stream: request.stream))
        default: break
        }
    }

    private func batch(on stream: Int) -> [UInt8] {
        func many(_ bytes: [UInt8], size: Int = 64 << 10) -> [UInt8] { repeated(bytes, size / bytes.count) }
        // nghttp2 refuses a thousand of these between two writes. Frames of an unknown type keep them further apart,
        // so that it is the full socket that ends the flood.
        func spaced(_ frame: Frame) -> [UInt8] {
            repeated(frame.bytes, 120) + repeated([0, 0x40, 0, 0xEE] + [UInt8](repeating: 0, count: 5 + 0x4000), 4)
        }
        return switch self {
        case .header, .chunkLine: many("abcdefgh".bytes)
        case .headers, .trailers: many("x: y\r\n".bytes)
        case .blankLines: many("\r\n\r\n\r\n\r\n".bytes)
        case .interimResponses: many("HTTP/1.1 103 Early Hints\r\n\r\n".bytes)
        // Each byte stands for a header of HPACK's static table.
        case .http2Fields, .http2Trailers:
            Frame(kind: .continuation, stream: stream, payload: [UInt8](repeating: 0x90, count: 16 << 10)).bytes
        case .http2InterimResponses:
            many(Frame(kind: .headers, flags: 4, stream: stream, payload: [8, 3] + "103".bytes).bytes)
        case .emptyContinuations: many(Frame(kind: .continuation, stream: stream).bytes)
        case .emptyData: many(Frame(kind: .data, stream: stream).bytes, size: 16 << 10)
        case .settings, .settingsUnread: spaced(Frame(kind: .settings))
        case .pings, .pingsUnread: spaced(Frame(kind: .ping, payload: noise(8)))
        case .pushesUnread: []
        }
    }

    /// Until its settings are acknowledged, a client refuses each promise with a frame of its own.
    private static func readWithoutAcknowledging(_ peer: Peer) throws -> ReceivedRequest {
        _ = try peer.read(24)
        try peer.send(Frame(kind: .settings))
        while true {
            let header = try peer.read(9)
            _ = try peer.read(Int(header[1]) << 8 | Int(header[2]))
            if header[3] == Frame.Kind.headers.rawValue { return ReceivedRequest(stream: 1) }
        }
    }

    private static func pushes(round: Int) -> [UInt8] {
        var bytes = repeated(Frame(kind: .pushPromise, flags: 4, stream: 1, payload: Frame.word(0)).bytes, 1000)
        bytes.withUnsafeMutableBytes { bytes in
            for index in 0..<1000 {
                let promised = UInt32(2 * (1000 * round + index + 1))
                bytes.storeBytes(of: promised.bigEndian, toByteOffset: 13 * index + 9, as: UInt32.self)
            }
        }
        return bytes
    }
}
