#if HTTP3
    import DirectHTTPCore

    /// One request's stream, for as long as QUIC has it open.
    final class HTTP3Stream {
        /// A server that withholds one acknowledgement could otherwise have us keep a whole upload.
        private static let maxUnacknowledged = 8 << 20

        /// Set while a head or trailers arrive, which those of other streams can interrupt.
        var block: HeaderBlock?
        let frames = ResponseFrames()
        var window: Int
        var hasWholeBody: Bool
        /// The pieces of the body that may have to be sent again.
        private var kept: [OutputBuffer] = []
        private var acknowledgedOfFirst = 0
        private var unacknowledged = 0

        init(for exchange: Exchange) {
            window = exchange.window.size
            hasWholeBody = !exchange.hasBody
        }

        var isUploading: Bool { !hasWholeBody || unacknowledged > 0 }
        var isFull: Bool { unacknowledged >= Self.maxUnacknowledged }

        /// Returns a copy that stays in place until it is acknowledged.
        func keep(_ bytes: ArraySlice<UInt8>) -> UnsafeRawBufferPointer {
            guard !bytes.isEmpty else { return .empty }
            let copy = OutputBuffer(capacity: bytes.count)
            bytes.withUnsafeBytes(copy.append)
            kept.append(copy)
            unacknowledged += bytes.count
            return copy.bytes
        }

        func acknowledge(_ count: Int) {
            unacknowledged -= count
            acknowledgedOfFirst += count
            while let first = kept.first, first.count <= acknowledgedOfFirst {
                acknowledgedOfFirst -= first.count
                kept.removeFirst()
            }
        }
    }
#endif
