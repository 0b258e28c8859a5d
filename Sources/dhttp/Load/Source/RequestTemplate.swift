import DirectHTTP

/// The parts of a request that vary: with the rows of a table, a counter or a random id.
struct RequestTemplate: Sendable {
    private enum Field: Sendable, Equatable {
        case column(Int)
        case counter, uuid
    }

    private struct Part: Sendable {
        let template: Template
        let fields: [Field]
    }

    private var target: Part?
    /// Every header, if any of them varies.
    private var headers: [(name: String, value: Part)] = []
    private var body: Part?
    private var contentType: String?
    private var usesUUID = false
    private let rows: RowTable?
    /// The columns that are known to be fit for a header, and for a path.
    private var checked: (headers: Set<Int>, path: Set<Int>)

    var varies: Bool { target != nil || body != nil || !headers.isEmpty }

    /// Without a table, only the names that start with `$` are filled in. `sibling` is for a request with the same
    /// body, so that a long list of URLs goes through body and table only once.
    init(of request: DirectRequest, rows: RowTable?, sibling: RequestTemplate?) throws(Failure) {
        self.rows = rows
        contentType = request.body?.contentType
        checked = sibling?.checked ?? ([], [])
        let target = try part { $0.append(request.url.target.utf8, in: .url, fills: fills) }
        let headers = try request.headerFields.map { header throws(Failure) in
            (name: header.name, value: try part { $0.append(header.bytes, in: .plain, fills: fills) })
        }
        let body = sibling == nil ? try part { appendBody(of: request, to: &$0) } : sibling?.body
        usesUUID = ([target, body] + headers.map(\.value)).contains { $0?.fields.contains(.uuid) == true }
        if !target.fields.isEmpty { self.target = target }
        if body?.fields.isEmpty == false { self.body = body }
        if headers.contains(where: { !$0.value.fields.isEmpty }) { self.headers = headers }
        try checkRows()
    }

    /// `number` counts from zero.
    func fill(_ request: inout DirectRequest, number: Int) throws(DirectError) {
        let uuid = usesUUID ? Self.makeUUID() : []
        func filled(_ part: Part) -> [UInt8] {
            part.template.filled { gap in
                switch part.fields[gap] {
                case .column(let column): rows.map { $0[number % $0.count, column] } ?? []
                case .counter: ArraySlice(String(number + 1).utf8)
                case .uuid: uuid[...]
                }
            }
        }
        if let target {
            request.url = try request.url.withVerbatimTarget(String(decoding: filled(target), as: UTF8.self))
        }
        if !headers.isEmpty {
            request.headerFields = headers.reduce(into: HeaderFields()) { fields, header in
                let value = header.value
                fields.append(header.name, bytes: value.fields.isEmpty ? value.template.texts[0] : filled(value))
            }
        }
        guard let body else { return }
        request.body = .bytes(filled(body))
        request.body?.contentType = contentType
    }

    private func fills(_ name: [UInt8]) -> Bool {
        rows != nil || ["$counter", "$uuid"].contains(Self.key(name, isEncoded: true))
    }

    private static func key(_ name: [UInt8], isEncoded: Bool) -> String {
        let bytes = isEncoded ? PercentEncoding.decode(name.map { $0.isOne(of: "+") ? .space : $0 }) : name
        return String(decoding: bytes, as: UTF8.self).withoutPadding.lowercased()
    }

    private func part(_ write: (inout Template) -> Void) throws(Failure) -> Part {
        var template = Template()
        write(&template)
        let columns = rows?.columns ?? []
        let fields = try template.gaps.map { gap throws(Failure) -> Field in
            let key = Self.key(gap.name, isEncoded: gap.escape == .percent)
            if let field = ["$counter": Field.counter, "$uuid": .uuid][key] { return field }
            guard let index = columns.firstIndex(of: key), columns.lastIndex(of: key) == index else {
                throw .usage(
                    "{{\(key)}} must name one column of --rows, which has \(columns.joined(separator: ", ").shortened)."
                )
            }
            return .column(index)
        }
        return Part(template: template, fields: fields)
    }

    /// A form's files are sent as they are.
    private func appendBody(of request: DirectRequest, to template: inout Template) {
        guard case .bytes(let bytes)? = request.body?.source else { return }
        guard let boundary = contentType?.split(separator: "boundary=").dropFirst().first.map({ Array($0.utf8) }) else {
            return template.append(bytes, in: Self.syntax(ofType: request.headerFields["content-type"]), fills: fills)
        }
        for (index, part) in bytes.split(separator: boundary, omittingEmptySubsequences: false).enumerated() {
            let head = String(
                decoding: part[..<(part.firstRange(of: Array("\r\n\r\n".utf8))?.lowerBound ?? part.endIndex)],
                as: UTF8.self)
            let type = head.lowercased().split(separator: "\r\n").first { $0.hasPrefix("content-type:") }
            if index > 0 { template.append(boundary, in: .plain) { _ in false } }
            template.append(part, in: Self.syntax(ofType: type.map(String.init))) {
                !head.contains("filename=") && fills($0)
            }
        }
    }

    private static func syntax(ofType type: String?) -> Template.Syntax {
        let syntaxes: [(String, Template.Syntax)] = [("urlencoded", .url), ("json", .json), ("xml", .xml)]
        return syntaxes.first { type?.lowercased().contains($0.0) == true }?.1 ?? .plain
    }

    /// Before the run, so that it does not end at its millionth request.
    private mutating func checkRows() throws(Failure) {
        guard let rows else { return }
        func check(
            _ fields: some Sequence<Field>, unlessIn checked: inout Set<Int>, _ problem: String,
            isBad: (ArraySlice<UInt8>) -> Bool
        ) throws(Failure) {
            for case .column(let column) in fields where checked.insert(column).inserted {
                guard let row = (0..<rows.count).first(where: { isBad(rows[$0, column]) }) else { continue }
                throw .cannotRead("\(RowTable.title(ofRow: row)) of --rows: its \(rows.columns[column]) \(problem).")
            }
        }
        try check(
            headers.flatMap(\.value.fields), unlessIn: &checked.headers,
            "holds a line break or a control character, which would break a header"
        ) { $0.contains { $0.isControl && $0 != 9 } }
        guard let target else { return }
        let inPath = target.template.texts.prefix { !$0.contains(UInt8(ascii: "?")) }.count
        try check(target.fields.prefix(inPath), unlessIn: &checked.path, "is . or .., which would lead to another path")
        {
            (1...2).contains($0.count) && $0.allSatisfy { $0.isOne(of: ".") }
        }
    }

    /// Version 4.
    private static func makeUUID() -> [UInt8] {
        var random = UInt128.random(in: 0 ... .max)
        return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".utf8.map { place in
            guard place >= UInt8(ascii: "x") else { return place }
            let digit = UInt8(random & 15)
            random >>= 4
            let value = place == UInt8(ascii: "y") ? 8 | digit & 3 : digit
            return value + (value < 10 ? 0x30 : 0x57)
        }
    }
}
