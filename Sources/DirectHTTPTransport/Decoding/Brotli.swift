#if Brotli
    import CDirectBrotli
    import DirectHTTPCore

    /// `br` (RFC 7932). The format itself keeps the window within 16 MiB.
    final class BrotliDecompressor: Decompressor {
        private var state: OpaquePointer?
        private(set) var isAtEnd = false

        deinit { state.map(BrotliDecoderDestroyInstance) }

        func reset(windowLimit _: Int) {
            state.map(BrotliDecoderDestroyInstance)
            state = nil
            isAtEnd = false
        }

        func decode(_ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer)
            throws(DirectError) -> Int
        {
            guard !isAtEnd else {
                guard input.isEmpty else { throw .corrupt("br", "data follows its end") }
                return 0
            }
            state = state ?? BrotliDecoderCreateInstance(nil, nil, nil)
            guard let state else { throw .noMemoryForDecoder }
            var source = UnsafePointer(input.cBytes)
            var unread = input.count
            var destination = UnsafeRawBufferPointer(output).cBytes
            var room = output.count
            let result = BrotliDecoderDecompressStream(state, &unread, &source, &room, &destination, nil)
            guard result != BROTLI_DECODER_RESULT_ERROR else {
                throw .corrupt("br", String(cString: BrotliDecoderErrorString(BrotliDecoderGetErrorCode(state))))
            }
            isAtEnd = result == BROTLI_DECODER_RESULT_SUCCESS
            _ = input.take(input.count - unread)
            return output.count - room
        }
    }
#endif
