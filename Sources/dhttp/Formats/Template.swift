/// Text with `{{names}}` in it, which are filled in so that a value stays a value.
struct Template: Sendable {
    enum Syntax: Sendable {
        case plain, url, json, xml
        /// Those of one part of a multipart form.
        case partHeaders
    }

    enum Escape: Sendable {
        case none, percent, xml
        /// Quotes and line breaks are percent-encoded, as browsers do in a part's name and file name.
        case partHeader
        /// Between quotes that the text has.
        case jsonString
        /// A number, `true`, `false` or `null` as such, and all else as a string.
        case jsonValue
    }

    static let longestName = 200

    /// One more than there are gaps.
    private(set) var texts: [[UInt8]] = [[]]
    private(set) var gaps: [(name: [UInt8], escape: Escape)] = []

    /// In a URL or a form the braces may have been percent-encoded already, and then the name is too.
    mutating func append(_ text: some Collection<UInt8>, in syntax: Syntax, fills: ([UInt8]) -> Bool) {
        let brackets = [("{{", "}}")] + (syntax == .url ? [("%7B%7B", "%7D%7D")] : [])
        var rest = Array(text)[...]
        var isInString = false
        var isEscaped = false
        while let byte = rest.first {
            if byte == UInt8(ascii: "{") || byte == UInt8(ascii: "%"),
                let (name, length) = brackets.lazy.compactMap({ Self.name(at: rest, between: $0, $1) }).first,
                fills(name)
            {
                let escapes: [Syntax: Escape] = [
                    .url: .percent, .xml: .xml, .partHeaders: .partHeader, .json: isInString ? .jsonString : .jsonValue,
                ]
                gaps.append((name, escapes[syntax] ?? .none))
                texts.append([])
                rest = rest.dropFirst(length)
                continue
            }
            if byte == UInt8(ascii: "\""), !isEscaped { isInString.toggle() }
            isEscaped = byte == UInt8(ascii: "\\") && !isEscaped
            let end = isEscaped ? rest.startIndex + 1 : rest.dropFirst().firstIndex(where: Self.isMark) ?? rest.endIndex
            texts[texts.count - 1] += rest[..<end]
            rest = rest[end...]
        }
    }

    @inline(__always) func filled(with value: (_ gap: Int) -> ArraySlice<UInt8>) -> [UInt8] {
        var output: [UInt8] = []
        output.reserveCapacity(texts.reduce(0) { $0 + $1.count + 40 })
        output += texts[0]
        for index in gaps.indices {
            Self.append(value(index), as: gaps[index].escape, to: &output)
            output += texts[index + 1]
        }
        return output
    }

    /// Whether it can start a name, or change whether the text is in a string.
    private static func isMark(_ byte: UInt8) -> Bool {
        byte == UInt8(ascii: "{") || byte == UInt8(ascii: "%") || byte == UInt8(ascii: "\"")
            || byte == UInt8(ascii: "\\")
    }

    private static func name(at text: ArraySlice<UInt8>, between open: String, _ close: String) -> (
        [UInt8], length: Int
    )? {
        guard text.starts(with: open.utf8) else { return nil }
        let rest = text.dropFirst(open.count)
        guard let end = rest.prefix(longestName).indices.first(where: { rest[$0...].starts(with: close.utf8) }),
            end > rest.startIndex, !rest[..<end].contains(where: { $0 < 0x20 || "{}\"".utf8.contains($0) })
        else { return nil }
        return (Array(rest[..<end]), end - text.startIndex + close.count)
    }

    private static func append(_ value: ArraySlice<UInt8>, as escape: Escape, to output: inout [UInt8]) {
        func hex(_ byte: UInt8) -> [UInt8] { [byte >> 4, byte & 15].map { $0 + ($0 < 10 ? 0x30 : 0x37) } }
        switch escape {
        case .none: output += value
        case .partHeader:
            for byte in value {
                if byte < 0x20 || byte == 0x22 { output += "%".utf8 + hex(byte) } else { output.append(byte) }
            }
        case .jsonValue where isJSONLiteral(value): output += jsonWord(value).map { Array($0.utf8)[...] } ?? value
        case .jsonValue:
            output += "\"".utf8
            append(value, as: .jsonString, to: &output)
            output += "\"".utf8
        case .jsonString:
            for byte in value {
                if byte < 0x20 || byte == 0x22 || byte == 0x5C {
                    output += "\\u00".utf8 + hex(byte)
                } else {
                    output.append(byte)
                }
            }
        case .xml:
            for byte in value {
                if "<>&'\"".utf8.contains(byte) { output += "&#\(byte);".utf8 } else { output.append(byte) }
            }
        case .percent:
            for byte in value {
                let isUnreserved =
                    (0x61...0x7A).contains(byte | 0x20) || (0x30...0x39).contains(byte) || "-._~".utf8.contains(byte)
                if isUnreserved { output.append(byte) } else { output += "%".utf8 + hex(byte) }
            }
        }
    }

    /// In any letter case, since spreadsheets write TRUE.
    private static func jsonWord(_ value: ArraySlice<UInt8>) -> String? {
        ["true", "false", "null"].first { value.elementsEqual($0.utf8) { $0 == $1 || $0 == $1 - 0x20 } }
    }

    static func isJSONLiteral(_ value: ArraySlice<UInt8>) -> Bool {
        if jsonWord(value) != nil { return true }
        var rest = value
        func take(oneOf characters: String) -> Bool {
            rest.first.map(characters.utf8.contains) == true && rest.popFirst() != nil
        }
        func takeDigits() -> Bool {
            let count = rest.prefix { (0x30...0x39).contains($0) }.count
            rest = rest.dropFirst(count)
            return count > 0
        }
        _ = take(oneOf: "-")
        guard take(oneOf: "0") || takeDigits(), !take(oneOf: ".") || takeDigits() else { return false }
        guard take(oneOf: "eE") else { return rest.isEmpty }
        _ = take(oneOf: "+-")
        return takeDigits() && rest.isEmpty
    }
}
