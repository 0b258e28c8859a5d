import DirectHTTP

/// One `-F`: `name=text`, `name=@file` for an upload, or `name=<file` for a form field with a file's contents.
struct FormArgument: Sendable {
    private typealias Text = ArraySlice<UInt8>

    private static let attributes = ["type=", "filename=", "headers=", "encoder="]
    private static let types = [
        "gif": "image/gif", "jpg": "image/jpeg", "jpeg": "image/jpeg", "png": "image/png", "svg": "image/svg+xml",
        "txt": "text/plain", "htm": "text/html", "html": "text/html", "pdf": "application/pdf",
        "xml": "application/xml",
    ]

    private let name: [UInt8]
    private let isUpload: Bool
    private let isFromFile: Bool
    private let content: [UInt8]
    private var type: [UInt8]?
    private var fileName: [UInt8]?
    private var headerSources: [HeaderSource] = []

    init(_ text: String, isLiteral: Bool = false) throws {
        guard let (name, value) = text.cut(at: "=") else {
            throw BadValue(expected: "NAME=TEXT, NAME=@FILE or NAME=<FILE")
        }
        self.name = name.rawBytes
        var rest = value.rawBytes[...]
        isUpload = !isLiteral && rest.starts(with: "@".utf8)
        isFromFile = isUpload || (!isLiteral && rest.starts(with: "<".utf8))
        rest = rest.dropFirst(isFromFile ? 1 : 0)
        content = isLiteral ? Array(rest) : Self.takeWord(from: &rest)
        while !isLiteral, let (attribute, after) = Self.attribute(at: rest) {
            rest = after
            let namesFile = rest.first?.isOne(of: "@<") == true
            let word = Self.takeWord(from: &rest)
            switch attribute {
            case "type=": type = word
            case "filename=": fileName = word
            case "headers=" where namesFile:
                var path = word.dropFirst()
                headerSources.append(.file(String(rawBytes: Self.takeWord(from: &path))))
            case "headers=": headerSources.append(.given(try HeaderArgument(String(rawBytes: word))))
            default: throw BadValue(expected: "no ;encoder=, which is for mail")
            }
        }
    }

    /// The files that it reads.
    var paths: [String] { (isFromFile ? [String(rawBytes: content)] : []) + headerSources.compactMap(\.path) }

    func makePart() throws -> FormPart {
        var headers = HeaderFields()
        for header in try headerSources.flatMap({ try $0.load(unfolding: true) }) {
            headers.append(header.name, bytes: header.value ?? [])
        }
        try headers.checkForSending()
        let body: DirectRequest.Body =
            isFromFile ? try .bufferingPipe(String(rawBytes: content)) : .bytes(content)
        let ownName = isUpload ? content.split(separator: UInt8(ascii: "/")).last.map(Array.init) : nil
        let guessed = [fileName, ownName].compactMap {
            $0?.split(separator: UInt8(ascii: ".")).last.flatMap { Self.types[String(rawBytes: $0).asciiLowercased] }
        }
        return FormPart(
            name: name, body: body, fileName: fileName ?? ownName, contentType: type ?? guessed.first?.rawBytes,
            headers: headers)
    }

    /// The attribute that `text` starts with, as in `; type=`, and what follows it.
    private static func attribute(at text: Text) -> (String, Text)? {
        guard text.starts(with: ";".utf8) else { return nil }
        let rest = text.dropFirst().drop(while: \.isBlank)
        return attributes.first { rest.prefix($0.count).equalsIgnoringCase($0) }.map { ($0, rest.dropFirst($0.count)) }
    }

    /// A quoted string, or else all up to the next attribute: a semicolon that starts none is part of the text.
    private static func takeWord(from text: inout Text) -> [UInt8] {
        if let (word, rest) = quoted(at: text.drop(while: \.isBlank)), rest.isEmpty || attribute(at: rest) != nil {
            text = rest
            return word
        }
        let end = text.indices.first { attribute(at: text[$0...]) != nil } ?? text.endIndex
        defer { text = text[end...] }
        return Array(text[..<end].trimming())
    }

    /// A backslash escapes only a quote or a backslash.
    private static func quoted(at text: Text) -> ([UInt8], Text)? {
        guard text.starts(with: "\"".utf8) else { return nil }
        var rest = text.dropFirst()
        var word: [UInt8] = []
        while let byte = rest.popFirst() {
            if "\"" ~= byte { return (word, rest.drop(while: \.isBlank)) }
            word.append("\\" ~= byte && rest.first?.isOne(of: "\"\\") == true ? rest.removeFirst() : byte)
        }
        return nil
    }
}
