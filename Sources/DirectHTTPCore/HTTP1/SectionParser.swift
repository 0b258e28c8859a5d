/// Parses a whole head or trailer section. It is copied once, and the headers are offsets into the copy.
///
/// The section comes from `SectionReader`, so it ends in an empty line and every scan stops at a line feed.
struct SectionParser {
    private let bytes: UnsafeMutableRawBufferPointer
    private var index = 0

    static func parseHead(_ section: UnsafeRawBufferPointer, limits: ResponseLimits) throws(DirectError) -> IncomingHead
    {
        var start: (version: ProtocolVersion, status: ResponseStatus) = (.http11, 0)
        let table = try HeaderTable(text: section, capacity: capacity(for: section, limits: limits)) {
            text, entries throws(DirectError) in
            var parser = SectionParser(bytes: text)
            start = try parser.statusLine()
            return try parser.headers(into: entries, limits: limits)
        }
        return IncomingHead(version: start.version, status: start.status, headers: HeaderFields(consume table))
    }

    static func parseTrailers(_ section: UnsafeRawBufferPointer, limits: ResponseLimits) throws(DirectError)
        -> HeaderFields
    {
        guard section.lineCount > 1 else { return HeaderFields() }
        return HeaderFields(
            try HeaderTable(text: section, capacity: capacity(for: section, limits: limits)) {
                text, entries throws(DirectError) in
                var parser = SectionParser(bytes: text)
                return try parser.headers(into: entries, limits: limits)
            })
    }

    private static func capacity(for section: UnsafeRawBufferPointer, limits: ResponseLimits) -> Int {
        max(0, min(section.lineCount - 1, limits.headers))
    }

    private mutating func statusLine() throws(DirectError) -> (ProtocolVersion, ResponseStatus) {
        let range = try restOfLine()
        let usual: StaticString = "HTTP/1.1 200 OK"
        let usualBytes = UnsafeRawBufferPointer(start: usual.utf8Start, count: usual.utf8CodeUnitCount)
        if range.count == usualBytes.count, UnsafeRawBufferPointer(bytes).part(range).starts(withBytes: usualBytes) {
            return (.http11, ResponseStatus(code: 200, reasonPhrase: "OK"))
        }
        let line = bytes[range]
        let afterVersion = line.dropFirst(8)
        let afterBlanks = afterVersion.drop { $0.isBlank }
        let digits = afterBlanks.prefix { !$0.isBlank }
        guard line.count >= 12, "1" ~= line[5], "." ~= line[6], line[7].isDigit, afterBlanks.count < afterVersion.count,
            digits.count == 3, let code = digits.decimalValue, code >= 100
        else {
            throw DirectError(
                .invalidResponse, "the status line \(String(decoding: line, as: UTF8.self).quoted) is not HTTP/1")
        }
        let reason = UnsafeRawBufferPointer(rebasing: afterBlanks.dropFirst(3).trimming())
        let reasonPhrase = String(decoding: reason, as: UTF8.self)
        return ("0" ~= line[7] ? .http10 : .http11, ResponseStatus(code: code, reasonPhrase: reasonPhrase))
    }

    /// The line's end is sought from its start, not from the colon, so that the processor runs both searches at once.
    private mutating func headers(into entries: UnsafeMutableBufferPointer<HeaderTable.Entry>, limits: ResponseLimits)
        throws(DirectError) -> Int
    {
        let text = UnsafeRawBufferPointer(bytes)
        var count = 0
        var isDropping = false
        var line = try restOfLine()
        while !line.isEmpty {
            let name = line.lowerBound..<text.indexOfTokenEnd(from: line.lowerBound)
            if !name.isEmpty, let colon = try colon(after: name) {
                guard count < entries.count else { throw limits.tooManyHeaders }
                entries[count] = HeaderTable.Entry(name: name, value: trim(colon &+ 1..<line.upperBound), in: text)
                count &+= 1
                isDropping = false
            } else if bytes[line.lowerBound].isBlank, !isDropping {
                guard count > 0 else { throw malformedHeader }
                var value = entries[count - 1].value
                unfold(trim(line), onto: &value)
                entries[count - 1] = HeaderTable.Entry(name: entries[count - 1].name, value: value, in: text)
            } else {
                // Without a colon, the line may be the start of a body whose head lacks its end.
                let isHeader = bytes[line.lowerBound].isBlank || bytes[line].contains(UInt8(ascii: ":"))
                guard isHeader, KnownHeader.canDrop(text.part(line)) else { throw malformedHeader }
                isDropping = true
            }
            line = try restOfLine()
        }
        return count
    }

    private var malformedHeader: DirectError {
        DirectError(.invalidResponse, "a line of the response's head is not a name, a colon and a value")
    }

    /// Blanks before the colon are tolerated, except where readers could disagree on the framing.
    @inline(__always) private func colon(after name: Range<Int>) throws(DirectError) -> Int? {
        var index = name.upperBound
        if ":" ~= bytes[index] { return index }
        while bytes[index].isBlank { index += 1 }
        guard ":" ~= bytes[index] else { return nil }
        if bytes[name].equalsIgnoringCase("content-length") || bytes[name].equalsIgnoringCase("transfer-encoding") {
            throw DirectError(.invalidResponse, "a blank follows the name of a framing header")
        }
        return index
    }

    /// Moves to the next line and returns what was passed, without the line end.
    @inline(__always) private mutating func restOfLine() throws(DirectError) -> Range<Int> {
        let start = index
        while true {
            let stop = UnsafeRawBufferPointer(bytes).indexOfLowByte(from: index)
            index = stop &+ 1
            switch bytes[stop] {
            case .lineFeed:
                return start..<stop
            case .carriageReturn where bytes[index] == .lineFeed:
                index &+= 1
                return start..<stop
            case .carriageReturn, 0:
                throw DirectError(.invalidResponse, "the response's head holds a NUL or a bare carriage return")
            default:
                continue
            }
        }
    }

    @inline(__always) private func trim(_ range: Range<Int>) -> Range<Int> {
        var start = range.lowerBound
        var end = range.upperBound
        while start < end, bytes[start].isBlank { start &+= 1 }
        while start < end, bytes[end &- 1].isBlank { end &-= 1 }
        return start..<end
    }

    /// RFC 9112, section 5.2: a fold becomes a space. The line end that it replaces makes the room.
    private func unfold(_ continuation: Range<Int>, onto value: inout Range<Int>) {
        guard !continuation.isEmpty else { return }
        var end = value.upperBound
        if !value.isEmpty {
            bytes[end] = .space
            end += 1
        }
        for source in continuation {
            bytes[end] = bytes[source]
            end += 1
        }
        value = value.lowerBound..<end
    }
}
