import DirectHTTPFoundation

/// One line of a mix, of steps or of targets: a named request, as a JSON object.
struct RequestLine: Sendable {
    enum Kind: String, CaseIterable, Sendable {
        case mix, steps, targets

        fileprivate var members: [String] {
            let own =
                switch self {
                case .mix: ["weight"]
                case .steps: ["capture", "pause"]
                case .targets: ["expiresWithin", "followRedirects"]
                }
            return ["name", "method", "url", "headers", "body", "expectStatus", "expectBody"] + own
        }
    }

    /// A value that a step takes from its response.
    struct Capture: Sendable {
        enum Source: Sendable {
            case json(JSONPointer)
            case header(String)
        }

        /// In lower case, as placeholders are matched.
        let name: String
        let source: Source
    }

    static let maxCaptures = 32

    let name: String
    let url: TypedURL
    let method: String?
    let headers: [String: String]
    let body: JSONValue?
    let expectStatus: String?
    let expectBody: String?
    let weight: Double
    let captures: [Capture]
    let pause: String?
    let expiresWithin: String?
    let followsRedirects: Bool?

    init(_ line: String, in kind: Kind, base: TypedURL?) throws(BadLine) {
        guard case .object(let object)? = try? JSONDecoder().decode(JSONValue.self, from: Data(line.utf8)) else {
            throw BadLine(reason: "it must be one whole JSON object, with no number of over 38 digits")
        }
        if let stray = object.keys.sorted().first(where: { !kind.members.contains($0) }) {
            let owner = Kind.allCases.first { $0.members.contains(stray) }
            throw BadLine(
                reason: owner.map { "\(stray) is only for --\($0)" }
                    ?? "\(Self.quoted(stray)) is none of \(kind.members.joined(separator: ", "))")
        }
        func member<Value>(_ name: String, _ form: String, _ read: (JSONValue) -> Value?) throws(BadLine) -> Value? {
            guard let value = object[name] else { return nil }
            guard let read = read(value) else { throw BadLine(reason: "\(name) must be \(form)") }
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
        self.name = name
        self.url = url
        method = try member("method", "text", \.string)
        headers = try member("headers", "an object of texts", \.texts) ?? [:]
        body = object["body"]
        expectStatus = try member("expectStatus", "codes or classes, such as \"200,3xx\"", \.scalarText)
        expectBody = try member("expectBody", "text", \.string)
        weight =
            try member("weight", "a number from 0 to a million") {
                $0.scalarText.flatMap { Double($0) }.flatMap { (0...1e6).contains($0) ? $0 : nil }
            } ?? 1
        captures = try Self.captures(
            in: member("capture", #"an object such as {"token": "/auth/token"}"#, \.texts) ?? [:])
        pause = try member("pause", "a time, such as \"500ms\"", \.scalarText)
        expiresWithin = try member("expiresWithin", "a number of days", \.scalarText)
        followsRedirects = try member("followRedirects", "true or false", \.bool)
    }

    private static func captures(in object: [String: String]) throws(BadLine) -> [Capture] {
        guard object.count <= maxCaptures else {
            throw BadLine(reason: "a step captures at most \(maxCaptures) values")
        }
        var captures: [Capture] = []
        for (given, text) in object.sorted(by: <) {
            let name = given.lowercased()
            guard isWord(name), name.utf8.count <= 64, !captures.contains(where: { $0.name == name }) else {
                throw BadLine(
                    reason: "the capture \(quoted(given)) needs a name of its own, of up to 64 letters, digits, _ and -"
                )
            }
            let header = String(text.dropFirst("header:".count).drop { $0 == " " })
            if text.lowercased().hasPrefix("header:"), isWord(header) {
                captures.append(Capture(name: name, source: .header(header)))
            } else if let pointer = JSONPointer(text) {
                captures.append(Capture(name: name, source: .json(pointer)))
            } else {
                throw BadLine(
                    reason: "the capture \(quoted(given)) must be a JSON Pointer such as \"/auth/token\", "
                        + "or a header such as \"header:X-Token\"")
            }
        }
        return captures
    }

    private static func isWord(_ text: String) -> Bool {
        !text.isEmpty
            && text.allSatisfy { $0.unicodeScalars.count == 1 && ($0.isLetter || $0.isNumber || "_-.".contains($0)) }
    }

    private static func quoted(_ text: String) -> String {
        "\"\(String(String.UnicodeScalarView(text.unicodeScalars.prefix(64))))\""
    }
}
