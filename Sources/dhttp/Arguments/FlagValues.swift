import DirectHTTP

/// The value of a flag is not what it takes. The parser adds which flag that is.
struct BadValue: Error {
    let expected: String
}

/// Readers for flags' values.
extension String {
    /// The name in `@FILE`.
    var fileName: String? { unicodeScalars.first == "@" ? String(unicodeScalars.dropFirst()) : nil }

    /// For a URL: bytes that are not UTF-8 are percent-encoded as they are.
    var encodingRawBytes: String {
        unicodeScalars.map { scalar in scalar.rawByte.map { PercentEncoding.path.encode([$0]) } ?? String(scalar) }
            .joined()
    }

    /// All but the unreserved characters of RFC 3986.
    init(percentEncoding bytes: [UInt8]) {
        self = PercentEncoding.component.encode(bytes).replacing("%7E", with: "~").replacing("*", with: "%2A")
    }

    func count(in range: ClosedRange<Int> = 0...Int.max) throws(BadValue) -> Int {
        guard let count = Int(self), range.contains(count) else {
            let end = range.upperBound == .max ? "" : " to \(range.upperBound)"
            throw BadValue(expected: "a whole number from \(range.lowerBound)\(end)")
        }
        return count
    }

    /// Seconds, or a number with `ms`, `s`, `m` or `h`.
    func duration() throws(BadValue) -> Duration {
        let unit = [("ms", 0.001), ("s", 1), ("m", 60), ("h", 3600)].first { hasSuffix($0.0) } ?? ("", 1)
        guard let number = Double(dropLast(unit.0.count)), (0..<1e9).contains(number * unit.1) else {
            throw BadValue(expected: "a number of seconds, such as 2.5")
        }
        return .seconds(number * unit.1)
    }

    /// As in curl, zero means no limit.
    func timeLimit() throws(BadValue) -> Duration {
        let limit = try duration()
        return limit == .zero ? .unlimited : limit
    }

    func byteCount() throws(BadValue) -> Int {
        let shift = ["k": 10, "m": 20, "g": 30, "t": 40, "p": 50][suffix(1).lowercased()] ?? 0
        guard let count = Double(dropLast(shift > 0 ? 1 : 0)).map({ $0 * Double(1 << shift) }),
            (0..<9e18).contains(count)
        else {
            throw BadValue(expected: "a number of bytes, with k, M or G if you like")
        }
        return Int(count)
    }

    func addresses() throws -> [IPAddress] {
        try split(separator: ",", omittingEmptySubsequences: false).map { try IPAddress(String($0).trimmed) }
    }

    /// Nil for an empty field.
    func port() throws(BadValue) -> UInt16? {
        guard isEmpty || UInt16(self) != nil else { throw BadValue(expected: "a port from 0 to 65535") }
        return UInt16(self)
    }

    /// Splits at colons that are not within brackets, into `count` fields at most.
    func colonFields(_ count: Int) -> [String] {
        var fields = [""]
        var isBracketed = false
        for character in self {
            if character == "[" || character == "]" { isBracketed = character == "[" }
            if character == ":", !isBracketed, fields.count < count {
                fields.append("")
            } else {
                fields[fields.count - 1].append(character)
            }
        }
        return fields
    }
}
