import DirectHTTPFoundation

/// Any JSON.
enum JSONValue: Codable {
    case null
    case bool(Bool)
    /// So that a long id keeps its digits.
    case number(Decimal)
    case text(String)
    case array([JSONValue])
    case object([String: JSONValue])

    init(from decoder: any Decoder) throws {
        let value = try decoder.singleValueContainer()
        if (try? decoder.unkeyedContainer()) != nil {
            self = .array(try value.decode([JSONValue].self))
        } else {
            self =
                try (value.decodeNil() ? .null : nil) ?? (try? .bool(value.decode(Bool.self)))
                ?? (try? .text(value.decode(String.self)))
                ?? (try? .number(value.decode(Decimal.self))) ?? .object(value.decode([String: JSONValue].self))
        }
    }

    var string: String? { if case .text(let text) = self { text } else { nil } }
    var bool: Bool? { if case .bool(let value) = self { value } else { nil } }
    var scalarText: String? { if case .number(let number) = self { "\(number)" } else { string } }

    /// The members of an object that holds only texts and numbers.
    var texts: [String: String]? {
        guard case .object(let members) = self, members.values.allSatisfy({ $0.scalarText != nil }) else { return nil }
        return members.compactMapValues(\.scalarText)
    }

    func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        switch self {
        case .null: try container.encodeNil()
        case .bool(let value): try container.encode(value)
        case .number(let value): try container.encode(value)
        case .text(let value): try container.encode(value)
        case .array(let value): try container.encode(value)
        case .object(let value): try container.encode(value)
        }
    }
}
