import DirectHTTP

/// A header as `-H` and a form's `headers=` take it.
struct HeaderArgument: Sendable {
    let name: String
    /// Nil removes the header.
    private(set) var value: [UInt8]?

    init(_ text: String) throws(BadValue) {
        if let (name, value) = text.cut(at: ":") {
            self.name = name
            self.value = value.trimmed.isEmpty ? nil : value.trimmed.rawBytes
        } else if text.hasSuffix(";") {
            name = String(text.dropLast())
            value = []
        } else {
            throw BadValue(expected: "\"Name: value\", \"Name:\" to remove a header, or \"Name;\" for an empty one")
        }
    }

    /// With `unfolding`, a line that starts with a blank continues the one before. An error quotes nothing of the
    /// line, which may hold a secret.
    fileprivate static func all(inFile path: String, unfolding: Bool) throws(Failure) -> [HeaderArgument] {
        var headers: [HeaderArgument] = []
        try Input(path).forEachEntry(limit: Input.smallLimit) { number, line throws(Failure) in
            if unfolding, line.utf8.first?.isBlank == true, !headers.isEmpty {
                headers[headers.count - 1].value? += [.space] + line.trimmed.rawBytes
                return
            }
            let text = line.cut(at: ":").map { "\($0.trimmingPrefix(while: \.isWhitespace)):\($1.withoutPadding)" }
            guard let header = try? HeaderArgument(text ?? line.withoutPadding), header.name.utf8.allSatisfy(\.isToken)
            else {
                throw .cannotRead("Line \(number) of \"\(path)\" must be \"Name: value\". A comment starts with #.")
            }
            headers.append(header)
        }
        return headers
    }
}

/// A header, or a file of them that has not been read yet.
enum HeaderSource: Sendable {
    case given(HeaderArgument)
    case file(String)

    func load(unfolding: Bool = false) throws(Failure) -> [HeaderArgument] {
        switch self {
        case .given(let header): [header]
        case .file(let path): try HeaderArgument.all(inFile: path, unfolding: unfolding)
        }
    }
}
