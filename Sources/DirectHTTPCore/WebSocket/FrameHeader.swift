/// The start of a WebSocket frame (RFC 6455, section 5.2).
package struct FrameHeader: Sendable {
    package enum Opcode: UInt8, Sendable {
        case continuation, text, binary
        case close = 8
        case ping, pong

        var isControl: Bool { rawValue >= 8 }
    }

    package static let maxControlBytes = 125

    package var opcode: Opcode
    package var isFinal = true
    /// RSV1 (RFC 7692, section 6).
    package var isCompressed = false

    package init(_ opcode: Opcode, isFinal: Bool = true, isCompressed: Bool = false) {
        self.opcode = opcode
        self.isFinal = isFinal
        self.isCompressed = isCompressed
    }

    /// Appends a whole frame as a client sends it.
    package func write(_ payload: UnsafeRawBufferPointer, mask: UInt32, to output: inout [UInt8]) {
        let lengthSize = payload.count < 126 ? 0 : payload.count < 1 << 16 ? 2 : 8
        output.reserveCapacity(output.count + 6 + lengthSize + payload.count)
        output.append((isFinal ? 0x80 : 0) | (isCompressed ? 0x40 : 0) | opcode.rawValue)
        output.append(0x80 | (lengthSize == 0 ? UInt8(payload.count) : lengthSize == 2 ? 126 : 127))
        for index in (0..<lengthSize).reversed() {
            output.append(UInt8(truncatingIfNeeded: payload.count >> (8 * index)))
        }
        withUnsafeBytes(of: mask) { output.append(bytes: $0) }
        output.append(bytes: payload)
        output.withUnsafeMutableBytes {
            Self.apply(mask, to: UnsafeMutableRawBufferPointer(rebasing: $0.suffix(payload.count)))
        }
    }

    private static func apply(_ mask: UInt32, to bytes: UnsafeMutableRawBufferPointer) {
        guard let base = bytes.baseAddress else { return }
        let wide = SIMD4(repeating: mask)
        var offset = 0
        while offset &+ 16 <= bytes.count {
            base.storeBytes(
                of: base.loadUnaligned(fromByteOffset: offset, as: SIMD4<UInt32>.self) ^ wide, toByteOffset: offset,
                as: SIMD4<UInt32>.self)
            offset &+= 16
        }
        withUnsafeBytes(of: mask) { for index in offset..<bytes.count { bytes[index] ^= $0[index & 3] } }
    }
}

/// What a Close frame says (RFC 6455, section 7.4).
package struct CloseStatus: Sendable, Equatable {
    /// Stands for a frame without a code, and is never sent.
    package static let noCode = 1005

    package let code: Int
    package let reason: String

    package init(code: Int, reason: String = "") {
        self.code = code
        self.reason = reason
    }

    init(payload: [UInt8]) throws(WebSocketFault) {
        guard !payload.isEmpty else {
            self.init(code: Self.noCode)
            return
        }
        let code = payload.count < 2 ? 0 : Int(payload[0]) << 8 | Int(payload[1])
        guard Self.canBeSent(code) else { throw .broken("a Close frame has no valid code") }
        guard let reason = String(validating: payload.dropFirst(2), as: UTF8.self) else { throw .notText }
        self.init(code: code, reason: reason)
    }

    package static func canBeSent(_ code: Int) -> Bool {
        [1000...1003, 1007...1014, 3000...4999].contains { $0.contains(code) }
    }

    package var payload: [UInt8] { code == Self.noCode ? [] : code.bigEndianBytes(2) + reason.utf8 }
}

/// Why a WebSocket has to be failed, and the code to close it with.
package struct WebSocketFault: Error, Equatable {
    package let closeCode: Int
    let reason: String

    package static func broken(_ reason: String) -> WebSocketFault { WebSocketFault(closeCode: 1002, reason: reason) }
    static var notText: WebSocketFault { WebSocketFault(closeCode: 1007, reason: "a text is not UTF-8") }
    package static func tooLarge(_ limit: Int) -> WebSocketFault {
        WebSocketFault(closeCode: 1009, reason: "a message is larger than \(limit.sizeText)")
    }

    package var error: DirectError {
        closeCode == 1009
            ? DirectError(.bodyTooLarge, reason, setting: .maxMessageBytes, phase: .body)
            : DirectError(.webSocketFailed, "the server broke the WebSocket protocol: \(reason)", phase: .body)
    }
}
