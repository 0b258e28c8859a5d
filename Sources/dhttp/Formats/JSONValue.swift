import DirectHTTPFoundation

/// Any JSON.
enum JSONValue: Codable {
    case null
    case bool(Bool)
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
                ?? value.exactNumber.map(Self.number) ?? .object(value.decode([String: JSONValue].self))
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

extension SingleValueDecodingContainer {
    /// As a decimal, a long id keeps its digits. Nil beyond 38 of them, which it would round.
    var exactNumber: Decimal? {
        (try? decode(Decimal.self)).flatMap {
            $0.magnitude < Decimal(sign: .plus, exponent: 38, significand: 1) ? $0 : nil
        }
    }
}
