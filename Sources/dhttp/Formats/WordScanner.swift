/// What is wrong with a line of a file. It quotes nothing of the line, which may hold a secret.
struct BadLine: Error, Equatable {
    let reason: String
}

/// Reads the words of a line in a config or netrc file.
struct WordScanner {
    private(set) var rest: ArraySlice<UInt8>

    init(_ line: [UInt8]) { rest = line[...] }

    /// Whether only blanks or a comment are left.
    var isAtEnd: Bool { rest.first { $0 > 0x20 }.map { $0 == UInt8(ascii: "#") } ?? true }

    mutating func skip(_ separators: String = "") { rest = rest.drop { $0 <= 0x20 || separators.utf8.contains($0) } }

    mutating func bareWord(endingAt separators: String = "") -> [UInt8] {
        skip()
        let word = rest.prefix { $0 > 0x20 && !separators.utf8.contains($0) }
        rest = rest[word.endIndex...]
        return Array(word)
    }

    /// A bare word, or one in double quotes with backslash escapes. Nil at the end of the line.
    mutating func word() throws(BadLine) -> [UInt8]? {
        skip()
        guard rest.first == UInt8(ascii: "\"") else { return rest.isEmpty ? nil : bareWord() }
        rest = rest.dropFirst()
        var word: [UInt8] = []
        while let byte = rest.popFirst() {
            if byte == UInt8(ascii: "\"") { return word }
            guard byte == UInt8(ascii: "\\"), let escaped = rest.popFirst() else {
                word.append(byte)
                continue
            }
            word.append(zip("tnrv".utf8, "\t\n\r\u{B}".utf8).first { $0.0 == escaped }?.1 ?? escaped)
        }
        throw BadLine(reason: "a quote is not closed")
    }
}
