/// Gathers a head or a trailer section: lines up to an empty one. Each byte is searched once, however it arrives.
struct SectionReader {
    private enum Position {
        case lineStart, afterLeadingReturn, inLine
    }

    private var position = Position.lineStart
    /// Stays empty for a section that comes in one piece.
    private(set) var gathered: [UInt8] = []

    /// Consumes input and parses the section, final empty line included, once it is whole.
    @inline(__always) mutating func read<Section>(
        from input: inout UnsafeRawBufferPointer, limits: ResponseLimits,
        parse: (UnsafeRawBufferPointer, ResponseLimits) throws(DirectError) -> Section
    ) throws(DirectError) -> Section? {
        let allowed = input.part(0..<(limits.headBytes - gathered.count).clamped(to: 0...input.count))
        let end = findEnd(in: allowed)
        let piece = input.take(end ?? allowed.count)
        guard end != nil else {
            gathered.append(bytes: piece)
            guard input.isEmpty else { throw limits.headTooLarge }
            return nil
        }
        position = .lineStart
        guard !gathered.isEmpty else { return try parse(piece, limits) }
        gathered.append(bytes: piece)
        return try exchange(&gathered, with: []).withUnsafeBufferPointer { section throws(DirectError) in
            try parse(UnsafeRawBufferPointer(section), limits)
        }
    }

    private mutating func findEnd(in bytes: UnsafeRawBufferPointer) -> Int? {
        var index = 0
        while index < bytes.count {
            if position == .inLine {
                index = bytes.indexOfPossibleLastLineEnd(from: index)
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
