/// How many cookies a jar keeps. Over a count, the expired go first and then those used longest ago.
public struct CookieLimits: Sendable {
    /// The longest name and value together. A larger cookie is ignored.
    public var maxCookieBytes = 4096
    /// The most cookies for one domain.
    public var maxPerDomain = 180
    /// The most cookies in all.
    public var maxCount = 3000

    /// The defaults.
    public init() {}
}

/// The storage model of RFC 6265, sections 5.3 and 5.4. It knows names and nothing of addresses.
package struct CookieStore: Sendable {
    private struct Entry {
        let cookie: StoredCookie
        let created: Int
        var lastUse: Int
        /// As it stands in a header, with the separator after it.
        let text: [UInt8]

        init(cookie: StoredCookie, created: Int, lastUse: Int) {
            self.cookie = cookie
            self.created = created
            self.lastUse = lastUse
            text = cookie.nameBytes + "=".utf8 + cookie.valueBytes + "; ".utf8
        }

        func isExpired(at now: UnixTime) -> Bool { cookie.expiry ?? .max <= now }

        @inline(__always) func applies(to url: DirectURL, isHost: Bool, now: UnixTime) -> Bool {
            (isHost || cookie.includesSubdomains) && (url.isSecure || !cookie.isSecure) && !isExpired(at: now)
                && url.with(url.offsets.path..<url.offsets.query, cookie.covers)
        }
    }

    private struct Match {
        let domain: Dictionary<String, [Entry]>.Index
        let index: Int
        let rank: (Int, Int)
        let size: Int
    }

    /// A cookie replaces the one with the same identity.
    private struct Identity: Hashable {
        let name: [UInt8]
        let path: String
        let domain: String
        let includesSubdomains: Bool

        init(_ cookie: StoredCookie) {
            name = cookie.nameBytes
            path = cookie.path
            domain = cookie.domain
            includesSubdomains = cookie.includesSubdomains
        }
    }

    private let limits: CookieLimits
    private var byDomain: [String: [Entry]] = [:]
    private var count = 0
    private var ticks = 0

    package init(limits: CookieLimits) { self.limits = limits }

    /// Oldest first.
    package func all(now: UnixTime) -> [StoredCookie] {
        byDomain.values.joined().filter { !$0.isExpired(at: now) }.sorted { $0.created < $1.created }.map(\.cookie)
    }

    /// A cookie from cleartext may not replace or shadow a secure one.
    package mutating func receive(_ cookie: StoredCookie, isFromSecureURL: Bool, now: UnixTime) {
        guard cookie.nameBytes.count + cookie.valueBytes.count <= limits.maxCookieBytes,
            isFromSecureURL || !shadowsSecureCookie(cookie, now: now)
        else { return }
        let countBefore = count
        insert(cookie, now: now)
        guard count > countBefore else { return }
        if byDomain[cookie.domain]?.count ?? 0 > limits.maxPerDomain { evict(from: [cookie.domain], now: now) }
        if count > max(countBefore, limits.maxCount) { evict(from: Array(byDomain.keys), now: now) }
    }

    /// Takes a user's own cookies whatever the limits, since saving the jar again must not lose them.
    package mutating func load(_ cookies: [StoredCookie], now: UnixTime) {
        var entries = Dictionary(byDomain.values.joined().map { (Identity($0.cookie), $0) }) { $1 }
        for cookie in cookies {
            ticks += 1
            let identity = Identity(cookie)
            let entry = Entry(cookie: cookie, created: entries[identity]?.created ?? ticks, lastUse: ticks)
            entries[identity] = entry.isExpired(at: now) ? nil : entry
        }
        byDomain = Dictionary(grouping: entries.values, by: \.cookie.domain)
        count = entries.count
    }

    private mutating func insert(_ cookie: StoredCookie, now: UnixTime) {
        ticks += 1
        var created = ticks
        let identity = Identity(cookie)
        remove(from: cookie.domain) { entry in
            let isReplaced = Identity(entry.cookie) == identity
            if isReplaced { created = entry.created }
            return isReplaced
        }
        let entry = Entry(cookie: cookie, created: created, lastUse: ticks)
        guard !entry.isExpired(at: now) else { return }
        byDomain[cookie.domain, default: []].append(entry)
        count += 1
    }

    package mutating func use(for url: DirectURL, now: UnixTime) -> [StoredCookie] {
        matches(for: url, at: url.parsedHost, now: now).map { byDomain.values[$0.domain][$0.index].cookie }
    }

    /// The value of `Cookie`, which is empty if none applies.
    package mutating func header(for url: DirectURL, at host: Host, now: UnixTime) -> [UInt8] {
        guard count > 0 else { return [] }
        let matches = matches(for: url, at: host, now: now)
        return [UInt8](unsafeUninitializedCapacity: matches.reduce(0) { $0 + $1.size }) { header, size in
            for match in matches {
                size = header[size...].initialize(fromContentsOf: byDomain.values[match.domain][match.index].text)
            }
            size = max(0, size - 2)
        }
    }

    /// Longer paths first, then older cookies. They count as used.
    private mutating func matches(for url: DirectURL, at host: Host, now: UnixTime) -> [Match] {
        ticks += 1
        var found: [Match] = []
        var name = host.bareName
        while true {
            if let domain = byDomain.index(forKey: name) {
                let isHost = name.utf8.count == host.bareName.utf8.count
                found.reserveCapacity(found.count + byDomain.values[domain].count)
                byDomain.values[domain].withUnsafeMutableBufferPointer { [ticks] entries in
                    for index in entries.indices where entries[index].applies(to: url, isHost: isHost, now: now) {
                        entries[index].lastUse = ticks
                        let rank = (-entries[index].cookie.path.utf8.count, entries[index].created)
                        found.append(Match(domain: domain, index: index, rank: rank, size: entries[index].text.count))
                    }
                }
            }
            guard host.address == nil, let dot = name.utf8.firstIndex(of: UInt8(ascii: ".")) else { break }
            name = String(decoding: name.utf8[dot...].dropFirst(), as: UTF8.self)
        }
        found.sort { $0.rank < $1.rank }
        return found
    }

    package mutating func removeAll(where isRemoved: (StoredCookie) -> Bool) {
        for domain in Array(byDomain.keys) { remove(from: domain) { isRemoved($0.cookie) } }
    }

    private func shadowsSecureCookie(_ cookie: StoredCookie, now: UnixTime) -> Bool {
        byDomain.contains { domain, entries in
            (StoredCookie.name(domain, isWithin: cookie.domain) || StoredCookie.name(cookie.domain, isWithin: domain))
                && entries.contains { entry in
                    entry.cookie.isSecure && entry.cookie.nameBytes == cookie.nameBytes
                        && cookie.path.withBytes(entry.cookie.covers)
                        && !entry.isExpired(at: now)
                }
        }
    }

    private mutating func evict(from domains: [String], now: UnixTime) {
        func rank(_ entry: Entry) -> (Int, Int, Int) {
            (entry.isExpired(at: now) ? 0 : 1, entry.lastUse, entry.created)
        }
        guard
            let victim = domains.lazy.compactMap({ [byDomain] in byDomain[$0] }).joined().min(by: {
                rank($0) < rank($1)
            })
        else { return }
        remove(from: victim.cookie.domain) { $0.created == victim.created }
    }

    private mutating func remove(from domain: String, where isRemoved: (Entry) -> Bool) {
        guard var entries = byDomain.removeValue(forKey: domain) else { return }
        count -= entries.count
        entries.removeAll(where: isRemoved)
        count += entries.count
        if !entries.isEmpty { byDomain[domain] = entries }
    }
}
