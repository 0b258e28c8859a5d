/// A response's head in a private cache, and the rules of RFC 9111 for keeping and using it.
package struct StoredResponse: Sendable {
    package enum Use: Equatable {
        case serve(CacheStatus)
        case serveAndRefresh
        case validate
    }

    private static let cacheableByDefault: Set = [200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501]
    private static let understood = cacheableByDefault.union([302, 303, 307])
    private static let unstoredHeaders = [
        "connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade", "proxy-authenticate",
        "proxy-authentication-info", "proxy-authorization", "set-cookie", "set-cookie2", "authentication-info",
    ]
    /// Parts, and the statuses that RFC 6585 forbids to store.
    private static let neverStored: Set = [206, 304, 428, 429, 431, 511]
    private static let longestHeuristicLifetime = 86_400

    package private(set) var head: IncomingHead
    package private(set) var requestTime: UnixTime
    package private(set) var responseTime: UnixTime

    package init(_ head: IncomingHead, requestTime: UnixTime, responseTime: UnixTime) {
        self.head = head
        self.head.headers = Self.storable(head.headers)
        self.requestTime = requestTime
        self.responseTime = responseTime
    }

    // MARK: Storing (section 3)

    package var mayBeStored: Bool {
        let control = CacheControl(head.headers)
        let status = head.status.code
        guard !Self.neverStored.contains(status), !selectingNames.contains("*"),
            control.has("must-understand") ? Self.understood.contains(status) : !control.has("no-store")
        else { return false }
        return Self.cacheableByDefault.contains(status)
            || ["max-age", "public", "private"].contains(where: control.has)
            || head.headers.contains("expires")
    }

    /// Section 3.2. The headers that describe the stored bytes stay as they are.
    package mutating func freshen(with notModified: IncomingHead, requestTime: UnixTime, responseTime: UnixTime) {
        var update = Self.storable(notModified.headers)
        for name in ["content-length", "content-encoding", "content-range"] { update[name] = nil }
        let replaced = Set(["age", "date"] + update.map(\.name.asciiLowercased))
        head.headers.removeAll { replaced.contains(String(decoding: $0, as: UTF8.self).asciiLowercased) }
        for header in update { head.headers.append(header.name, bytes: header.bytes) }
        self.requestTime = requestTime
        self.responseTime = responseTime
    }

    private static func storable(_ headers: HeaderFields) -> HeaderFields {
        let names = Set(unstoredHeaders + headers.tokens("connection"))
        var headers = headers
        headers.removeAll { names.contains(String(decoding: $0, as: UTF8.self).asciiLowercased) }
        return headers
    }

    // MARK: Selecting (section 4.1)

    /// Whether it may serve other users than the one who fetched it. A refusal is about that user, whatever it says.
    package var isPublic: Bool {
        let control = CacheControl(head.headers)
        return control.has("public") && !control.has("private") && head.status.code < 400
    }

    /// What two requests must agree on to share this response.
    package func selection(by request: HeaderFields) -> String {
        selectingNames.map { name in
            guard request.contains(name) else { return name }
            let isCaseless = name == "accept-language" || name == "accept-encoding"
            let members = request.rawValues(name).flatMap { $0.split(separator: UInt8(ascii: ",")) }.map {
                String(hex: $0.trimming())
            }
            return "\(name):\((isCaseless ? request.tokens(name) : members).joined(separator: ","))"
        }.joined(separator: "\n")
    }

    /// A coded body suits only those who accept the coding, even if the server forgets to say so.
    private var selectingNames: [String] {
        Set(head.headers.tokens("vary") + (head.headers.contains("content-encoding") ? ["accept-encoding"] : []))
            .sorted()
    }

    // MARK: Using (section 4.2)

    package func use(for request: HeaderFields, mode: CacheMode, isSecure: Bool = false, now: UnixTime) -> Use {
        let control = CacheControl(head.headers)
        let asked = CacheControl(request)
        let age = age(at: now)
        let staleness = age - lifetime
        if mode == .preferCache || mode == .cacheOnly { return .serve(staleness < 0 ? .hit : .stale) }
        let hasPragma = !request.contains("cache-control") && request.tokens("pragma").contains("no-cache")
        guard mode != .revalidate, !control.has("no-cache"), !asked.has("no-cache"), !hasPragma else {
            return .validate
        }
        // RFC 8246, section 3: over cleartext, anyone could make a forgery last.
        if staleness < 0, isSecure, control.has("immutable") { return .serve(.hit) }
        guard asked.seconds("max-age").map({ age <= $0 && $0 > 0 }) ?? true,
            asked.seconds("min-fresh").map({ -staleness >= $0 }) ?? true
        else { return .validate }
        if staleness < 0 { return .serve(.hit) }
        guard !control.has("must-revalidate") else { return .validate }
        if staleness <= asked.seconds("max-stale", otherwise: .max) ?? -1 { return .serve(.stale) }
        return staleness < control.seconds("stale-while-revalidate") ?? 0 ? .serveAndRefresh : .validate
    }

    /// RFC 5861, section 4.
    package func allowsStaleIfError(for request: HeaderFields, now: UnixTime) -> Bool {
        let control = CacheControl(head.headers)
        guard !control.has("must-revalidate"), !control.has("no-cache"),
            let allowed = CacheControl(request).seconds("stale-if-error") ?? control.seconds("stale-if-error")
        else { return false }
        return age(at: now) - lifetime <= allowed
    }

    package func head(at now: UnixTime) -> IncomingHead {
        var head = head
        head.headers["Age"] = String(age(at: now))
        return head
    }

    private var date: UnixTime { head.headers[values: "date"].first.flatMap(HTTPDate.parse) ?? responseTime }

    private var lifetime: Int {
        let control = CacheControl(head.headers)
        if let maxAge = control.seconds("max-age") { return maxAge }
        if let expires = head.headers["expires"] { return HTTPDate.parse(expires).map { $0 - date } ?? 0 }
        guard Self.cacheableByDefault.contains(head.status.code) || control.has("public"),
            let modified = head.headers["last-modified"].flatMap(HTTPDate.parse)
        else { return 0 }
        return min((date - modified) / 10, Self.longestHeuristicLifetime)
    }

    /// A clock that was set back makes no response fresh again.
    private func age(at now: UnixTime) -> Int {
        let stated = head.headers.tokens("age").first.flatMap(CacheControl.seconds(in:)) ?? 0
        let initial = max(0, responseTime - date, stated + responseTime - requestTime)
        return min(initial + abs(now - responseTime), CacheControl.longestTime)
    }

    // MARK: Validating (section 4.3)

    package func addValidators(to request: inout HeaderFields, usesDate: Bool = true) {
        let validators = [("etag", "If-None-Match"), ("last-modified", "If-Modified-Since")]
        for (validator, condition) in validators.prefix(usesDate ? 2 : 1) {
            guard let value = head.headers.rawValues(validator).first, !value.contains(where: \.isControl) else {
                continue
            }
            request.append(condition, bytes: Array(value))
        }
    }

    /// A 304 that names another version confirms nothing.
    package func isConfirmed(by notModified: IncomingHead) -> Bool {
        let tags = [head, notModified].compactMap { $0.headers.rawValues("etag").first?.trimmingPrefix("W/".utf8) }
        return tags.count < 2 || tags[0] == tags[1]
    }
}
