/// One request's view of the cache: the entries that it may use, and where its response is put.
struct CacheSlot: Sendable {
    let key: String
    private let cache: ResponseCache
    private let fields: HeaderFields
    private let isSecure: Bool
    /// What separates requests whatever `Vary` says: how the server is trusted, and who is asking.
    private let partition: String

    init(in cache: ResponseCache, for plan: ExchangePlan) {
        self.cache = cache
        key = Self.key(for: plan.head.url)
        fields = plan.head.allFields
        isSecure = plan.head.url.isSecure
        partition = "\(plan.origin.trustFingerprint)\n\(fields["host"] ?? "")\n\(fields["authorization"] ?? "")\n"
    }

    static func key(for url: DirectURL) -> String {
        hash("\(url.scheme)://\(url.storage.authority)\(url.storage.target)")
    }

    private static func hash(_ text: String) -> String { String(hex: Digest.sha256.hash(text.utf8)) }

    var now: UnixTime { cache.clock() }

    func find() async -> CacheEntry? { await cache.store.entry(for: key) { $0.variant == variant(of: $0.response) } }

    /// Returns the reply with a body that stores itself, if it may be stored.
    func store(_ reply: Reply, requestTime: UnixTime) async -> Reply {
        let response = StoredResponse(reply.head, requestTime: requestTime, responseTime: now)
        var reply = reply
        // Over cleartext, nothing tells a body that the close ends from one that it cuts.
        let isFramed =
            reply.head.bodyLength != nil || reply.head.version == .http2
            || reply.head.fields.contains("transfer-encoding")
        if isFramed || isSecure, let storing = await storing(reply.body, length: reply.head.bodyLength, as: response) {
            reply.body = storing
        } else if reply.head.status.code == 200 {
            // Whatever was stored has been superseded.
            await cache.store.remove(key)
        }
        return reply
    }

    /// Entries are never changed, so the new head gets a copy of the body.
    func rewrite(_ entry: CacheEntry) async {
        let body = StoredBody(entry, range: 0..<entry.length, metrics: RequestMetrics())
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

    private func variant(of response: StoredResponse) -> String {
        Self.hash(partition + response.selection(by: fields))
    }
}

extension BodySource {
    /// Reads a body for the sake of the cache that it passes through.
    func drain() async {
        while (try? await next()) != nil {}
        close()
    }
}
