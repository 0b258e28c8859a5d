import DirectHTTP
import Foundation

/// The server's end of a WebSocket, frame by frame, on either protocol.
final class WebSocketPeer {
    let peer: Peer
    let request: ReceivedRequest
    private var buffered: ArraySlice<UInt8> = []

    static func readHandshake(from peer: Peer) throws -> ReceivedRequest {
        peer.http2.takesWebSockets = true
        let request = try peer.readHead()
        peer.log.update { $0.requests.append(request) }
        return request
    }

    /// `headers` go over the usual ones, and `early` follows the head at once.
    init(_ peer: Peer, accepting request: ReceivedRequest? = nil, headers: HeaderFields = [:], early: [UInt8] = [])
        throws
    {
        self.peer = peer
        self.request = try request ?? Self.readHandshake(from: peer)
        guard peer.wire == .http1 else {
            try peer.sendHeaders(status: 200, headers, on: self.request.stream)
            if !early.isEmpty { try write(early) }
            return
        }
        let proof = Digest.sha1.hash(
            (self.request.headers["sec-websocket-key"]! + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").utf8)
        var all: HeaderFields = [
            "Upgrade": "WebSocket", "Connection": "upgrade", "Sec-WebSocket-Accept": Data(proof).base64EncodedString(),
        ]
        for header in headers { all[header.name] = header.value }
        try peer.write("HTTP/1.1 101 OK\r\n\(all.map { "\($0.name): \($0.value)\r\n" }.joined())\r\n".bytes + early)
    }

    static func frame(_ flags: UInt8, _ payload: [UInt8] = []) -> [UInt8] {
        [flags] + (payload.count < 126 ? [UInt8(payload.count)] : [127, 0, 0, 0, 0] + Frame.word(payload.count))
            + payload
    }

    func write(_ bytes: [UInt8]) throws {
        if peer.wire == .http1 { try peer.write(bytes) } else { try peer.sendData(bytes, on: request.stream) }
    }

    func send(_ flags: UInt8, _ payload: [UInt8] = []) throws { try write(Self.frame(flags, payload)) }

    func readFrame() throws -> (flags: UInt8, payload: [UInt8]) {
        let start = try read(2)
        let digits = try read(start[1] == 0xFF ? 8 : start[1] == 0xFE ? 2 : 0)
        let mask = try read(4)
        var payload = try read(digits.isEmpty ? Int(start[1] & 0x7F) : digits.reduce(0) { $0 << 8 | Int($1) })
        var index = 0
        while index < payload.count {
            payload[index] ^= mask[index & 3]
            index += 1
        }
        return (start[0], payload)
    }

    /// Until the client's Close frame, whose payload it returns.
    @discardableResult func echo() throws -> [UInt8] {
        while true {
            let (flags, payload) = try readFrame()
            try send(flags == 0x89 ? 0x8A : flags, payload)
            if flags == 0x88 { return payload }
        }
    }

    private func read(_ count: Int) throws -> [UInt8] {
        guard peer.wire == .http2 else { return try peer.read(count) }
        while buffered.count < count {
            guard let piece = try peer.readBody(of: request) else { throw GaveUp(what: "reading a frame") }
            buffered += piece
        }
        defer { buffered = buffered.dropFirst(count) }
        return Array(buffered.prefix(count))
    }
}
