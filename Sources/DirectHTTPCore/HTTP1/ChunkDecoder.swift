/// Removes chunked framing (RFC 9112, section 7.1), up to the trailers. Data is handed out where it lies.
struct ChunkDecoder {
    enum Output {
        case data(UnsafeRawBufferPointer)
        case lastChunk
    }

    private enum State {
        case sizeStart, size, afterSize, extensions, sizeLineFeed, data, dataEnd, dataLineFeed
    }

    private var state = State.sizeStart
    private var size = 0
    private var lineLength = 0

    /// Consumes input up to the next output. Nil means that the input is used up.
    mutating func next(from input: inout UnsafeRawBufferPointer, limits: ResponseLimits) throws(DirectError) -> Output?
    {
        while let byte = input.first {
            switch state {
            case .data:
                let data = input.take(size)
                size -= data.count
                if size == 0 { state = .dataEnd }
                return .data(data)
            case .dataEnd where byte == .carriageReturn:
                state = .dataLineFeed
            case .dataEnd, .dataLineFeed:
                guard byte == .lineFeed else { throw malformed("a chunk is longer than its size says") }
                state = .sizeStart
            case .sizeStart, .size, .afterSize, .extensions, .sizeLineFeed:
                try readSizeLine(byte, limits: limits)
            }
            _ = input.take(1)
            if state == .data, size == 0 { return .lastChunk }
        }
        return nil
    }

    private mutating func readSizeLine(_ byte: UInt8, limits: ResponseLimits) throws(DirectError) {
        lineLength += 1
        guard lineLength <= limits.chunkLineBytes else { throw limits.chunkLineTooLong }
        if state == .sizeStart || state == .size, let digit = byte.hexValue {
            guard size <= Int.max >> 4 else { throw malformed("a chunk size is too large") }
            size = size << 4 | Int(digit)
            state = .size
            return
        }
        switch (state, byte) {
        case (.sizeStart, _):
            throw malformed("a chunk size is missing")
        case (_, .lineFeed):
            state = .data
            lineLength = 0
        case (.sizeLineFeed, _):
            throw malformed("a chunk-size line holds a bare carriage return")
        case (_, .carriageReturn):
            state = .sizeLineFeed
        case (.extensions, _), (_, ";"):
            state = .extensions
        case (_, .space), (_, .tab):
            state = .afterSize
        default:
            throw malformed("a chunk size is not hexadecimal")
        }
    }

    private func malformed(_ reason: String) -> DirectError { DirectError(.invalidResponse, reason) }
}
