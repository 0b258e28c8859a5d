/// Gathers a head or a trailer section: lines up to an empty one. Each byte is searched once, however it arrives.
struct SectionReader {
    private enum Position {
        case lineStart, afterLeadingReturn, inLine
    }

    private var position = Position.lineStart
    private(set) var gathered: [UInt8] = []

    /// Consumes input and returns the section, final empty line included, once it is whole.
    mutating func read(
        from input: inout UnsafeRawBufferPointer, limits: ResponseLimits
    ) throws(DirectError) -> [UInt8]? {
        let allowed = UnsafeRawBufferPointer(rebasing: input.prefix(max(0, limits.headBytes - gathered.count)))
        let end = findEnd(in: allowed)
        gathered.append(bytes: input.take(end ?? allowed.count))
        guard end != nil else {
            guard input.isEmpty else { throw limits.headTooLarge }
            return nil
        }
        defer { self = SectionReader() }
        return gathered
    }

    private mutating func findEnd(in bytes: UnsafeRawBufferPointer) -> Int? {
        var index = 0
        while index < bytes.count {
            if position == .inLine {
                index = bytes.indexOfLowByte(from: index)
                guard index < bytes.count else { break }
            }
            switch (bytes[index], position) {
            case (.lineFeed, .inLine): position = .lineStart
            case (.lineFeed, _): return index + 1
            case (.carriageReturn, .lineStart): position = .afterLeadingReturn
            default: position = .inLine
            }
            index += 1
        }
        return nil
    }
}

extension UnsafeRawBufferPointer {
    /// The first byte at or after `start` that is CR or lower, which covers CR, LF and NUL; `count` if there is none.
    @inline(__always) func indexOfLowByte(from start: Int) -> Int {
        var index = start
        while index &+ 8 <= count {
            let word = UInt64(littleEndian: loadUnaligned(fromByteOffset: index, as: UInt64.self))
            // Subtracting borrows into the top bit of each byte below 0x0E; the lowest such bit is never a false one.
            let matches = (word &- 0x0E0E_0E0E_0E0E_0E0E) & ~word & 0x8080_8080_8080_8080
            if matches != 0 { return index &+ matches.trailingZeroBitCount / 8 }
            index &+= 8
        }
        while index < count, self[index] > .carriageReturn { index &+= 1 }
        return index
    }
}
