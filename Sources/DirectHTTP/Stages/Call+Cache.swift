extension Call {
    private static let conditions = [
        "if-match", "if-none-match", "if-modified-since", "if-unmodified-since", "if-range",
    ]
    private static let maxRefreshTime = Interval.seconds(60)

    mutating func consultCache(_ request: DirectRequest) async throws -> Reply {
        let (mode, asked) = (settings.cacheMode, request.headerFields)
        guard let cache = settings.cache else {
            guard mode != .cacheOnly else { throw DirectError.notInCache }
            return try await fetch(request)
        }
        record.cacheStatus = .miss
        let control = CacheControl(asked)
        // A caller who sets conditions keeps a cache of their own, and must see the server's answer.
        let isCacheable =
            request.method == .get && request.body == nil && mode != .bypass && !control.has("no-store")
            && !Self.conditions.contains(where: asked.contains)
        let slot = isCacheable ? CacheSlot(in: cache, for: try plan(for: request)) : nil

        var entry = mode == .reload ? nil : await slot?.find()
        // A retry is for the server, and a stored failure must not answer it.
        if record.retryCount > 0, mode != .cacheOnly, entry?.record.response.head.status.code ?? 0 >= 400 {
            entry = nil
        }
        if let slot, let entry, let reply = answer(request, from: entry, in: slot) { return reply }
        guard mode != .cacheOnly else { throw DirectError.notInCache }
        guard !control.has("only-if-cached") else {
            return Reply(
                head: IncomingHead(version: .http11, status: 504, headers: [:], bodyLength: 0), body: BytesBody([]))
        }
        guard let slot, !asked.contains("range") else { return try await fetchAndInvalidate(request, in: cache) }
        if entry == nil, mode != .reload { return try await validate(slot.findVersion1(), for: request, in: slot) }
        guard let entry, entry.record.response.allowsStaleIfError(for: asked, now: slot.now) else {
            return try await validate(entry, for: request, in: slot)
        }
        return try await validate(for: request, in: slot, orServe: entry)
    }

    /// Nil if the server must be asked first.
    private mutating func answer(_ request: DirectRequest, from entry: CacheEntry, in slot: CacheSlot) -> Reply? {
        var range: Range<Int>?
        if let asked = request.headerFields["range"] {
            range = ByteRange.parse(asked, length: entry.length)
            guard range != nil, entry.record.response.head.status.code == 200 else { return nil }
        }
        switch entry.record.response.use(
            for: request.headerFields, mode: settings.cacheMode, isSecure: request.url.isSecure, now: slot.now)
        {
        case .serve(let status):
            return serve(entry, range: range, as: status, now: slot.now)
        case .serveAndRefresh where range == nil:
            let call = inBackground(for: Self.maxRefreshTime)
            engine.background.start(slot.key + entry.record.variant) {
                var call = call
                // A body that is not going into the cache is of no use to anyone.
                guard let body = try? await call.validate(entry, for: request, in: slot).body else { return }
                if body is StoringBody { await body.drain() } else { body.close() }
            }
            return serve(entry, as: .stale, now: slot.now)
        case .serveAndRefresh, .validate:
            return nil
        }
    }

    private mutating func serve(
        _ entry: CacheEntry, range: Range<Int>? = nil, as status: CacheStatus, now: UnixTime,
        metrics: RequestMetrics = RequestMetrics()
    ) -> Reply {
        record.cacheStatus = status
        var head = entry.record.response.head(at: now)
        head.bodyLength = range?.count ?? entry.length
        if let range {
            head.status = ResponseStatus(code: 206, reasonPhrase: "Partial Content")
            head.headers["Content-Range"] = "bytes \(range.lowerBound)-\(range.upperBound - 1)/\(entry.length)"
            head.headers["Content-Length"] = String(range.count)
        }
        return Reply(head: head, body: StoredBody(entry, range: range ?? 0..<entry.length, metrics: metrics))
    }

    private mutating func validate(_ entry: CacheEntry?, for request: DirectRequest, in slot: CacheSlot) async throws
        -> Reply
    {
        var conditional = request
        entry?.record.response.addValidators(to: &conditional.headerFields, usesDate: entry?.isForThisUser == true)
        let requestTime = slot.now
        let reply = try await fetch(conditional)
        guard reply.head.status.code == 304, var entry else { return await slot.store(reply, requestTime: requestTime) }
        await reply.discard(by: deadline)
        guard entry.record.response.isConfirmed(by: reply.head) else {
            return try await validate(nil, for: request, in: slot)
        }
        entry.record.response.freshen(with: reply.head, requestTime: requestTime, responseTime: slot.now)
        await slot.rewrite(entry)
        var served = serve(entry, as: .revalidated, now: slot.now, metrics: reply.body.summary.metrics)
        for cookie in reply.head.headers.rawValues("set-cookie") {
            served.head.headers.append("Set-Cookie", bytes: Array(cookie))
        }
        return served
    }

    /// `stale-if-error`. It covers outages: a certificate that fails is never papered over.
    private mutating func validate(for request: DirectRequest, in slot: CacheSlot, orServe entry: CacheEntry)
        async throws -> Reply
    {
        do {
            let reply = try await validate(entry, for: request, in: slot)
            guard [500, 502, 503, 504].contains(reply.head.status.code) else { return reply }
            reply.body.close()
        } catch let error as DirectError where error.isTransient {}
        return serve(entry, as: .stale, now: slot.now)
    }

    /// RFC 9111, section 4.4.
    private mutating func fetchAndInvalidate(_ request: DirectRequest, in cache: ResponseCache) async throws -> Reply {
        guard !request.method.isSafe else { return try await fetch(request) }
        let reply: Reply
        do { reply = try await fetch(request) } catch let error as DirectError where error.serverMayHaveSeenRequest {
            await cache.store.remove(CacheSlot.key(for: request.url))
            throw error
        }
        guard reply.head.status.code < 400 else { return reply }
        let named = ["location", "content-location"].compactMap { reply.head.headers.rawValues($0).first }
            .compactMap { try? DirectURL(parsing: $0, base: request.url, idna: IDNA.toASCII) }
        for url in [request.url] + named where url.hasSameOrigin(as: request.url) {
            await cache.store.remove(CacheSlot.key(for: url))
        }
        return reply
    }
}

extension DirectError {
    fileprivate static var notInCache: DirectError {
        DirectError(.notInCache, "the cache has no response for this request, and the cache mode forbids fetching one")
    }
}
