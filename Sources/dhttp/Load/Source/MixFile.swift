import DirectHTTP
import DirectHTTPFoundation

/// `--mix`: a named request on each line, as JSON.
enum MixFile {
    struct Entry {
        let name: String
        let weight: Double
        let url: TypedURL
        fileprivate let method: String?
        fileprivate let headers: [String: String]
        fileprivate let body: JSONValue?
        fileprivate var check: ResponseCheck

        var hasBody: Bool { body != nil }

        /// The first member that has a placeholder and is never filled in.
        var unfillableMember: String? {
            let texts = [("method", Array((method ?? "").utf8)), ("expectBody", check.texts.first ?? [])]
            return texts.first { Placeholder.occurs(in: $1) }?.0
        }

        func bodyText() throws -> RequestText.Body? {
            try body.map {
                RequestText.Body(bytes: Array(try ($0.string ?? $0.jsonText()).utf8), isJSON: $0.string == nil)
            }
        }

        /// What it says takes the place of what the flags said, and the rest of that stays.
        func apply(to request: inout DirectRequest, check: inout ResponseCheck, givenMethod: RequestMethod?) throws {
            if let text = try bodyText() {
                // A multipart form's type has its boundary, and fits no other body.
                let given = request.body?.contentType == nil ? request.headerFields["content-type"] : nil
                if given == nil || (text.isJSON && given?.lowercased().contains("json") == false) {
                    request.headerFields["Content-Type"] =
                        text.isJSON ? "application/json" : "text/plain; charset=utf-8"
                }
                request.method = givenMethod ?? .post
                request.body = .bytes(text.bytes)
            }
            if let method { request.method = RequestMethod(rawValue: method.uppercased()) }
            for (name, value) in headers.sorted(by: <) { request.headerFields[name] = value }
            if !self.check.statuses.isEmpty { check.statuses = self.check.statuses }
            if !self.check.texts.isEmpty { check.texts = self.check.texts }
        }
    }

    private static let maxBytes = 16 << 20
    private static let members = ["name", "weight", "method", "url", "headers", "body", "expectStatus", "expectBody"]

    static func entries(inFile path: String, base: TypedURL?) throws(Failure) -> [Entry] {
        var entries: [Entry] = []
        try Input(path).forEachEntry(limit: maxBytes, longestLine: maxBytes) { number, line throws(Failure) in
            do throws(BadLine) {
                let entry = try entry(in: line, base: base)
                guard !entries.contains(where: { $0.name == entry.name }) else {
                    throw BadLine(reason: "its name is taken")
                }
                guard entries.count < LoadReport.maxRequests else {
                    throw BadLine(reason: "a mix has at most \(LoadReport.maxRequests) requests")
                }
                entries.append(entry)
            } catch { throw .cannotRead("Line \(number) of \"\(path)\": \(error.reason).") }
        }
        entries.removeAll { $0.weight == 0 }
        guard !entries.isEmpty else { throw .cannotRead("\"\(path)\" has no request with a weight.") }
        return entries
    }

    /// How often each is in one round.
    static func counts(for weights: [Double]) -> [Int] {
        let total = weights.reduce(0, +)
        let isWhole = total <= 100_000 && weights.allSatisfy { $0 == $0.rounded() }
        return weights.map { max(1, Int((isWhole ? $0 : $0 / total * 100_000).rounded())) }
    }

    /// One round of indices, evenly interleaved.
    static func order(for counts: [Int]) -> [Int] {
        let places = counts.enumerated().flatMap { index, count in
            (0..<count).map { ((Double($0) + 0.5) / Double(count), index) }
        }
        return places.sorted(by: <).map(\.1)
    }

    private static func entry(in line: String, base: TypedURL?) throws(BadLine) -> Entry {
        guard case .object(let object)? = try? JSONDecoder().decode(JSONValue.self, from: Data(line.utf8)) else {
            throw BadLine(reason: "it must be one whole JSON object")
        }
        if let stray = object.keys.sorted().first(where: { !members.contains($0) }) {
            throw BadLine(reason: "\(stray.quoted) is none of \(members.joined(separator: ", "))")
        }
        func member<Value>(_ name: String, _ kind: String, _ read: (JSONValue) -> Value?) throws(BadLine) -> Value? {
            guard let value = object[name] else { return nil }
            guard let read = read(value) else { throw BadLine(reason: "\(name) must be \(kind)") }
            return read
        }
        let text = Array((try member("url", "text", \.string) ?? "").utf8)
        guard
            let url = base?.resolving(text)
                ?? (text.firstRange(of: Array("://".utf8)).map { _ in TypedURL(text, defaultScheme: "http") })
        else { throw BadLine(reason: "it needs a whole url, or one on the command line") }
        guard let name = try member("name", "text", \.string), !name.isEmpty else {
            throw BadLine(reason: "it needs a name")
        }
        let statuses = try member("expectStatus", "codes or classes, such as \"200,3xx\"") {
            $0.scalarText.flatMap { try? ResponseCheck.statuses(in: $0) }
        }
        let headers = try member("headers", "an object of texts") { value -> [String: String]? in
            guard case .object(let headers) = value, headers.values.allSatisfy({ $0.scalarText != nil }) else {
                return nil
            }
            return headers.compactMapValues(\.scalarText)
        }
        let weight = try member("weight", "a number from 0 to a million") {
            $0.scalarText.flatMap { Double($0) }.flatMap { (0...1e6).contains($0) ? $0 : nil }
        }
        let expected = try member("expectBody", "text", \.string).map { [Array($0.utf8)] }
        return Entry(
            name: name.shortened, weight: weight ?? 1, url: url, method: try member("method", "text", \.string),
            headers: headers ?? [:], body: object["body"],
            check: ResponseCheck(statuses: statuses ?? [], texts: expected ?? []))
    }
}

private enum JSONValue: Codable {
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
    var scalarText: String? { if case .number(let number) = self { "\(number)" } else { string } }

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
