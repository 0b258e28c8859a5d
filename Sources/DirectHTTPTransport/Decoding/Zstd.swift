#if Zstd
    import CDirectZstd
    import DirectHTTPCore

    /// `zstd` (RFC 8878), of any number of frames.
    final class ZstdDecompressor: Decompressor {
        private static let longestHeader = 18

        private let context = ZSTD_createDCtx()
        private var windowLimit = 0
        /// How the current frame began. Empty between frames.
        private var header: [UInt8] = []
        private var frameOutput = 0
        private(set) var isAtEnd = false

        deinit { ZSTD_freeDCtx(context) }

        /// The limit is rounded down to a power of two.
        func reset(windowLimit: Int) {
            self.windowLimit = windowLimit.clamped(to: 1 << 10...1 << 30)
            header = []
            frameOutput = 0
            isAtEnd = false
            guard let context else { return }
            ZSTD_DCtx_reset(context, ZSTD_reset_session_only)
            ZSTD_DCtx_setParameter(
                context, ZSTD_d_windowLogMax, Int32(Int.bitWidth - 1 - self.windowLimit.leadingZeroBitCount))
        }

        func decode(_ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer)
            throws(DirectError) -> Int
        {
            guard let context else { throw .noMemoryForDecoder }
            if header.isEmpty {
                guard let first = input.first else { return 0 }
                // libzstd may also read the formats from before 1.0, and then ignores the window's limit. The first
                // byte of the magic number tells them from a standard or a skippable frame.
                guard first == 0x28 || first >> 4 == 5 else {
                    throw .corrupt("zstd", "a frame is of an unknown format")
                }
            }
            // Given a whole frame at once, libzstd takes a short cut that checks other things and not the window.
            var source = ZSTD_inBuffer(src: input.baseAddress, size: header.isEmpty ? 1 : input.count, pos: 0)
            var destination = ZSTD_outBuffer(dst: output.baseAddress, size: output.count, pos: 0)
            let result = ZSTD_decompressStream(context, &destination, &source)
            guard ZSTD_getErrorCode(result) != ZSTD_error_frameParameter_windowTooLarge else {
                throw .limit(
                    .decodingFailed, "the zstd window is larger than \(windowLimit) bytes", .maxZstdWindowBytes)
            }
            guard ZSTD_isError(result) == 0 else { throw .corrupt("zstd", String(cString: ZSTD_getErrorName(result))) }
            header += input.take(source.pos).prefix(Self.longestHeader - header.count)
            frameOutput += destination.pos
            isAtEnd = result == 0
            if isAtEnd { try endFrame() }
            return destination.pos
        }

        /// libzstd 1.5.4 does not hold a frame to its stated size if the last block is empty.
        private func endFrame() throws(DirectError) {
            let stated = ZSTD_getFrameContentSize(header, header.count)
            let unstated = UInt64.max
            guard stated == unstated || stated == frameOutput else {
                throw .corrupt("zstd", "a frame is not of its stated size")
            }
            header = []
            frameOutput = 0
        }
    }
#endif
