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

    /// A smaller form is put together once.
    private static let largestFormInMemory = 16 << 20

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
    private let rowCount: Int?
    private let filled = LoadRun.Counter()

    init(_ arguments: Arguments, urls: [DirectURL], mix: [MixFile.Entry], configuration: DirectClient.Configuration)
        async throws
    {
        let rows = try arguments.load.rowsFile.map { try RowTable(Input($0).text(limit: RowTable.maxBytes), named: $0) }
        var entries = try await Self.entries(arguments, urls: urls, mix: mix, rows: rows)
        guard rows == nil || entries.contains(where: { $0.template != nil }) else {
            throw Failure.usage("--rows needs a {{column}} in the path, the query, a header or the body.")
        }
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
        spread = routes.map(\.count).max() ?? 1
        mayHop = arguments.redirects.isOn || arguments.login.scheme != nil || urls.contains(where: \.hasCredentials)
        order = mix.isEmpty ? Array(urls.indices) : MixFile.order(for: mix.map(\.weight))
        rowCount = rows?.count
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
    func fill(_ template: RequestTemplate, into request: inout DirectRequest) throws(DirectError) -> Int? {
        let number = filled.next()
        try template.fill(&request, number: number)
        return rowCount.map { RowTable.number(ofRow: number % $0) }
    }

    private static func entries(_ arguments: Arguments, urls: [DirectURL], mix: [MixFile.Entry], rows: RowTable?)
        async throws -> [Entry]
    {
        let maker = try RequestMaker(arguments)
        let hasOneOrigin = urls.allSatisfy { $0.hasSameOrigin(as: urls[0]) }
        var entries: [Entry] = []
        var shared: DirectRequest?
        var template: RequestTemplate?
        var urlsByName: [String: DirectURL] = [:]
        for (index, url) in urls.enumerated() {
            var request = try maker.request(for: TypedURL(url), upload: arguments.request.uploads.first)
            // One body for all, so that a long list does not hold a file open for each URL.
            if shared == nil { shared = try await reusable(request) }
            request.body = shared?.body
            request.headerFields["Content-Type"] = shared?.headerFields["content-type"]
            var check = arguments.check
            if !mix.isEmpty { try mix[index].apply(to: &request, check: &check) }
            // A query may hold a secret, so URLs that differ only there are told apart by their place in the list.
            var name = "\(request.method) \(hasOneOrigin ? "" : "\(url.scheme)://\(url.authority)")\(url.path)"
                .shortened
            if urlsByName[name] ?? url == url { urlsByName[name] = url } else { name += " (\(index + 1))" }
            template = try RequestTemplate(of: request, rows: rows, sibling: mix.isEmpty ? template : nil)
            entries.append(
                Entry(
                    name: mix.isEmpty ? name : mix[index].name, request: request,
                    template: template?.varies == true ? template : nil, check: check))
        }
        return entries
    }

    private static func reusable(_ request: DirectRequest) async throws -> DirectRequest {
        guard let body = request.body else { return request }
        guard let length = body.length, body.isReplayable else {
            throw Failure.usage("-T and -F need a regular file here, to send it many times. Use --data-binary @FILE.")
        }
        guard body.contentType != nil, length <= largestFormInMemory else { return request }
        var request = request
        request.body = .bytes(try await body.collect(upTo: length))
        request.body?.contentType = body.contentType
        return request
    }
}
