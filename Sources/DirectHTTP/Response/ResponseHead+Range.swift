extension ResponseHead {
    /// The part that a 206 holds, and the length of the whole if it is stated.
    var contentRange: (bytes: Range<Int>, length: Int?)? {
        let numbers = (headerFields.rawValues("content-range").first ?? []).split { $0.isOne(of: " =-/") }
            .dropFirst().map(\.decimalValue)
        guard numbers.count == 3, let first = numbers[0], let last = numbers[1], first <= last, last < .max else {
            return nil
        }
        return (first..<last + 1, numbers[2])
    }

    /// Keeps a 206 from being saved unless its body is just the bytes that were `asked` for in `Range`. A caller who
    /// `decodes` expects no compressed bytes.
    package func checkRange(_ asked: String?, decodes: Bool) throws(DirectError) {
        guard status.code == 206 else { return }
        func refusal(_ body: String) -> DirectError {
            explain(DirectError(.unexpectedStatus, "the server answered 206 with \(body)"))
        }
        // Ranges count coded bytes (RFC 9110, section 14.1.2).
        if decodes, ContentCoding.isNamed(in: headerFields) {
            throw refusal("a part of a compressed body, which cannot be decompressed on its own")
        }
        let isSeveral = asked?.contains(",") == true
        if isSeveral, headerFields["content-type"]?.asciiLowercased.hasPrefix("multipart/byteranges") == true {
            throw refusal("several parts, which make no file, so ask for one range at a time")
        }
        guard let (bytes, stated) = contentRange,
            let length = stated ?? (asked == nil || isSeveral ? nil : bytes.upperBound),
            ByteRange.span(of: asked ?? "bytes=0-", length: length) == bytes
        else { throw refusal("a part that was not asked for") }
    }
}
