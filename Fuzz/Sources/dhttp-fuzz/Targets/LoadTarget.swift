import DirectHTTPFoundation

/// Input: a line of a mix, of steps or of targets, which is also read as JSON and as CSV, and then a JSON Pointer.
enum LoadTarget: FuzzTarget {
    static func run(_ input: inout Input) {
        let (text, pointer) = (input.field(), input.text())
        checkLine(text.text)
        checkPointer(pointer, in: text)
        checkCSV(text)
    }

    private static func checkLine(_ text: String) {
        let base = TypedURL("http://a.test/b".bytes, defaultScheme: "")
        for kind in RequestLine.Kind.allCases {
            guard let line = try? RequestLine(text, in: kind, base: base) else { continue }
            let names = line.captures.map(\.name)
            require(!line.name.isEmpty && (0...1e6).contains(line.weight), "a line has a name and a weight")
            require(kind == .steps || (names.isEmpty && line.pause == nil), "only a step captures and pauses")
            require(Set(names).count == names.count && names.count <= RequestLine.maxCaptures, "captures are apart")
            for name in names {
                var template = Template()
                template.append("{{\(name)}}".utf8, in: .plain) { _ in true }
                requireEqual(template.gaps.map(\.name), [name.bytes], "a capture can be a placeholder")
            }
        }
    }

    private static func checkPointer(_ text: String, in document: [UInt8]) {
        guard let pointer = JSONPointer(text) else { return }
        let written = pointer.tokens.flatMap { token -> [UInt8] in
            "/".bytes + token.bytes.replacing("~".bytes, with: "~0".bytes).replacing("/".bytes, with: "~1".bytes)
        }
        requireEqual(written, text.bytes, "writing a pointer undoes reading it")
        let targets = JSONPointer.targets(of: [pointer], in: document)
        guard let whole = try? JSONDecoder().decode(JSONValue.self, from: Data(document)) else { return }
        let value = pointer.tokens.reduce(Optional(whole)) { value, token in
            switch value {
            case .object(let members): members[token]
            case .array(let items): items.indices.first { String($0) == token }.map { items[$0] }
            default: nil
            }
        }
        let expected = value.map { ($0.scalarText ?? $0.bool?.description).map(JSONPointer.Target.scalar) ?? .other }
        requireEqual(targets, [expected ?? .missing], "a pointer finds what is in the whole tree")
    }

    private static func checkCSV(_ text: [UInt8]) {
        for separator in [0x2C, 0x09, CSVReader.noSeparator] {
            _ = rows(in: text, separator: separator, isStrict: false)
            let read = rows(in: text, separator: separator, isStrict: true)
            let written = read.flatMap { cells -> [UInt8] in
                Array(cells.map(quoted).joined(separator: ",".bytes)) + "\r\n".bytes
            }
            requireEqual(rows(in: written, separator: 0x2C, isStrict: true), read, "quotes keep any cell")
        }
    }

    private static func quoted(_ cell: [UInt8]) -> [UInt8] {
        let quote = "\"".bytes
        return quote + cell.replacing(quote, with: quote + quote) + quote
    }

    /// Those before the first that is refused.
    private static func rows(in text: [UInt8], separator: UInt8, isStrict: Bool) -> [[[UInt8]]] {
        let reader = CSVReader(text[...], separator: separator, isStrict: isStrict)
        var rows: [[[UInt8]]] = []
        while (try? reader.next()) == true {
            require(reader.number > rows.count && reader.ends.last == reader.bytes.count, "a row is its cells")
            rows.append(zip([0] + reader.ends, reader.ends).map { Array(reader.bytes[$0..<$1]) })
        }
        return rows
    }
}
