#if ISAL
    import CDirectISAL
    import CDirectZlib
    import DirectHTTPCore

    /// gzip with ISA-L's SIMD inflate.
    ///
    /// zlib reads each member's header: ISA-L loses its place in one that is split, and accepts some that zlib does not.
    final class ISALGzip: Decompressor {
        private enum Part {
            case header, body, end
        }

        private let header = Inflater()
        private let state = UnsafeMutablePointer<inflate_state>.allocate(capacity: 1)
        private var part = Part.header

        deinit { state.deallocate() }

        var isAtEnd: Bool { part == .end }

        func isPastEnd(at byte: UInt8) -> Bool { isAtEnd && byte != Inflater.gzipStart }

        func reset(windowLimit _: Int) {
            header.reset(for: .gzip)
            part = .header
        }

        func decode(_ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer)
            throws(DirectError) -> Int
        {
            try decode(&input, into: output, isWhole: false)
        }

        /// Decodes in one step, which needs no window. False unless the input is one member that exactly fills `output`.
        func decodeWhole(_ input: UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer) -> Bool {
            var input = input
            reset(windowLimit: 0)
            return (try? decode(&input, into: output, isWhole: true)) == output.count && isAtEnd && input.isEmpty
        }

        private func decode(
            _ input: inout UnsafeRawBufferPointer, into output: UnsafeMutableRawBufferPointer, isWhole: Bool
        ) throws(DirectError) -> Int {
            if part == .end, !input.isEmpty { reset(windowLimit: 0) }
            if part == .header, !input.isEmpty {
                _ = try header.inflate(&input, into: output, coding: "gzip", flush: Z_BLOCK)
                guard header.isAtBlock else { return 0 }
                isal_inflate_init(state)
                state.pointee.crc_flag = UInt32(ISAL_GZIP_NO_HDR_VER)
                part = .body
            }
            guard part == .body else { return 0 }

            let offered = UInt32(clamping: input.count)
            let room = UInt32(clamping: output.count)
            state.pointee.next_in = input.cBytes
            state.pointee.avail_in = offered
            state.pointee.next_out = UnsafeRawBufferPointer(output).cBytes
            state.pointee.avail_out = room
            let result = isWhole ? isal_inflate_stateless(state) : isal_inflate(state)
            guard result == ISAL_DECOMP_OK else {
                throw .corrupt(
                    "gzip", result == ISAL_INCORRECT_CHECKSUM ? "incorrect data check" : "invalid deflate data")
            }
            if state.pointee.block_state == ISAL_BLOCK_FINISH { part = .end }
            _ = input.take(Int(offered - state.pointee.avail_in))
            return Int(room - state.pointee.avail_out)
        }
    }
#endif
