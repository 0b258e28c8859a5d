import CBrotliEncoder
import CDirectZlib
import CDirectZstd

@testable import DirectHTTPTransport

extension ContentCoding {
    /// `effort` is from 0 to 3. For deflate, an odd one leaves the zlib wrapper off.
    func encode(_ bytes: [UInt8], effort: Int32) -> [UInt8] {
        [UInt8](unsafeUninitializedCapacity: 2 * bytes.count + 256) { output, written in
            switch self {
            case .gzip:
                written = Self.deflate(bytes, into: output, level: 3 * effort, windowBits: 31)
            case .deflate:
                written = Self.deflate(bytes, into: output, level: 3 * effort, windowBits: effort % 2 == 0 ? 12 : -12)
            case .br:
                written = output.count
                let succeeded = BrotliEncoderCompress(
                    effort, 12, BROTLI_MODE_GENERIC, bytes.count, bytes, &written, output.baseAddress)
                require(succeeded == 1, "brotli can encode")
            case .zstd:
                written = ZSTD_compress(output.baseAddress, output.count, bytes, bytes.count, effort)
                require(ZSTD_isError(written) == 0, "zstd can encode")
            }
        }
    }

    private static func deflate(
        _ bytes: [UInt8], into output: UnsafeMutableBufferPointer<UInt8>, level: Int32, windowBits: Int32
    ) -> Int {
        let stream = UnsafeMutablePointer<z_stream>.allocate(capacity: 1)
        stream.initialize(to: z_stream())
        deflateInit2_(
            stream, level, Z_DEFLATED, windowBits, 2, Z_DEFAULT_STRATEGY, zlibVersion(),
            Int32(MemoryLayout<z_stream>.size))
        defer {
            deflateEnd(stream)
            stream.deallocate()
        }
        return bytes.withUnsafeBytes { input in
            stream.pointee.next_in = input.cBytes
            stream.pointee.avail_in = UInt32(input.count)
            stream.pointee.next_out = output.baseAddress
            stream.pointee.avail_out = UInt32(output.count)
            require(CDirectZlib.deflate(stream, Z_FINISH) == Z_STREAM_END, "zlib can encode")
            return Int(stream.pointee.total_out)
        }
    }
}
