import DirectHTTPFoundation

/// An object whose members differ in type. Unlike a synthesised encoding, it writes nil as null.
struct JSONObject: Encodable {
    private struct Member: Encodable {
        let value: any Encodable

        func encode(to encoder: any Encoder) throws { try value.encode(to: encoder) }
    }

    let members: [String: any Encodable]

    init(_ members: [String: any Encodable]) { self.members = members }

    func encode(to encoder: any Encoder) throws { try members.mapValues(Member.init).encode(to: encoder) }
}

extension Encodable {
    /// One line, without its end.
    func jsonText() throws -> String {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        // JSON allows these controls in a string, and terminals act on them.
        return String(decoding: try encoder.encode(self), as: UTF8.self).unicodeScalars.reduce(into: "") {
            $0 += (0x7F...0x9F).contains($1.value) ? "\\u00" + String($1.value, radix: 16) : String($1)
        }
    }
}
