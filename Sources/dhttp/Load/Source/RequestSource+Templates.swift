import DirectHTTP

extension RequestSource {
    /// Gives a template to each entry that has placeholders, and tells each capture where its value goes. Returns the
    /// table of `--rows`, whose heading is found by the columns that the requests name.
    static func addTemplates(
        to entries: inout [Entry], steps: inout [Step], _ arguments: Arguments, lines: [RequestFile.Entry]
    ) async throws -> RowTable? {
        let flagsBody = entries.indices.first { lines.isEmpty || lines[$0].line.body == nil }
            .flatMap { entries[$0].request.body }
        var shared: RequestText.Body?
        if case .bytes(let bytes)? = flagsBody?.source {
            shared = RequestText.Body(bytes: bytes)
        } else if let flagsBody, flagsBody.length ?? .max <= largestBodyInMemory {
            shared = RequestText.Body(bytes: try await flagsBody.collect(upTo: largestBodyInMemory))
        }
        shared?.isUpload = !arguments.request.uploads.isEmpty
        let bodies = try entries.indices.map { lines.isEmpty ? shared : try lines[$0].bodyText() ?? shared }
        let captured = Set(steps.flatMap(\.captures.items).map(\.capture.name))

        var columns: Set<String> = []
        for index in entries.indices where arguments.load.rowsFile != nil || !captured.isEmpty {
            let text = RequestText(
                of: entries[index].request, body: index == 0 || !lines.isEmpty ? bodies[index] : nil, known: [])
            let earlier = Set(slots(before: index, in: steps).keys)
            let keys = Set(text.keys).filter { !Placeholder.isKnown($0, among: earlier) }
            if arguments.load.rowsFile == nil, let key = keys.intersection(captured).min() {
                throw Failure.usage("The step \(entries[index].name) uses {{\(key)}} before a step has captured it.")
            }
            columns.formUnion(keys)
        }
        let rows = try arguments.load.rowsFile.map { path in
            try RowTable(Input(path).text(limit: RowTable.maxBytes), named: path, using: columns)
        }
        if shared == nil, let flagsBody {
            try await Placeholder.refuseKnown(
                in: flagsBody, keys: captured.union(rows?.columns ?? []), limit: largestBodyInMemory)
        }

        var last: RequestTemplate?
        for index in entries.indices {
            let template = try RequestTemplate(
                of: entries[index].request, body: bodies[index], rows: rows, slots: slots(before: index, in: steps),
                sibling: lines.isEmpty ? last : nil)
            last = template
            guard template.varies else { continue }
            entries[index].template = template
            let places = template.placesOfCaptures
            for step in steps.indices {
                for (position, item) in steps[step].captures.items.enumerated() {
                    steps[step].captures.items[position].places.formUnion(places[item.slot] ?? [])
                }
            }
        }
        guard rows == nil || entries.contains(where: { $0.template != nil }) else {
            throw Failure.usage("--rows needs a {{column}} in the path, the query, a header or the body.")
        }
        return rows
    }

    /// By name. Of two captures with one name, the later holds.
    private static func slots(before index: Int, in steps: [Step]) -> [String: Int] {
        Dictionary(steps.prefix(index).flatMap(\.captures.items).map { ($0.capture.name, $0.slot) }) { $1 }
    }
}
