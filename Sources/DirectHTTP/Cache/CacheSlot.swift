/// One request's view of the cache: the entries that it may use, and where its response is put.
struct CacheSlot: Sendable {
    private let key: String
    private let cache: ResponseCache
    private let headers: HeaderFields
    private let origin: Origin
    /// Different services on Unix sockets often go by one made-up host.
    private let socketPath: [String]

    init(in cache: ResponseCache, for attempt: Attempt) {
        self.cache = cache
        key = Self.key(for: attempt.head.url)
        headers = attempt.head.allHeaders
        origin = attempt.origin
        socketPath = attempt.settings.unixSocket.map { [String(hex: $0.utf8)] } ?? []
    }

    static func key(for url: DirectURL) -> String {
        hash("\(url.scheme)://\(url.authority)\(url.target)")
    }

    private static func hash(_ text: String) -> String { String(hex: Digest.sha256.hash(text.utf8)) }

    func find() async -> CacheEntry? { await cache.store.entry(for: key) { $0.variant == variant(of: $0.response) } }

    /// An entry of version 1, which does not say whose cookies or keys fetched it. It may be served only once the
    /// server has confirmed it for this request, which a date cannot do: users' pages can share one.
    func findVersion1() async -> CacheEntry? {
        let partition =
            "\(origin.version1TrustFingerprint)\n\(headers["host"] ?? "")\n\(headers["authorization"] ?? "")\n"
        var entry = await cache.store.entry(for: key) { record in
            record.variant == Self.hash(partition + record.response.selection(by: headers))
                && (record.response.isPublic || record.response.head.headers.contains("etag"))
        }
        entry?.isVersion1 = true
        return socketPath.isEmpty ? entry : nil
    }

    /// Returns the reply with a body that stores itself, if it may be stored.
    func store(_ reply: Reply, requestTime: UnixTime) async -> Reply {
        let response = StoredResponse(reply.head, requestTime: requestTime, responseTime: cache.clock())
        var reply = reply
        // Over cleartext, nothing tells a body that the close ends from one that it cuts.
        let isFramed =
            reply.head.bodyLength != nil || reply.head.version.major > 1
            || reply.head.headers.contains("transfer-encoding")
        if isFramed || origin.isSecure, reply.mayBeStored,
            let storing = await storing(reply.body, length: reply.head.bodyLength, as: response)
        {
            reply.body = storing
        } else if reply.head.status.code == 200 {
            // Whatever was stored has been superseded.
            await cache.store.remove(key)
        }
        return reply
    }

    /// Entries are never changed, so the new head gets a copy of the body.
    func rewrite(_ entry: CacheEntry) async {
        let body = entry.body()
        guard let storing = await storing(body, length: entry.length, as: entry.record.response) else {
            return await cache.store.remove(key)
        }
        await storing.drain()
    }

    private func storing(_ body: any BodySource, length: Int?, as response: StoredResponse) async -> StoringBody? {
        guard response.mayBeStored, length ?? 0 <= cache.store.largestBody,
            let writer = await cache.store.makeWriter(for: key)
        else { return nil }
        let record = CacheRecord(response: response, variant: variant(of: response))
        return StoringBody(body, record: record, writer: writer, largest: cache.store.largestBody)
    }

    /// What separates requests whatever `Vary` says: how the server is trusted and, unless the response is public,
    /// every header that could say who is asking.
    private func variant(of response: StoredResponse) -> String {
        let selected = Set(response.head.headers.tokens("vary"))
        let identifying = (response.isPublic ? [:] : headers).filter {
            !HarmlessHeaders.contains($0.name) && !selected.contains($0.name.asciiLowercased)
        }
        let user = identifying.map { "\($0.name.asciiLowercased):\(String(hex: $0.bytes))" }.sorted()
        let parts = ["2", origin.trustFingerprint, headers["host"] ?? "", user.joined(separator: " ")]
        return Self.hash((parts + socketPath + [response.selection(by: headers)]).joined(separator: "\n"))
    }
}

extension BodySource {
    /// Reads a body for the sake of the cache that it passes through.
    func drain() async {
        while (try? await next()) != nil {}
        close()
    }
}
