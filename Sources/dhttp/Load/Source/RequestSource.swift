import DirectHTTP

/// Which request each turn sends, and to which address. Files are read and names resolved once, here.
final class RequestSource: Sendable {
    struct Entry: Sendable {
        var name: String
        var request: DirectRequest
        var template: RequestTemplate?
        var check: ResponseCheck
    }

    /// By index in `entries` and `endpoints`.
    struct Choice {
        let entry: Int
        let endpoint: Int
        /// The number of the table's row.
        var row: Int?
    }

    /// Up to this, a form is put together once, and a file can have placeholders.
    private static let largestBodyInMemory = 16 << 20

    let entries: [Entry]
    let endpoints: [Endpoint]
    /// The most addresses that a request has.
    let spread: Int
    /// What the report should say of the addresses that were left out.
    let notes: [String]
    /// Whether a request can have a redirect or a challenge before its answer.
    let mayHop: Bool
    /// One round of entries.
    private let order: [Int]
    /// For each entry, its endpoints.
    private let routes: [[Int]]
    private let table: (rows: RowTable, cursor: RowCursor)?
    private let filled = LoadRun.Counter()

    init(_ arguments: Arguments, urls: [DirectURL], mix: [MixFile.Entry], configuration: DirectClient.Configuration)
        async throws
    {
        var entries = try await Self.entries(arguments, urls: urls, mix: mix)
        let rows = arguments.load.hasPlaceholders ? try await Self.addTemplates(to: &entries, arguments, mix: mix) : nil
        var addresses = LoadAddresses(configuration: configuration)
        var routes: [[Int]] = []
        for url in urls { routes.append(try await addresses.indices(for: url)) }
        for (index, url) in urls.enumerated() where url.isSecure {
            if let policy = addresses.policies[url.authority] {
                entries[index].request.options.trust = policy
            }
        }
        self.entries = entries
        self.routes = routes
        endpoints = addresses.endpoints
        notes = addresses.notes
        let spread = routes.map(\.count).max() ?? 1
        self.spread = spread
        mayHop = arguments.redirects.isOn || arguments.login.scheme != nil || urls.contains(where: \.hasCredentials)
        let counts = mix.isEmpty ? urls.map { _ in 1 } : MixFile.counts(for: mix.map(\.weight))
        order = mix.isEmpty ? Array(urls.indices) : MixFile.order(for: counts)
        table = rows.map { ($0, RowCursor(rowCount: $0.count, weights: counts, spread: spread)) }
    }

    /// Every address goes through the whole order, each from another place, so that a short run still covers it.
    func choose(_ position: Int, addressIndex: Int) -> Choice {
        let count = order.count
        let entry =
            count == 1
            ? 0 : order[(position + addressIndex * (count / spread) + min(addressIndex, count % spread)) % count]
        return Choice(entry: entry, endpoint: routes[entry][addressIndex % routes[entry].count])
    }

    /// Returns the number of the row that it took.
    func fill(_ template: RequestTemplate, into request: inout DirectRequest, entry: Int, addressIndex: Int)
        throws(DirectError) -> Int?
    {
        let row = table?.cursor.next(entry: entry, addressIndex: addressIndex) ?? 0
        try template.fill(&request, number: filled.next(), row: row)
        return table.map { Int($0.rows.numbers[row]) }
    }

    private static func entries(_ arguments: Arguments, urls: [DirectURL], mix: [MixFile.Entry]) async throws -> [Entry]
    {
        let maker = try RequestMaker(arguments)
        let hasOneOrigin = urls.allSatisfy { $0.hasSameOrigin(as: urls[0]) }
        var entries: [Entry] = []
        var shared: DirectRequest?
        var urlsByName: [String: DirectURL] = [:]
        for (index, url) in urls.enumerated() {
            var request = try maker.request(for: TypedURL(url), upload: arguments.request.uploads.first)
            // One body for all, so that a long list does not hold a file open for each URL.
            if shared == nil { shared = try await reusable(request) }
            request.body = shared?.body
            request.headerFields["Content-Type"] = shared?.headerFields["content-type"]
            var check = arguments.check
            if !mix.isEmpty { try mix[index].apply(to: &request, check: &check, givenMethod: arguments.request.method) }
            // A query may hold a secret, so URLs that differ only there are told apart by their place in the list.
            var name = "\(request.method) \(hasOneOrigin ? "" : "\(url.scheme)://\(url.authority)")\(url.path)"
                .shortened
            if urlsByName[name] ?? url == url { urlsByName[name] = url } else { name += " (\(index + 1))" }
            entries.append(Entry(name: mix.isEmpty ? name : mix[index].name, request: request, check: check))
        }
        return entries
    }

    /// Returns the table of `--rows`, whose heading is found by the columns that the requests name.
    private static func addTemplates(to entries: inout [Entry], _ arguments: Arguments, mix: [MixFile.Entry])
        async throws -> RowTable?
    {
        let flagsBody = entries.indices.first { mix.isEmpty || !mix[$0].hasBody }.flatMap { entries[$0].request.body }
        var shared: RequestText.Body?
        if case .bytes(let bytes)? = flagsBody?.source {
            shared = RequestText.Body(bytes: bytes)
        } else if let flagsBody, flagsBody.length ?? .max <= largestBodyInMemory {
            shared = RequestText.Body(bytes: try await flagsBody.collect(upTo: largestBodyInMemory))
        }
        shared?.isUpload = !arguments.request.uploads.isEmpty
        let bodies = try entries.indices.map { mix.isEmpty ? shared : try mix[$0].bodyText() ?? shared }
        let rows = try arguments.load.rowsFile.map { path in
            let keys = entries.indices.flatMap {
                RequestText(of: entries[$0].request, body: $0 == 0 || !mix.isEmpty ? bodies[$0] : nil, rows: nil).keys
            }
            let used = Set(keys).filter { !Placeholder.isKnown($0, to: nil) }
            return try RowTable(Input(path).text(limit: RowTable.maxBytes), named: path, using: used)
        }
        if shared == nil, let flagsBody {
            try await Placeholder.refuseKnown(in: flagsBody, rows: rows, limit: largestBodyInMemory)
        }
        var last: RequestTemplate?
        for index in entries.indices {
            last = try RequestTemplate(
                of: entries[index].request, body: bodies[index], rows: rows, sibling: mix.isEmpty ? last : nil)
            if last?.varies == true { entries[index].template = last }
        }
        guard rows == nil || entries.contains(where: { $0.template != nil }) else {
            throw Failure.usage("--rows needs a {{column}} in the path, the query, a header or the body.")
        }
        return rows
    }

    private static func reusable(_ request: DirectRequest) async throws -> DirectRequest {
        guard let body = request.body else { return request }
        guard let length = body.length, body.isReplayable else {
            throw Failure.usage("-T and -F need a regular file here, to send it many times. Use --data-binary @FILE.")
        }
        guard body.contentType != nil, length <= largestBodyInMemory else { return request }
        var request = request
        request.body = .bytes(try await body.collect(upTo: length))
        request.body?.contentType = body.contentType
        return request
    }
}
