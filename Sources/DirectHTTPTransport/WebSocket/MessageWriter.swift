import DirectHTTPCore

/// Turns messages into masked frames, compressed if that was agreed.
///
/// Unchecked: it is never copied, and its link keeps it under a lock.
struct MessageWriter: @unchecked Sendable {
    /// Deflating less gains next to nothing.
    private static let leastCompressed = 32

    private let fragmentBytes: Int
    /// Until the first message that is worth it.
    private var unusedTerms: WebSocketTerms.Deflate?
    private var deflater: MessageDeflater?
    /// Fetched together, which spares each frame a system call.
    private var masks: [UInt32] = []

    init(fragmentBytes: Int, deflate: WebSocketTerms.Deflate?) {
        self.fragmentBytes = max(1, fragmentBytes)
        unusedTerms = deflate
    }

    static func controlFrame(_ opcode: FrameHeader.Opcode, _ payload: [UInt8]) -> [UInt8] {
        var frame: [UInt8] = []
        payload.withUnsafeBytes { FrameHeader(opcode).write($0, mask: .random(in: 0 ... .max), to: &frame) }
        return frame
    }

    mutating func frames(_ opcode: FrameHeader.Opcode, _ message: UnsafeRawBufferPointer) -> [UInt8] {
        if message.count >= Self.leastCompressed, let terms = unusedTerms.take() { deflater = MessageDeflater(terms) }
        guard message.count >= Self.leastCompressed, let deflater else { return frames(FrameHeader(opcode), message) }
        return deflater.deflate(message).withUnsafeBytes { frames(FrameHeader(opcode, isCompressed: true), $0) }
    }

    private mutating func frames(_ first: FrameHeader, _ payload: UnsafeRawBufferPointer) -> [UInt8] {
        var output: [UInt8] = []
        output.reserveCapacity(payload.count + 14 * (1 + payload.count / fragmentBytes))
        var header = first
        var rest = payload
        repeat {
            let piece = rest.take(fragmentBytes)
            header.isFinal = rest.isEmpty
            header.write(piece, mask: nextMask(), to: &output)
            header = FrameHeader(.continuation)
        } while !rest.isEmpty
        return output
    }

    private mutating func nextMask() -> UInt32 {
        if masks.isEmpty {
            masks = [UInt32](unsafeUninitializedCapacity: 64) {
                $1 = fillRandomly(UnsafeMutableRawBufferPointer(start: $0.baseAddress, count: 256)) ? 64 : 0
            }
        }
        return masks.popLast() ?? .random(in: 0 ... .max)
    }
}
