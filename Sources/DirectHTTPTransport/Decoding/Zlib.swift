import CDirectZlib
import DirectHTTPCore

/// The owner of a zlib inflate stream.
final class Inflater {
    enum Wrapper: Int32 {
        case none = -15
        case zlib = 15
        case gzip = 31
    }

    static let gzipStart: UInt8 = 0x1F

    private let stream = UnsafeMutablePointer<z_stream>.allocate(capacity: 1)
    private(set) var isAtEnd = false

    init() {
        stream.initialize(to: z_stream())
        _ = direct_inflateInit2(stream, Wrapper.gzip.rawValue)
    }

    deinit {
        inflateEnd(stream)
        stream.deallocate()
    }

    /// Whether `inflate` with `Z_BLOCK` has come to the start of a deflate block.
    var isAtBlock: Bool { stream.pointee.data_type & 128 != 0 }

    func reset(for wrapper: Wrapper) {
        inflateReset2(stream, wrapper.rawValue)
        isAtEnd = false
    }

    /// Goes on after a final block, with the same window.
    func resume() {
        inflateResetKeep(stream)
        isAtEnd = false
    }

    func inflate(
        _ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer, coding: String,
        flush: Int32 = Z_NO_FLUSH
    ) throws(DirectError) -> Int {
        let offered = UInt32(clamping: input.count)
        let room = UInt32(clamping: output.count)
        stream.pointee.next_in = input.cBytes
        stream.pointee.avail_in = offered
        stream.pointee.next_out = UnsafeRawBufferPointer(output).cBytes
        stream.pointee.avail_out = room
        let result = CDirectZlib.inflate(stream, flush)
        // A stream that could not be set up reports Z_STREAM_ERROR from then on.
        guard result != Z_MEM_ERROR, result != Z_STREAM_ERROR else { throw .noMemoryForDecoder }
        guard result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR else {
            throw .corrupt(coding, stream.pointee.msg.map { String(cString: $0) } ?? "zlib error \(result)")
        }
        isAtEnd = result == Z_STREAM_END
        _ = input.take(Int(offered - stream.pointee.avail_in))
        return Int(room - stream.pointee.avail_out)
    }
}

/// gzip, of any number of members (RFC 1952, section 2.2).
final class ZlibGzip: Decompressor {
    private let inflater = Inflater()

    var isAtEnd: Bool { inflater.isAtEnd }

    func isPastEnd(at byte: UInt8) -> Bool { isAtEnd && byte != Inflater.gzipStart }

    func reset(windowLimit _: Int) { inflater.reset(for: .gzip) }

    func decode(_ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer) throws(DirectError)
        -> Int
    {
        if isAtEnd {
            guard !input.isEmpty else { return 0 }
            inflater.reset(for: .gzip)
        }
        return try inflater.inflate(&input, into: output, coding: "gzip")
    }

    /// Decodes in one step, which needs no window. False unless the input is one member that exactly fills `output`.
    func decodeWhole(_ input: UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer) -> Bool {
        var input = input
        inflater.reset(for: .gzip)
        let count = try? inflater.inflate(&input, into: output, coding: "gzip", flush: Z_FINISH)
        return count == output.count && isAtEnd && input.isEmpty
    }
}

/// `deflate`, which should be wrapped as zlib and which many servers send raw. The first two bytes tell. Some cut
/// off only zlib's header, so its checksum may follow a raw stream.
final class ZlibDeflate: Decompressor {
    private let inflater = Inflater()
    private var opening: [UInt8] = []
    private var knowsWrapper = false
    private var isZlib = false
    /// The Adler-32 of a raw stream's output, and how many of its four bytes have followed the stream.
    private var checksum: uLong = 1
    private var checksumBytesRead = 0

    var isAtEnd: Bool { knowsWrapper && inflater.isAtEnd }

    func isPastEnd(at _: UInt8) -> Bool { isAtEnd && isZlib }

    func reset(windowLimit _: Int) {
        opening = []
        knowsWrapper = false
        checksum = 1
        checksumBytesRead = 0
    }

    func decode(_ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer) throws(DirectError)
        -> Int
    {
        if !knowsWrapper {
            opening.append(bytes: input.take(2 - opening.count))
            guard opening.count == 2 else { return 0 }
            isZlib = opening[0] & 0x8F == 8 && (Int(opening[0]) << 8 | Int(opening[1])) % 31 == 0
            inflater.reset(for: isZlib ? .zlib : .none)
            knowsWrapper = true
        }
        guard !isAtEnd else {
            while let byte = input.take(1).first {
                guard checksumBytesRead < 4, byte == UInt8(truncatingIfNeeded: checksum >> (24 - 8 * checksumBytesRead))
                else { throw .corrupt("deflate", "what follows its end is not its checksum") }
                checksumBytesRead += 1
            }
            return 0
        }
        guard !opening.isEmpty else { return try inflate(&input, into: output) }
        let (produced, unread) = try opening.withUnsafeBufferPointer { bytes throws(DirectError) in
            var bytes = UnsafeRawBufferPointer(bytes)
            return (try inflate(&bytes, into: output), bytes.count)
        }
        opening.removeFirst(opening.count - unread)
        return produced > 0 || !opening.isEmpty ? produced : try decode(&input, into: output)
    }

    private func inflate(_ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer)
        throws(DirectError) -> Int
    {
        let count = try inflater.inflate(&input, into: output, coding: "deflate")
        if !isZlib, count > 0 { checksum = adler32(checksum, UnsafeRawBufferPointer(output).cBytes, UInt32(count)) }
        return count
    }
}
