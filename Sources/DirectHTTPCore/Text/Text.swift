extension String {
    package init(hex bytes: some Sequence<UInt8>) {
        self = bytes.map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined()
    }

    /// Lower case for ASCII alone: Unicode's rules would turn the Kelvin sign into `k`.
    package var asciiLowercased: String { String(decoding: utf8.map(\.lowercased), as: UTF8.self) }

    package var trimmed: String { String(decoding: utf8.trimming { $0 <= .space }, as: UTF8.self) }

    /// The text with control characters escaped, safe to show in a log or a terminal.
    package var printable: String {
        var result = ""
        for scalar in unicodeScalars {
            switch scalar.properties.generalCategory {
            case .control, .format, .lineSeparator, .paragraphSeparator:
                result += scalar.escaped(asASCII: true)
            default:
                result.unicodeScalars.append(scalar)
            }
        }
        return result
    }

    /// Someone else's text for an error message: shortened, escaped and in quotes.
    package var quoted: String {
        let shown = String(UnicodeScalarView(unicodeScalars.prefix(120)))
        return "\"\(shown.printable)\(shown.utf8.count < utf8.count ? "…" : "")\""
    }
}

extension Collection<UInt8> {
    /// The value of a run of digits, or `Int.max` if it is too large. Nil for any other text.
    var clampedDecimalValue: Int? { !isEmpty && allSatisfy(\.isDigit) ? decimalValue ?? .max : nil }
}
