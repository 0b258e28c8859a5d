/// One attempt's use of the cache: what it can be served, what it asks the server, and what is stored then.
struct CacheVisit: Sendable {
    private static let conditions = [
        "if-match", "if-none-match", "if-modified-since", "if-unmodified-since", "if-range",
    ]

    private(set) var status = CacheStatus.miss
    /// Set when a stale response has been served that must be refreshed. It is the same for all who want that.
    private(set) var refreshName: String?
    private let cache: ResponseCache
    private let mode: CacheMode
    private let head: OutgoingHead
    /// Nil if the response is neither looked up nor stored.
    private var slot: CacheSlot?
    private var entry: CacheEntry?
    /// What `stale-if-error` allows to be served in an outage.
    private var fallback: CacheEntry?
    private var requestTime: UnixTime = 0

    init(to cache: ResponseCache, for attempt: Attempt, mode: CacheMode, isRetry: Bool) async {
        self.cache = cache
        self.mode = mode
        head = attempt.head
        // A caller who sets conditions keeps a cache of their own, and must see the server's answer.
        guard head.method == .get, attempt.request.body == nil, mode != .bypass,
            !CacheControl(head.headers).has("no-store"), !Self.conditions.contains(where: head.headers.contains)
        else { return }
        slot = CacheSlot(in: cache, for: attempt)
        guard mode != .reload else { return }
        entry = await slot?.find()
        // A retry is for the server, and a stored failure must not answer it.
        if isRetry, mode != .cacheOnly, entry?.record.response.head.status.code ?? 0 >= 400 { entry = nil }
        if entry == nil { entry = await slot?.findVersion1() }
    }

    /// Nil if the server must be asked.
    mutating func storedReply() throws(DirectError) -> Reply? {
        let usable = entry?.isVersion1 == true ? nil : entry
        if let usable, let reply = answer(from: usable) { return reply }
        guard mode != .cacheOnly else { throw .notInCache }
        guard !CacheControl(head.headers).has("only-if-cached") else {
            return Reply(
                head: IncomingHead(version: .http11, status: 504, headers: [:], bodyLength: 0), body: LocalBody([]))
        }
        if head.headers.contains(known: .range) {
            slot = nil
            entry = nil
        } else if usable?.record.response.allowsStaleIfError(for: head.headers, now: cache.clock()) == true {
            fallback = usable
        }
        return nil
    }

    mutating func addingConditions(to attempt: Attempt) -> Attempt {
        requestTime = cache.clock()
        guard let entry else { return attempt }
        var validators = HeaderFields()
        entry.record.response.addValidators(
            to: &validators, usesDate: !entry.isVersion1 || entry.record.response.isPublic)
        var attempt = attempt
        attempt.head = head.appending(validators)
        return attempt
    }

    /// What the caller gets for the server's reply. Nil if the server must be asked again, without conditions.
    mutating func receive(_ reply: Reply, by deadline: Instant) async -> Reply? {
        guard let slot else {
            if !head.method.isSafe, reply.head.status.code < 400 { await invalidate(after: reply.head) }
            return reply
        }
        if let fallback, [500, 502, 503, 504].contains(reply.head.status.code) {
            reply.body.close()
            return serve(fallback, as: .stale)
        }
        guard reply.head.status.code == 304, var entry = entry.take() else {
            return await slot.store(reply, requestTime: requestTime)
        }
        await reply.discard(by: deadline)
        guard entry.record.response.isConfirmed(by: reply.head) else { return nil }
        entry.record.response.freshen(with: reply.head, requestTime: requestTime, responseTime: cache.clock())
        await slot.rewrite(entry)
        var served = serve(entry, as: .revalidated, metrics: reply.body.summary.metrics)
        for cookie in reply.head.headers.rawValues("set-cookie") {
            served.head.headers.append("Set-Cookie", bytes: Array(cookie))
        }
        return served
    }

    /// `stale-if-error` covers outages: it never hides a certificate that fails.
    mutating func recover(from error: DirectError) async throws(DirectError) -> Reply {
        if let fallback, error.isNetworkFailure { return serve(fallback, as: .stale) }
        if !head.method.isSafe, error.serverMayHaveSeenRequest { await invalidate(after: nil) }
        throw error
    }

    private mutating func answer(from entry: CacheEntry) -> Reply? {
        var range: Range<Int>?
        if let asked = head.headers["range"] {
            range = ByteRange.parse(asked, length: entry.length)
            guard range != nil, entry.record.response.head.status.code == 200 else { return nil }
        }
        switch entry.record.response.use(for: head.headers, mode: mode, isSecure: head.url.isSecure, now: cache.clock())
        {
        case .serve(let status):
            return serve(entry, range: range, as: status)
        case .serveAndRefresh where range == nil:
            refreshName = CacheSlot.key(for: head.url) + entry.record.variant
            return serve(entry, as: .stale)
        case .serveAndRefresh, .validate:
            return nil
        }
    }

    private mutating func serve(
        _ entry: CacheEntry, range: Range<Int>? = nil, as status: CacheStatus,
        metrics: ExchangeMetrics = ExchangeMetrics()
    ) -> Reply {
        self.status = status
        var head = entry.record.response.head(at: cache.clock())
        head.bodyLength = range?.count ?? entry.length
        if let range {
            head.status = ResponseStatus(code: 206, reasonPhrase: "Partial Content")
            head.headers["Content-Range"] = "bytes \(range.lowerBound)-\(range.upperBound - 1)/\(entry.length)"
            head.headers["Content-Length"] = String(range.count)
        }
        return Reply(head: head, body: entry.body(range: range, metrics: metrics))
    }

    /// RFC 9111, section 4.4.
    private func invalidate(after response: IncomingHead?) async {
        let named = ["location", "content-location"].compactMap { response?.headers.rawValues($0).first }
            .compactMap { try? DirectURL(parsing: $0, base: head.url, idna: IDNA.toASCII) }
        for url in [head.url] + named where url.hasSameOrigin(as: head.url) {
            await cache.store.remove(CacheSlot.key(for: url))
        }
    }
}

extension DirectError {
    static var notInCache: DirectError {
        DirectError(.notInCache, "the cache has no response for this request, and the cache mode forbids fetching one")
    }
}
