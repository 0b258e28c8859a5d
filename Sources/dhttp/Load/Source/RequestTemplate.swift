import DirectHTTP

/// The parts of a request that vary: with the rows of a table, captured values, a counter or a random id.
struct RequestTemplate: Sendable {
    private enum Field: Sendable, Equatable {
        case column(Int)
        /// By its slot among a user's values.
        case captured(Int)
        case counter, uuid
    }

    private struct Part: Sendable {
        let template: Template
        let fields: [Field]
    }

    private struct Use: Hashable {
        let column: Int
        let place: ValuePlace
    }

    private var target: Part?
    /// Every header, if any of them varies.
    private var headers: [(name: String, value: Part)] = []
    private var body: Part?
    private var contentType: String?
    private var usesUUID = false
    private let rows: RowTable?
    /// Those that every row is known to be fit for.
    private var checked: Set<Use>

    var varies: Bool { target != nil || body != nil || !headers.isEmpty }

    /// Whether a server's answers have a say in the request.
    var usesCaptures: Bool { fields.contains { if case .captured = $0 { true } else { false } } }

    private var fields: [Field] { ([target, body].compactMap(\.self) + headers.map(\.value)).flatMap(\.fields) }

    /// `slots` has the values that earlier steps capture, by name. `sibling` is for a request with the same body, so
    /// that a long list of URLs goes through body and table only once.
    init(
        of request: DirectRequest, body: RequestText.Body?, rows: RowTable?, slots: [String: Int],
        sibling: RequestTemplate?
    ) throws(Failure) {
        self.rows = rows
        contentType = request.body?.contentType
        checked = sibling?.checked ?? []
        let text = RequestText(
            of: request, body: sibling == nil ? body : nil, known: Set(slots.keys).union(rows?.columns ?? []))
        let target = try part(text.target, slots)
        let headers = try text.headers.map { header throws(Failure) in
            (name: header.name, value: try part(header.value, slots))
        }
        let body = sibling == nil ? try part(text.body, slots) : sibling?.body
        if !target.fields.isEmpty { self.target = target }
        if body?.fields.isEmpty == false { self.body = body }
        if headers.contains(where: { !$0.value.fields.isEmpty }) { self.headers = headers }
        usesUUID = fields.contains(.uuid)
        for case (.column(let column), let place) in uses
        where checked.insert(Use(column: column, place: place)).inserted {
            try rows?.check(column, for: place)
        }
    }

    /// By slot: the places that a captured value must be fit for.
    var placesOfCaptures: [Int: Set<ValuePlace>] {
        var places: [Int: Set<ValuePlace>] = [:]
        for case (.captured(let slot), let place) in uses { places[slot, default: []].insert(place) }
        return places
    }

    /// `number` and `row` count from zero.
    func fill(_ request: inout DirectRequest, number: Int, row: Int, captured: [[UInt8]]) throws(DirectError) {
        let uuid = usesUUID ? Self.makeUUID() : []
        func filled(_ part: Part) -> [UInt8] {
            part.template.filled { gap in
                switch part.fields[gap] {
                case .column(let column): rows?[row, column] ?? []
                case .captured(let slot): captured[slot][...]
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

    private func part(_ template: Template, _ slots: [String: Int]) throws(Failure) -> Part {
        let fields = try template.keys.map { key throws(Failure) -> Field in
            if let field = [Placeholder.counter: Field.counter, Placeholder.uuid: .uuid][key] { return field }
            if let slot = slots[key] { return .captured(slot) }
            guard let rows else {
                throw .usage("{{\(key)}} needs --rows, a table with that column. \(Placeholder.wayOut)")
            }
            return .column(try rows.column(named: key))
        }
        return Part(template: template, fields: fields)
    }

    private var uses: [(Field, ValuePlace)] {
        var uses: [(Field, ValuePlace)] = headers.flatMap(\.value.fields).map { ($0, .header) }
        if let target {
            for (field, before) in zip(target.fields, target.template.texts.prefix { !$0.contains(UInt8(ascii: "?")) })
            {
                uses.append((field, .path))
                if before.last == UInt8(ascii: "/") { uses.append((field, .segment)) }
            }
        }
        if let body {
            uses += zip(body.fields, body.template.gaps).filter { $1.escape == .jsonValue }.map { ($0.0, .jsonValue) }
        }
        return uses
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
