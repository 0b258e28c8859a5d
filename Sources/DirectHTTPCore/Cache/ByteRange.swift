/// A `Range` that asks for one run of bytes (RFC 9110, section 14.1.2).
package enum ByteRange {
    /// Nil for several runs, or for one that a body of this length cannot satisfy.
    package static func parse(_ text: String, length: Int) -> Range<Int>? {
        var first = Array(text.utf8).dropFirst(6)
        guard text.utf8.prefix(6).equalsIgnoringCase("bytes="), let last = first.removeSuffix(from: "-") else {
            return nil
        }
        if first.isEmpty {
            return last.clampedDecimalValue.flatMap { $0 > 0 && length > 0 ? max(0, length - $0)..<length : nil }
        }
        // Clients say "to the end" with the largest number that they have (section 14.1.1).
        guard let start = first.decimalValue, let end = last.isEmpty ? length : last.clampedDecimalValue, start <= end,
            start < length
        else { return nil }
        return start..<min(end, length - 1) + 1
    }

    /// From the first to the last byte of the runs that a body of this length can satisfy, which is what a server
    /// sends that merges them (section 15.3.7.2).
    package static func span(of text: String, length: Int) -> Range<Int>? {
        let runs = text.split(separator: ",").enumerated()
            .compactMap { parse(($0 == 0 ? "" : "bytes=") + String($1).trimmed, length: length) }
        guard let start = runs.map(\.lowerBound).min(), let end = runs.map(\.upperBound).max() else { return nil }
        return start..<end
    }
}
