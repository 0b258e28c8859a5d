import Synchronization

/// A store of cookies (RFC 6265). Cookies go by host name and path, so a login survives a change of address.
///
///     let jar = CookieJar()
///     configuration.options.cookieJar = jar
///     try jar.save(to: "cookies.txt")
public final class CookieJar: Sendable {
    private let store: Mutex<CookieStore>
    private let clock: @Sendable () -> UnixTime

    /// An empty jar.
    public convenience init(limits: CookieLimits = CookieLimits()) { self.init(limits: limits) { unixTime() } }

    package init(limits: CookieLimits, clock: @escaping @Sendable () -> UnixTime) {
        store = Mutex(CookieStore(limits: limits))
        self.clock = clock
    }

    /// Every cookie that has not expired, oldest first.
    public var cookies: [StoredCookie] { withStore { $0.all(now: $1) } }

    /// The cookies that a request for `url` would carry, in their order.
    public func cookies(for url: DirectURL) -> [StoredCookie] { withStore { $0.use(for: url, now: $1) } }

    /// Acts as if `url` had answered with this `Set-Cookie` value.
    public func setCookie(_ value: String, from url: DirectURL) {
        receive(ArraySlice(value.utf8), in: CookieScope(url))
    }

    /// Removes the cookies that match.
    public func removeAll(where isRemoved: (StoredCookie) -> Bool = { _ in true }) {
        let removed = Set(cookies.filter(isRemoved))
        withStore { store, _ in store.removeAll(where: removed.contains) }
    }

    /// Adds the cookies of a Netscape cookie file, as curl writes it. If any line is faulty, none is added.
    public func load(file path: String) throws(DirectError) {
        let contents: [UInt8]
        do { contents = try File.contents(of: path, limit: NetscapeCookieFile.maxBytes) } catch {
            throw .file(path, "cannot be read: \(error)")
        }
        do { try load(bytes: contents) } catch { throw .file(path, "is not usable: \(error.reason)") }
    }

    /// Adds the cookies in the contents of a Netscape cookie file. If any line is faulty, no cookie is added.
    public func load(bytes: [UInt8]) throws(DirectError) {
        let cookies = try NetscapeCookieFile.parse(bytes, idna: IDNA.toASCII)
        withStore { $0.load(cookies, now: $1) }
    }

    /// Writes the cookies, session cookies included, to a Netscape cookie file, which is replaced atomically. A file
    /// that is new or was world-readable becomes readable only by its owner.
    public func save(to path: String) throws(DirectError) {
        do { try File.replace(path, with: fileContents) } catch { throw .file(path, "cannot be written: \(error)") }
    }

    /// The cookies as the bytes of a Netscape cookie file.
    public var fileContents: [UInt8] { NetscapeCookieFile.write(cookies) }

    /// The jar's cookies follow any that the caller has set.
    func addCookies(to headers: inout HeaderFields, for url: DirectURL, at host: Host) {
        let scope = CookieScope(url, at: host, headers: headers)
        var value = withStore { $0.header(for: scope, now: $1) }
        guard !value.isEmpty else { return }
        if headers.contains(known: .cookie) {
            value = Array((headers.rawValues("cookie") + [value[...]]).joined(separator: "; ".utf8))
            headers.remove(.cookie)
        }
        headers.append("Cookie", bytes: value)
    }

    func receive(_ headers: HeaderFields, for request: DirectRequest) {
        let scope = CookieScope(request.url, headers: request.headerFields)
        for value in headers.rawValues("set-cookie") { receive(value, in: scope) }
    }

    private func receive(_ value: ArraySlice<UInt8>, in scope: CookieScope) {
        guard let cookie = StoredCookie(setCookie: value, in: scope, now: clock(), isPublicSuffix: PublicSuffix.test)
        else { return }
        withStore { $0.receive(cookie, isFromSecureURL: scope.isSecure, now: $1) }
    }

    private func withStore<Result: Sendable>(_ body: (inout CookieStore, _ now: UnixTime) -> Result) -> Result {
        let now = clock()
        return store.withLock { body(&$0, now) }
    }
}

extension DirectError {
    static func file(_ path: String, _ predicate: String) -> DirectError {
        DirectError(.fileFailed, "the file \"\(path.printable)\" \(predicate)")
    }
}
