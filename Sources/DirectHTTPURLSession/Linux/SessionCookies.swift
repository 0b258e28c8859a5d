#if canImport(FoundationNetworking)
    import Synchronization

    /// A session's cookie storage, read and written on every hop.
    struct SessionCookies: Sendable {
        /// RFC 6265, section 6.1, with the count that browsers use. The storage has no limits of its own.
        private static let maxCookieBytes = 4096
        private static let maxCookiesPerHost = 180
        /// Hashes of the Secure cookies that have been in any storage, to recognise one that was deleted meanwhile.
        private static let seenSecure = Mutex(BoundedMap<Int, Bool>(capacity: 16_384))

        private let storage: HTTPCookieStorage?
        private let sends: Bool
        private let accepts: Bool

        init(_ configuration: URLSessionConfiguration) {
            storage = configuration.httpCookieStorage
            sends = configuration.httpShouldSetCookies
            accepts = configuration.httpCookieAcceptPolicy != .never
        }

        /// When it makes a task, Foundation replaces `Cookie` with all the host's stored cookies, if there are any, whatever
        /// their path, expiry or `Secure`. So the header is either the caller's or Foundation's, and one pair tells which.
        func removingStored(from request: URLRequest) -> URLRequest {
            guard sends, let header = request.value(forHTTPHeaderField: "Cookie") else { return request }
            let stored = Set(cookies(atHostOf: request).map(\.pair))
            let isCleartext = request.url?.isSecureForCookies != true
            let isFoundations = header.components(separatedBy: "; ").contains { pair in
                stored.contains(pair) || (isCleartext && Self.seenSecure.withLock { $0[pair.hashValue] } != nil)
            }
            var request = request
            if isFoundations { request.setValue(nil, forHTTPHeaderField: "Cookie") }
            return request
        }

        /// The request's own cookies, then the stored ones that apply.
        func header(for request: URLRequest) -> String? {
            let own = request.value(forHTTPHeaderField: "Cookie")
            guard sends, request.httpShouldHandleCookies, let url = request.url else { return own }
            let stored = cookies(atHostOf: request).filter { $0.applies(to: url) }
                .sorted { ($1.path.count, $0.name) < ($0.path.count, $1.name) }
            let parts = (own.map { [$0] } ?? []) + stored.map(\.pair)
            return parts.isEmpty ? nil : parts.joined(separator: "; ")
        }

        func store(_ lines: [String], answering request: URLRequest) {
            guard accepts, request.httpShouldHandleCookies, let storage, let url = request.url else { return }
            for line in lines where line.utf8.count <= Self.maxCookieBytes {
                guard let cookie = Self.cookie(from: line, url: url) else { continue }
                let known = cookies(atHostOf: request)
                guard known.count < Self.maxCookiesPerHost || known.contains(where: cookie.replaces) else { continue }
                guard url.isSecureForCookies || !(storage.cookies ?? []).contains(where: cookie.shadows) else {
                    continue
                }
                Self.remember([cookie])
                storage.setCookies([cookie], for: url, mainDocumentURL: request.mainDocumentURL)
            }
        }

        private func cookies(atHostOf request: URLRequest) -> [HTTPCookie] {
            let cookies = request.url.flatMap { storage?.cookies(for: $0) } ?? []
            Self.remember(cookies)
            return cookies
        }

        private static func remember(_ cookies: [HTTPCookie]) {
            for cookie in cookies where cookie.isSecure { seenSecure.withLock { $0[cookie.pair.hashValue] = true } }
        }

        /// Foundation's parser ignores `Max-Age`, which servers log users out with, and splits values at commas.
        private static func cookie(from line: String, url: URL) -> HTTPCookie? {
            guard let url = try? DirectURL(url.absoluteString),
                let cookie = StoredCookie(
                    setCookie: ArraySlice(line.utf8), in: CookieScope(url), now: unixTime(),
                    isPublicSuffix: PublicSuffix.test)
            else { return nil }
            var properties: [HTTPCookiePropertyKey: Any] = [
                .name: cookie.name, .value: cookie.value,
                .domain: (cookie.includesSubdomains ? "." : "") + cookie.domain,
                .path: cookie.path,
            ]
            if let expires = cookie.expires {
                properties[.expires] = expires <= Date() ? .distantPast : min(expires, .distantFuture)
            }
            if cookie.isSecure { properties[.secure] = "TRUE" }
            if cookie.isHTTPOnly { properties[HTTPCookiePropertyKey("HttpOnly")] = "TRUE" }
            return HTTPCookie(properties: properties)
        }
    }

    extension HTTPCookie {
        fileprivate var pair: String { "\(name)=\(value)" }

        /// As in the client's jar: whether this would replace a Secure cookie, or be sent before it.
        fileprivate func shadows(_ other: HTTPCookie) -> Bool {
            guard other.isSecure, other.name == name, other.expiresDate ?? .distantFuture >= Date() else {
                return false
            }
            let domains = [domain, other.domain].map { "." + $0.drop { $0 == "." } }
            return (domains[0].hasSuffix(domains[1]) || domains[1].hasSuffix(domains[0])) && other.covers(path)
        }

        private func covers(_ target: String) -> Bool {
            path == "/" || target == path || target.hasPrefix(path.hasSuffix("/") ? path : path + "/")
        }

        fileprivate func replaces(_ other: HTTPCookie) -> Bool {
            (name, domain, path) == (other.name, other.domain, other.path)
        }

        /// RFC 6265, section 5.4, less the host, which the storage has matched.
        fileprivate func applies(to url: URL) -> Bool {
            guard !isSecure || url.isSecureForCookies, expiresDate ?? .distantFuture >= Date() else { return false }
            return covers(url.path(percentEncoded: true))
        }
    }

    extension URL {
        fileprivate var isSecureForCookies: Bool {
            (try? DirectURL(absoluteString)).map { CookieScope($0).isSecure } ?? false
        }
    }
#endif
