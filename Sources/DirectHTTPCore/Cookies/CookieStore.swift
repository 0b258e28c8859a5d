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

    private let limits: CookieLimits
    private var byDomain: [String: [Entry]] = [:]
    private var count = 0
    private var ticks = 0
    private var recent: RecentHeader?
    /// The domains by their last two labels, so that related ones are found without a search.
    private var families: [Substring: Set<String>] = [:]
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
        families = Dictionary(grouping: byDomain.keys, by: Self.family).mapValues(Set.init)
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
        families[Self.family(of: cookie.domain), default: []].insert(cookie.domain)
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
        let value = [UInt8](unsafeUninitializedCapacity: matches.reduce(0) { $0 + $1.size }) { header, size in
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
        // It has ended already, until `header` gives it a value.
        recent = RecentHeader(
            host: scope.host.bareName, isSecure: scope.isSecure, path: dependsOnPath ? scope.url.path : nil, end: .min)
        found.sort { $0.rank < $1.rank }
        return found
    }

    package mutating func removeAll(where isRemoved: (StoredCookie) -> Bool) {
        for domain in Array(byDomain.keys) { remove(from: domain) { isRemoved($0.cookie) } }
        victims = []
    }

    private static func family(of domain: String) -> Substring {
        guard let last = domain.lastIndex(of: "."), let dot = domain[..<last].lastIndex(of: ".") else {
            return domain[...]
        }
        return domain[dot...].dropFirst()
    }

    private func shadowsSecureCookie(_ cookie: StoredCookie, now: UnixTime) -> Bool {
        let labels = cookie.domain.split(separator: ".")
        let related =
            labels.count < 2
            ? Array(byDomain.keys)
            : (families[Self.family(of: cookie.domain)] ?? []) + labels.suffix(1).map(String.init)
        return related.contains { domain in
            (StoredCookie.name(domain, isWithin: cookie.domain) || StoredCookie.name(cookie.domain, isWithin: domain))
                && byDomain[domain, default: []].contains { entry in
                    entry.cookie.isSecure && entry.cookie.nameBytes == cookie.nameBytes
                        && cookie.path.withBytes(entry.cookie.covers) && !entry.isExpired(at: now)
                }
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
            // One that has been used or replaced since the sorting stays.
            let victim = victims.removeLast()
            remove(from: victim.cookie.domain) { $0.created == victim.created && $0.lastUse == victim.lastUse }
        }
    }

    private mutating func remove(from domain: String, where isRemoved: (Entry) -> Bool) {
        recent = nil
        guard var entries = byDomain.removeValue(forKey: domain) else { return }
        count -= entries.count
        entries.removeAll(where: isRemoved)
        count += entries.count
        guard entries.isEmpty else {
            byDomain[domain] = entries
            return
        }
        let family = Self.family(of: domain)
        families[family]?.remove(domain)
        if families[family]?.isEmpty == true { families[family] = nil }
    }
}
