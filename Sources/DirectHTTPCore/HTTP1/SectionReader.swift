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
