import CDirectZlib
import DirectHTTPCore

/// Every compressed message ends with this, which is left off the wire (RFC 7692, section 7.2.1).
private let emptyBlock: [UInt8] = [0, 0, 0xFF, 0xFF]

/// The receiving half of `permessage-deflate`. It takes zlib's memory only at the first compressed message.
final class ZlibMessageInflater: MessageInflater {
    private lazy var inflater = {
        let inflater = Inflater()
        inflater.reset(for: .none)
        return inflater
    }()

    func inflate(_ input: UnsafeRawBufferPointer, take: (UnsafeRawBufferPointer) throws(WebSocketFault) -> Void)
        throws(WebSocketFault)
    {
        var input = input
        let output = UnsafeMutableRawBufferPointer.allocate(byteCount: 32 << 10, alignment: 1)
        defer { output.deallocate() }
        var count = 0
        while !input.isEmpty || (count == output.count && !inflater.isAtEnd) {
            if inflater.isAtEnd { inflater.resume() }
            do { count = try inflater.inflate(&input, into: output, coding: "deflate") } catch {
                throw .broken("a message cannot be inflated")
            }
            try take(UnsafeRawBufferPointer(rebasing: output[..<count]))
        }
    }

    func endMessage(take: (UnsafeRawBufferPointer) throws(WebSocketFault) -> Void) throws(WebSocketFault) {
        guard !inflater.isAtEnd else { return }
        try emptyBlock.withUnsafeBufferPointer { bytes throws(WebSocketFault) in
            try inflate(UnsafeRawBufferPointer(bytes), take: take)
        }
        // Otherwise part of the message would be missing, and turn up in the next.
        guard inflater.isAtEnd || inflater.isAtBlock else { throw .broken("a compressed message is cut short") }
    }
}

/// The sending half: the owner of a zlib deflate stream.
final class MessageDeflater {
    private let stream = UnsafeMutablePointer<z_stream>.allocate(capacity: 1)
    private let keepsContext: Bool

    /// Nil if zlib has no memory, or for a window of 8 bits, which it cannot keep to. Any message may go uncompressed.
    init?(_ terms: WebSocketTerms.Deflate) {
        keepsContext = terms.keepsContext
        stream.initialize(to: z_stream())
        guard terms.windowBits > 8, direct_deflateInit2(stream, Int32(-terms.windowBits)) == Z_OK else { return nil }
    }

    deinit {
        deflateEnd(stream)
        stream.deallocate()
    }

    /// For a message that is not empty.
    func deflate(_ message: UnsafeRawBufferPointer) -> [UInt8] {
        var rest = message
        var output: [UInt8] = []
        withUnsafeTemporaryAllocation(byteCount: 16 << 10, alignment: 1) { buffer in
            repeat {
                let piece = stream.pointee.avail_in == 0 ? rest.take(1 << 30) : .empty
                if !piece.isEmpty {
                    stream.pointee.next_in = piece.cBytes
                    stream.pointee.avail_in = UInt32(piece.count)
                }
                stream.pointee.next_out = UnsafeRawBufferPointer(buffer).cBytes
                stream.pointee.avail_out = UInt32(buffer.count)
                // On a sound stream its only error says that there was nothing left to do.
                CDirectZlib.deflate(stream, rest.isEmpty ? Z_SYNC_FLUSH : Z_NO_FLUSH)
                output.append(bytes: UnsafeRawBufferPointer(rebasing: buffer.dropLast(Int(stream.pointee.avail_out))))
            } while stream.pointee.avail_out == 0 || !rest.isEmpty
        }
        if !keepsContext { deflateReset(stream) }
        output.removeLast(emptyBlock.count)
        return output
    }
}
