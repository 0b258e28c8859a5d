/// Reads the tokens and quoted strings that header values are made of (RFC 9110, section 5.6).
struct FieldScanner {
    private(set) var rest: ArraySlice<UInt8>

    init(_ value: ArraySlice<UInt8>) { rest = value }

    mutating func skip(anyOf characters: StaticString) { rest = rest.drop { $0.isOne(of: characters) } }

    mutating func take(_ character: Unicode.Scalar) -> Bool {
        guard rest.first == UInt8(ascii: character) else { return false }
        rest = rest.dropFirst()
        return true
    }

    mutating func take(while isPart: (UInt8) -> Bool) -> String {
        let run = rest.prefix(while: isPart)
        rest = rest[run.endIndex...]
        return String(decoding: run, as: UTF8.self)
    }

    /// In lower case. Empty if there is none.
    mutating func token() -> String { take(while: \.isToken).asciiLowercased }

    /// A quoted string without its quotes and escapes, or else all up to a comma or a blank.
    mutating func value() -> String { String(decoding: valueBytes(), as: UTF8.self) }

    mutating func valueBytes() -> [UInt8] {
        guard take("\"") else {
            let run = rest.prefix { !$0.isOne(of: ", \t") }
            rest = rest[run.endIndex...]
            return Array(run)
        }
        var bytes: [UInt8] = []
        while let byte = rest.popFirst(), byte != UInt8(ascii: "\"") {
            bytes.append("\\" ~= byte ? rest.popFirst() ?? byte : byte)
        }
        return bytes
    }

    /// Passes whatever is left of a list's member.
    mutating func skipMember() {
        while let byte = rest.first, byte != UInt8(ascii: ",") {
            if "\"" ~= byte { _ = valueBytes() } else { rest = rest.dropFirst() }
        }
    }
}
