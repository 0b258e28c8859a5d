/// JSON whose members keep their order and whose numbers keep their spelling.
enum JSON {
    case null
    case bool(Bool)
    case number(String)
    case string(String)
    case array([JSON])
    case object([(String, JSON)])

    init(_ value: some BinaryInteger) { self = .number(String(value)) }
    init(_ value: String?) { self = value.map(JSON.string) ?? .null }
    init(seconds duration: Duration?) { self = duration.map { .number($0.seconds.fixed(6)) } ?? .null }

    var text: String {
        switch self {
        case .null: "null"
        case .bool(let value): "\(value)"
        case .number(let digits): digits
        case .string(let text): "\"\(text.unicodeScalars.map(Self.escape).joined())\""
        case .array(let elements): "[\(elements.map(\.text).joined(separator: ","))]"
        case .object(let members): "{\(members.map { "\(JSON.string($0).text):\($1.text)" }.joined(separator: ","))}"
        }
    }

    private static func escape(_ scalar: Unicode.Scalar) -> String {
        if scalar == "\"" || scalar == "\\" { return "\\\(scalar)" }
        guard scalar.properties.generalCategory == .control else { return String(scalar) }
        return "\\u00\(scalar.value < 16 ? "0" : "")\(String(scalar.value, radix: 16))"
    }
}
