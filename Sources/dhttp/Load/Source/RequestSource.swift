import DirectHTTP

/// Which request each turn sends, and to which address. Files are read and names resolved once, here.
final class RequestSource: Sendable {
    struct Entry: Sendable {
        var name: String
        var request: DirectRequest
        var template: RequestTemplate?
        var check: ResponseCheck
    }

    /// What an entry has as a step of a virtual user.
    struct Step: Sendable {
        var captures: Captures
        /// In microseconds.
        let pause: ClosedRange<Int>?
    }

    /// By index in `entries` and `endpoints`.
    struct Choice {
        let entry: Int
        let endpoint: Int
        /// The number of the table's row.
        var row: Int?
    }

    /// Up to this, a form is put together once, and a file can have placeholders.
    static let largestBodyInMemory = 16 << 20

    let entries: [Entry]
    /// One for each entry with `--steps`, and otherwise none.
    let steps: [Step]
    let endpoints: [Endpoint]
    /// The most addresses that a request has.
    let spread: Int
    /// What the report should say of the addresses that were left out.
    let notes: [String]
    /// Whether a request can have a redirect or a challenge before its answer.
    let mayHop: Bool
    /// For each entry, its endpoints.
    let routes: [[Int]]
    let rows: RowTable?
    /// How often each entry is in `order`.
    private let counts: [Int]
    /// One pass over the entries.
    private let order: [Int]
    private let cursor: RowCursor?
    private let filled = LoadRun.Counter()

    /// `lines` are those of a mix or of steps, one for each URL, or none.
    init(
        _ arguments: Arguments, urls: [DirectURL], lines: [RequestFile.Entry], configuration: DirectClient.Configuration
    ) async throws {
        var entries = try await Self.entries(arguments, urls: urls, lines: lines)
        var steps: [Step] = []
        for line in lines where arguments.load.stepsFile != nil {
            let slot = steps.reduce(0) { $0 + $1.captures.items.count }
            steps.append(Step(captures: Captures(line.line.captures, firstSlot: slot), pause: line.pause))
        }
        let rows =
            arguments.load.hasPlaceholders
            ? try await Self.addTemplates(to: &entries, steps: &steps, arguments, lines: lines) : nil
        var addresses = LoadAddresses(configuration: configuration)
        var routes: [[Int]] = []
        for url in urls { routes.append(try await addresses.indices(for: url)) }
        for (index, url) in urls.enumerated() where url.isSecure {
            if let policy = addresses.policies[url.authority] {
                entries[index].request.options.trust = policy
            }
        }
        self.entries = entries
        self.steps = steps
        self.routes = routes
        self.rows = rows
        endpoints = addresses.endpoints
        notes = addresses.notes
        let spread = routes.map(\.count).max() ?? 1
        self.spread = spread
        mayHop = arguments.redirects.isOn || arguments.login.scheme != nil || urls.contains(where: \.hasCredentials)
        let counts = lines.isEmpty ? urls.map { _ in 1 } : Self.counts(for: lines.map(\.line.weight))
        self.counts = counts
        order = lines.isEmpty ? Array(urls.indices) : Self.order(for: counts)
        cursor = rows.map { RowCursor(rowCount: $0.count, weights: counts, spread: spread) }
    }

    /// The request that a turn starts with. Every address goes through the whole order, each from another place, so
    /// that a short run still covers it.
    func choose(_ position: Int, addressIndex: Int) -> Choice {
        let count = order.count
        let entry =
            count == 1 || !steps.isEmpty
            ? 0 : order[(position + addressIndex * (count / spread) + min(addressIndex, count % spread)) % count]
        return choice(of: entry, addressIndex: addressIndex)
    }

    func choice(of entry: Int, addressIndex: Int) -> Choice {
        Choice(entry: entry, endpoint: routes[entry][addressIndex % routes[entry].count])
    }

    /// The share of the turns that start with an entry.
    func share(of entry: Int) -> Double {
        steps.isEmpty ? Double(counts[entry]) / Double(order.count) : entry == 0 ? 1 : 0
    }

    /// A user has a row and values of its own. Other requests take the next row, whose number goes into `choice`.
    func fill(
        _ template: RequestTemplate, into request: inout DirectRequest, for choice: inout Choice, addressIndex: Int,
        user: VirtualUser?
    ) throws(DirectError) {
        let row = user?.number ?? cursor?.next(entry: choice.entry, addressIndex: addressIndex) ?? 0
        choice.row = rows.map { Int($0.numbers[row]) }
        try template.fill(&request, number: filled.next(), row: row, captured: user?.captured ?? [])
    }

    private static func counts(for weights: [Double]) -> [Int] {
        let total = weights.reduce(0, +)
        let isWhole = total <= 100_000 && weights.allSatisfy { $0 == $0.rounded() }
        return weights.map { max(1, Int((isWhole ? $0 : $0 / total * 100_000).rounded())) }
    }

    /// The indices, evenly interleaved.
    private static func order(for counts: [Int]) -> [Int] {
        let places = counts.enumerated().flatMap { index, count in
            (0..<count).map { ((Double($0) + 0.5) / Double(count), index) }
        }
        return places.sorted(by: <).map(\.1)
    }

    private static func entries(_ arguments: Arguments, urls: [DirectURL], lines: [RequestFile.Entry]) async throws
        -> [Entry]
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
            if !lines.isEmpty {
                try lines[index].apply(to: &request, check: &check, givenMethod: arguments.request.method)
            }
            // A query may hold a secret, so URLs that differ only there are told apart by their place in the list.
            var name = "\(request.method) \(hasOneOrigin ? "" : "\(url.scheme)://\(url.authority)")\(url.path)"
                .shortened
            if urlsByName[name] ?? url == url { urlsByName[name] = url } else { name += " (\(index + 1))" }
            entries.append(Entry(name: lines.isEmpty ? name : lines[index].name, request: request, check: check))
        }
        return entries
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
