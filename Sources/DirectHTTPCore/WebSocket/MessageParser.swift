/// Undoes `permessage-deflate`, piece by piece.
package protocol MessageInflater {
    /// Lends the output to `take` in pieces, so that it can be refused before it grows.
    func inflate(_ input: UnsafeRawBufferPointer, take: (UnsafeRawBufferPointer) throws(WebSocketFault) -> Void)
        throws(WebSocketFault)
    func endMessage(take: (UnsafeRawBufferPointer) throws(WebSocketFault) -> Void) throws(WebSocketFault)
}

/// Turns a server's frames into messages. The events do not depend on how the input is split.
package struct MessageParser {
    package enum Event: Sendable, Equatable {
        case text(String)
        case binary([UInt8])
        case ping([UInt8])
        case pong
        case close(CloseStatus)
    }

    private let limit: Int
    private let inflater: (any MessageInflater)?
    /// The bytes of a header so far, the last one lowest.
    private var header: (bits: UInt128, count: Int, size: Int) = (0, 0, 2)
    private var frame: (header: FrameHeader, remaining: Int)?
    /// The first frame of a message that is not whole yet.
    private var first: FrameHeader?
    private var message: [UInt8] = []
    private var control: [UInt8] = []
    private var text = UTF8Check()

    /// Without an inflater, a compressed message is a fault.
    package init(limit: Int, inflater: (any MessageInflater)?) {
        self.limit = max(0, limit)
        self.inflater = inflater
    }

    /// Nil once the input is used up. It must not be called again after a fault.
    package mutating func next(from input: inout UnsafeRawBufferPointer) throws(WebSocketFault) -> Event? {
        while true {
            if frame == nil { try readHeader(from: &input) }
            guard let (header, remaining) = frame else { return nil }
            let piece = input.take(remaining)
            frame = piece.count < remaining ? (header, remaining - piece.count) : nil
            if header.opcode.isControl {
                control.append(bytes: piece)
            } else if first?.isCompressed == true {
                try inflater?.inflate(piece) { bytes throws(WebSocketFault) in try append(bytes) }
            } else {
                try append(piece)
            }
            guard frame == nil else { return nil }
            if header.isFinal { return header.opcode.isControl ? try endControl(header.opcode) : try endMessage() }
        }
    }

    private mutating func readHeader(from input: inout UnsafeRawBufferPointer) throws(WebSocketFault) {
        while header.count < header.size {
            guard let byte = input.take(1).first else { return }
            header.bits = header.bits << 8 | UInt128(byte)
            header.count += 1
            guard header.count == 2 else { continue }
            guard byte < 0x80 else { throw .broken("a frame is masked") }
            header.size += byte == 127 ? 8 : byte == 126 ? 2 : 0
        }
        let (bits, _, size) = exchange(&header, with: (0, 0, 2))
        let flags = UInt8(truncatingIfNeeded: bits >> (8 * (size - 1)))
        guard let length = Int(exactly: bits & (1 << (8 * max(1, size - 2)) - 1)) else {
            throw .broken("a frame's length is negative")
        }
        guard let opcode = FrameHeader.Opcode(rawValue: flags & 0x0F) else {
            throw .broken("a frame has an unknown opcode")
        }
        let next = FrameHeader(opcode, isFinal: flags & 0x80 != 0, isCompressed: flags & 0x40 != 0)
        guard flags & 0x30 == 0, !next.isCompressed || (inflater != nil && (opcode == .text || opcode == .binary))
        else { throw .broken("a frame has a reserved bit set") }
        if opcode.isControl {
            guard next.isFinal, length <= FrameHeader.maxControlBytes else {
                throw .broken("a control frame is fragmented or too long")
            }
        } else {
            guard (opcode == .continuation) == (first != nil) else { throw .broken("fragments are out of order") }
            first = first ?? next
            guard first?.isCompressed == true || length <= limit - message.count else { throw .tooLarge(limit) }
        }
        frame = (next, length)
    }

    private mutating func append(_ bytes: UnsafeRawBufferPointer) throws(WebSocketFault) {
        let allowed = UnsafeRawBufferPointer(rebasing: bytes.prefix(limit - message.count))
        guard first?.opcode != .text || text.accepts(allowed) else { throw .notText }
        guard allowed.count == bytes.count else { throw .tooLarge(limit) }
        message.append(bytes: bytes)
    }

    private mutating func endMessage() throws(WebSocketFault) -> Event {
        if first?.isCompressed == true {
            try inflater?.endMessage { bytes throws(WebSocketFault) in try append(bytes) }
        }
        guard text.isAtBoundary else { throw .notText }
        let bytes = exchange(&message, with: [])
        return first.take()?.opcode == .text ? .text(String(decoding: bytes, as: UTF8.self)) : .binary(bytes)
    }

    private mutating func endControl(_ opcode: FrameHeader.Opcode) throws(WebSocketFault) -> Event {
        let payload = exchange(&control, with: [])
        return opcode == .close ? .close(try CloseStatus(payload: payload)) : opcode == .ping ? .ping(payload) : .pong
    }
}
