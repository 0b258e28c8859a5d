import DirectHTTPFoundation

/// The way to one value in a JSON document (RFC 6901).
struct JSONPointer: Sendable, Equatable {
    enum Target: Equatable {
        /// A string without its quotes and escapes, a number, `true` or `false`.
        case scalar(String)
        /// `null`, an array, an object or too large a number.
        case other
        case missing
    }

    private struct Key: CodingKey {
        let stringValue: String
        var intValue: Int? { nil }

        init(stringValue: String) { self.stringValue = stringValue }
        init?(intValue: Int) { nil }
    }

    /// Decodes only what the pointers lead through.
    private struct Document: DecodableWithConfiguration {
        let targets: [Target]

        init(from decoder: any Decoder, configuration pointers: [JSONPointer]) {
            targets = pointers.map { (try? $0.target(from: decoder)) ?? .missing }
        }
    }

    let tokens: [String]

    /// Nil unless the text is empty or starts with a slash, and has `~` only as `~0` and `~1`.
    init?(_ text: String) {
        let parts = text.utf8.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
        guard parts[0].isEmpty else { return nil }
        var tokens: [String] = []
        for var rest in parts.dropFirst().map(ArraySlice.init) {
            var token: [UInt8] = []
            while var byte = rest.popFirst() {
                if byte == UInt8(ascii: "~") {
                    guard let code = rest.popFirst(), "01".utf8.contains(code) else { return nil }
                    if code == UInt8(ascii: "1") { byte = UInt8(ascii: "/") }
                }
                token.append(byte)
            }
            tokens.append(String(decoding: token, as: UTF8.self))
        }
        self.tokens = tokens
    }

    /// One for each pointer. Nil if the document is not JSON.
    static func targets(of pointers: [JSONPointer], in document: [UInt8]) -> [Target]? {
        try? JSONDecoder().decode(Document.self, from: Data(document), configuration: pointers).targets
    }

    private func target(from root: any Decoder) throws -> Target {
        var decoder = root
        for token in tokens {
            if let index = Int(token), index >= 0, String(index) == token, var array = try? decoder.unkeyedContainer() {
                guard index < array.count ?? 0 else { return .missing }
                for _ in 0...index { decoder = try array.superDecoder() }
            } else {
                let object = try decoder.container(keyedBy: Key.self)
                guard object.contains(Key(stringValue: token)) else { return .missing }
                decoder = try object.superDecoder(forKey: Key(stringValue: token))
            }
        }
        let value = try decoder.singleValueContainer()
        let text =
            (try? value.decode(String.self)) ?? (try? value.decode(Bool.self).description)
            ?? value.exactNumber?.description
        return text.map(Target.scalar) ?? .other
    }
}
