extension String {
    /// Reads a peer's bytes as UTF-8 or, if they are no such text, as Latin-1, so that no byte is replaced.
    @inlinable package init(peerBytes bytes: some Collection<UInt8>) {
        guard bytes.contains(where: { $0 > 0x7F }) else {
            self.init(decoding: bytes, as: UTF8.self)
            return
        }
        if let text = String(validating: bytes, as: UTF8.self), !text.hasAbsurdRunOfMarks {
            self = text
        } else {
            self.init(UnicodeScalarView(bytes.map(Unicode.Scalar.init)))
        }
    }

    /// Comparing or hashing a string sorts each run of combining marks, in quadratic time: seconds for one header.
    @usableFromInline var hasAbsurdRunOfMarks: Bool {
        var run = 0
        return unicodeScalars.contains { scalar in
            let category = scalar.isASCII ? nil : scalar.properties.generalCategory
            run = category == .nonspacingMark || category == .spacingMark ? run + 1 : 0
            return run > 256
        }
    }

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
