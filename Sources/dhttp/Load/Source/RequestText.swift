import DirectHTTP

/// The parts of a request that can hold placeholders, each split at them in its own syntax.
struct RequestText {
    /// A body's bytes, also if it is sent from a file.
    struct Body {
        let bytes: [UInt8]
        var isUpload = false
        /// Whatever its `Content-Type` says.
        var isJSON = false
    }

    private(set) var target = Template()
    private(set) var headers: [(name: String, value: Template)] = []
    private(set) var body = Template()

    /// An upload or a binary body may have braces for reasons of its own, so only the known names count there.
    init(of request: DirectRequest, body text: Body?, known: Set<String>) {
        func isKnown(_ name: [UInt8]) -> Bool {
            Placeholder.isKnown(Placeholder.key(name, isEncoded: false), among: known)
        }
        target.append(request.url.target.utf8, in: .url) { _ in true }
        for header in request.headerFields {
            var value = Template()
            value.append(header.bytes, in: .plain) { _ in true }
            headers.append((header.name, value))
        }
        guard let text else { return }
        guard let boundary = request.body?.contentType?.split(separator: "boundary=").dropFirst().first?.utf8 else {
            let isForeign = text.isUpload || text.bytes.contains(0)
            let syntax = text.isJSON ? .json : Self.syntax(ofType: request.headerFields["content-type"])
            body.append(text.bytes, in: syntax) { !isForeign || isKnown($0) }
            return
        }
        for (index, part) in text.bytes.split(separator: Array(boundary), omittingEmptySubsequences: false).enumerated()
        {
            let end = part.firstRange(of: Array("\r\n\r\n".utf8))?.lowerBound ?? part.endIndex
            let head = String(decoding: part[..<end], as: UTF8.self).lowercased()
            let type = head.split(separator: "\r\n").first { $0.hasPrefix("content-type:") }
            let isForeign = head.contains("filename=") || part.contains(0)
            if index > 0 { body.append(boundary, in: .plain) { _ in false } }
            body.append(part[..<end], in: .partHeaders) { _ in true }
            body.append(part[end...], in: Self.syntax(ofType: type.map(String.init))) { !isForeign || isKnown($0) }
        }
    }

    var keys: [String] { ([target, body] + headers.map(\.value)).flatMap(\.keys) }

    private static func syntax(ofType type: String?) -> Template.Syntax {
        let syntaxes: [(String, Template.Syntax)] = [
            ("urlencoded", .url), ("json", .json), ("xml", .xml), ("html", .xml),
        ]
        return syntaxes.first { type?.lowercased().contains($0.0) == true }?.1 ?? .plain
    }
}

extension Template {
    /// Of its placeholders, in order.
    var keys: [String] { gaps.map { Placeholder.key($0.name, isEncoded: $0.escape == .percent) } }
}
