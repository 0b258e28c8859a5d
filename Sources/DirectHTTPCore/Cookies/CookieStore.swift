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
            text = (cookie.nameBytes.isEmpty ? [] : cookie.nameBytes + "=".utf8) + cookie.valueBytes + "; ".utf8
        }

        func isExpired(at now: UnixTime) -> Bool { cookie.expiry ?? .max <= now }

        func evictionRank(at now: UnixTime) -> (Int, Int, Int) { (isExpired(at: now) ? 0 : 1, lastUse, created) }
    }

    private struct Match {
        let domain: Dictionary<String, [Entry]>.Index
        let index: Int
        let rank: (Int, Int)
        let size: Int
    }

    /// The last header, which holds for the next request too unless the store changes or a cookie expires.
    private struct RecentHeader {
        let host: String
        let isSecure: Bool
        /// Nil if all of the host's cookies are for every path.
        let path: String?
        var end: UnixTime
        var value: [UInt8] = []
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

    private struct NameInDomain: Hashable {
        let name: [UInt8]
        let domain: Substring
    }

    /// Bounds the memory that a domain of very many labels takes in `secureCookies`.
    private static let indexedLabels = 8

    private let limits: CookieLimits
    private var byDomain: [String: [Entry]] = [:]
    private var count = 0
    private var ticks = 0
    private var recent: RecentHeader?
    /// The secure cookies of a name in or below a domain, by `created`. Cleartext is checked against these, and so
    /// needs no search of all subdomains.
    private var secureCookies: [NameInDomain: [Int: StoredCookie]] = [:]
    /// The next to be evicted come last. Sorting an eighth at once spreads the cost over many evictions.
    private var victims: [Entry] = []
    private var victimsEnd = UnixTime.max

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
        // Cleartext must not push a secure cookie out, and then take its name.
        if let entries = byDomain[cookie.domain], entries.count > limits.maxPerDomain,
            let victim = entries.lazy.filter({ isFromSecureURL || !$0.cookie.isSecure || $0.isExpired(at: now) })
                .min(by: { $0.evictionRank(at: now) < $1.evictionRank(at: now) })
        {
            remove(from: cookie.domain) { $0.created == victim.created }
        }
        if count > max(countBefore, limits.maxCount) { evictOne(now: now) }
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
        secureCookies = [:]
        for entry in entries.values { index(entry, isStored: true) }
        count = entries.count
        recent = nil
        victims = []
    }

    private mutating func insert(_ cookie: StoredCookie, now: UnixTime) {
        ticks += 1
        var created = ticks
        remove(from: cookie.domain) { entry in
            let isReplaced = entry.cookie.nameBytes == cookie.nameBytes && Identity(entry.cookie) == Identity(cookie)
            if isReplaced { created = entry.created }
            return isReplaced
        }
        let entry = Entry(cookie: cookie, created: created, lastUse: ticks)
        guard !entry.isExpired(at: now) else { return }
        byDomain[cookie.domain, default: []].append(entry)
        index(entry, isStored: true)
        victimsEnd = min(victimsEnd, cookie.expiry ?? .max)
        count += 1
    }

    package mutating func use(for url: DirectURL, now: UnixTime) -> [StoredCookie] {
        matches(for: CookieScope(url), now: now).map { byDomain.values[$0.domain][$0.index].cookie }
    }

    /// The value of `Cookie`, which is empty if none applies.
    package mutating func header(for scope: CookieScope, now: UnixTime) -> [UInt8] {
        guard count > 0 else { return [] }
        if let recent, now < recent.end, recent.isSecure == scope.isSecure, recent.host == scope.host.bareName,
            recent.path.map({ $0 == scope.url.path }) ?? true
        {
            return recent.value
        }
        let matches = matches(for: scope, now: now)
        // With no capacity, the count would be written into the empty array that all threads share.
        let capacity = max(1, matches.reduce(0) { $0 + $1.size })
        let value = [UInt8](unsafeUninitializedCapacity: capacity) { header, size in
            for match in matches {
                size = header[size...].initialize(fromContentsOf: byDomain.values[match.domain][match.index].text)
            }
            size = max(0, size - 2)
        }
        recent?.value = value
        recent?.end = matches.reduce(.max) { min($0, byDomain.values[$1.domain][$1.index].cookie.expiry ?? .max) }
        return value
    }

    /// Longer paths first, then older cookies. They count as used.
    private mutating func matches(for scope: CookieScope, now: UnixTime) -> [Match] {
        ticks += 1
        var found: [Match] = []
        var dependsOnPath = false
        var name = scope.host.bareName
        while true {
            if let domain = byDomain.index(forKey: name) {
                let isHost = name.utf8.count == scope.host.bareName.utf8.count
                found.reserveCapacity(found.count + byDomain.values[domain].count)
                byDomain.values[domain].withUnsafeMutableBufferPointer { [ticks] entries in
                    for index in entries.indices {
                        if entries[index].cookie.path != "/" { dependsOnPath = true }
                        guard scope.admits(entries[index].cookie, isHost: isHost), !entries[index].isExpired(at: now)
                        else { continue }
                        entries[index].lastUse = ticks
                        let rank = (-entries[index].cookie.path.utf8.count, entries[index].created)
                        found.append(Match(domain: domain, index: index, rank: rank, size: entries[index].text.count))
                    }
                }
            }
            guard scope.host.address == nil, let dot = name.utf8.firstIndex(of: UInt8(ascii: ".")) else { break }
            name = String(decoding: name.utf8[dot...].dropFirst(), as: UTF8.self)
        }
        // It counts as expired until `header` gives it a value.
        recent = RecentHeader(
            host: scope.host.bareName, isSecure: scope.isSecure, path: dependsOnPath ? scope.url.path : nil, end: .min)
        found.sort { $0.rank < $1.rank }
        return found
    }

    package mutating func removeAll(where isRemoved: (StoredCookie) -> Bool) {
        for domain in Array(byDomain.keys) { remove(from: domain) { isRemoved($0.cookie) } }
        victims = []
    }

    /// `a.b.test` gives `test`, `b.test` and `a.b.test`.
    private static func suffixes(of domain: String) -> [Substring] {
        domain.utf8.split(separator: UInt8(ascii: ".")).reversed().map { Substring(domain.utf8[$0.startIndex...]) }
    }

    private mutating func index(_ entry: Entry, isStored: Bool) {
        guard entry.cookie.isSecure else { return }
        for domain in Self.suffixes(of: entry.cookie.domain).prefix(Self.indexedLabels) {
            let key = NameInDomain(name: entry.cookie.nameBytes, domain: domain)
            secureCookies[key, default: [:]][entry.created] = isStored ? entry.cookie : nil
            if secureCookies[key]?.isEmpty == true { secureCookies[key] = nil }
        }
    }

    private func shadowsSecureCookie(_ cookie: StoredCookie, now: UnixTime) -> Bool {
        func isShadowed(_ other: StoredCookie) -> Bool {
            other.isSecure && other.nameBytes == cookie.nameBytes && cookie.path.withBytes(other.covers)
                && now < other.expiry ?? .max
        }
        let domains = Self.suffixes(of: cookie.domain)
        let key = NameInDomain(name: cookie.nameBytes, domain: domains.prefix(Self.indexedLabels).last ?? "")
        return domains.contains { byDomain[String($0), default: []].contains { isShadowed($0.cookie) } }
            || secureCookies[key, default: [:]].values.contains {
                isShadowed($0) && StoredCookie.name($0.domain, isWithin: cookie.domain)
            }
    }

    private mutating func evictOne(now: UnixTime) {
        let countBefore = count
        while count == countBefore, count > 0 {
            if victims.isEmpty || now >= victimsEnd {
                let all = byDomain.values.joined().sorted { $0.evictionRank(at: now) < $1.evictionRank(at: now) }
                victims = all.prefix(count / 8 + 1).reversed()
                victimsEnd = all.lazy.compactMap(\.cookie.expiry).filter { $0 > now }.min() ?? .max
            }
            // A cookie that has been used or replaced since the sorting stays.
            let victim = victims.removeLast()
            remove(from: victim.cookie.domain) { $0.created == victim.created && $0.lastUse == victim.lastUse }
        }
    }

    private mutating func remove(from domain: String, where isRemoved: (Entry) -> Bool) {
        recent = nil
        guard var entries = byDomain.removeValue(forKey: domain) else { return }
        entries.removeAll { entry in
            guard isRemoved(entry) else { return false }
            count -= 1
            index(entry, isStored: false)
            return true
        }
        if !entries.isEmpty { byDomain[domain] = entries }
    }
}
