/// Each resolver's answers by name, and the rules for when to use, refresh or pass over one.
package struct AnswerCache: Sendable {
    package struct Key: Sendable, Hashable {
        package let name: String
        /// The resolver's index in the chain.
        package let resolver: Int

        package init(name: String, resolver: Int) {
            self.name = name
            self.resolver = resolver
        }
    }

    package enum Advice {
        case use([Endpoint], refresh: Bool)
        case lookUp
        /// Go on to the next resolver.
        case pass(DirectError)
    }

    private struct Entry {
        var addresses: [Endpoint]?
        var refreshAt = Instant.zero
        var expires = Instant.zero
        /// The latest lookup's failure, and until when it is not tried again.
        var failure: (error: DirectError, until: Instant)?
        /// The service's code for having no addresses.
        var denial: String?
        /// Whether the addresses are from a version of the saved file that kept nothing of HTTPS records.
        var predatesRecords = false
        /// Oldest first.
        var outages: [Outage] = []
    }

    /// Why none of the addresses gave a connection on one route, and until when others are preferred there.
    private struct Outage {
        let route: RouteKey
        let error: DirectError
        let count: Int
        let until: Instant
    }

    private static let maxOutages = 16
    private static let pauseAfterFailure = Interval.seconds(1)
    private static let backoffResetAfter = Interval.seconds(300)

    private var entries: BoundedMap<Key, Entry>
    private let settings: AnswerCacheConfiguration
    private let staleWhileRefreshing: Interval

    package init(_ settings: AnswerCacheConfiguration) {
        self.settings = settings
        entries = BoundedMap(capacity: settings.capacity)
        staleWhileRefreshing = Interval(settings.staleWhileRefreshing)
    }

    package mutating func advice(for key: Key, on route: @autoclosure () -> RouteKey? = nil, now: Instant) -> Advice {
        guard let entry = entries.use(key) else { return .lookUp }
        let isPaused = now < entry.failure?.until ?? .zero
        if let addresses = entry.addresses {
            if addresses.isEmpty, now < entry.expires { return .pass(.noAddresses(entry.denial)) }
            if !addresses.isEmpty, now < entry.expires + staleWhileRefreshing {
                guard let outage = entry.outages.first(where: { now < $0.until && $0.route == route() }) else {
                    return .use(addresses, refresh: now >= entry.refreshAt && !isPaused)
                }
                if now < entry.expires { return .pass(outage.error) }
            }
        }
        return isPaused ? entry.failure.map { .pass($0.error) } ?? .lookUp : .lookUp
    }

    /// Until when `advice` will be to use these addresses as they are, on any route, unless the cache is changed.
    package func end(ofUsing addresses: [Endpoint], for key: Key, now: Instant) -> Instant? {
        guard let entry = entries[key], entry.addresses == addresses, now < entry.refreshAt,
            entry.outages.allSatisfy({ $0.until <= now })
        else { return nil }
        return entry.refreshAt
    }

    /// Addresses that are stale, or that failed lately, for when no resolver has better ones. Long stale ones may
    /// have a new owner by now.
    package func lastResort(for key: Key, allowsLongStale: Bool = true, now: Instant) -> [Endpoint]? {
        let staleness = min(Interval(settings.staleIfFailing), allowsLongStale ? .forever : staleWhileRefreshing)
        guard let entry = entries[key], entry.addresses?.isEmpty == false, now < entry.expires + staleness else {
            return nil
        }
        return entry.addresses
    }

    /// A block stands until the resolver gives another answer.
    package func isBlocked(_ key: Key) -> Bool { entries[key]?.denial == ResolverAnswer.blockedCode }

    /// Returns the addresses that have left the answer.
    @discardableResult package mutating func store(_ answer: ResolverAnswer, for key: Key, now: Instant) -> Set<
        Endpoint
    > {
        let longest = answer.endpoints.isEmpty ? settings.maxNegativeLifetime : settings.maxLifetime
        let lifetime = Interval(min(max(answer.lifetime, settings.minLifetime), longest))
        let earlier = entries[key]
        var entry = Entry(
            addresses: answer.endpoints, refreshAt: now + lifetime.scaled(by: 0.75), expires: now + lifetime,
            denial: answer.serviceCode)
        let before = Set(earlier?.addresses ?? [])
        let after = Set(answer.endpoints)
        if before == after { entry.outages = earlier?.outages ?? [] }
        entries[key] = entry
        return before.subtracting(after)
    }

    package mutating func lookupFailed(_ error: DirectError, for key: Key, now: Instant) {
        var entry = entries[key] ?? Entry()
        entry.failure = (error, now + Self.pauseAfterFailure)
        entries[key] = entry
    }

    /// None of `addresses` gave a trusted connection. Without effect if the answer has changed since.
    package mutating func markUnreachable(
        _ addresses: [Endpoint], on route: RouteKey, because error: DirectError, for key: Key, now: Instant
    ) {
        guard var entry = entries[key], Set(entry.addresses ?? []) == Set(addresses),
            case let last = entry.outages.first(where: { $0.route == route }), now >= last?.until ?? .zero
        else { return }
        // Successes are not reported, to keep them cheap. A long quiet after the last rest stands for one.
        let count = (last.flatMap { now < $0.until + Self.backoffResetAfter ? $0.count : nil } ?? 0) + 1
        // The answer may be a hijacker's, whose lifetime is not to be waited out.
        entry.refreshAt = min(entry.refreshAt, now)
        let outage = Outage(
            route: route, error: error, count: count, until: now + AddressHealth.rest(afterFailures: count))
        entry.outages = entry.outages.filter { $0.route != route }.suffix(Self.maxOutages - 1) + [outage]
        entries[key] = entry
    }

    package mutating func markReachable(_ key: Key, on route: RouteKey) {
        entries[key]?.outages.removeAll { $0.route == route }
    }

    package mutating func removeAll() { entries.removeAll() }

    // MARK: Saving

    package var answers: [(key: Key, addresses: [Endpoint], expires: Instant)] {
        entries.all.compactMap { key, entry in entry.addresses.flatMap { $0.isEmpty ? nil : (key, $0, entry.expires) } }
    }

    package func predatesRecords(_ key: Key) -> Bool { entries[key]?.predatesRecords == true }

    package mutating func restore(
        _ addresses: [Endpoint], for key: Key, expires: Instant, predatesRecords: Bool, now: Instant
    ) {
        let expires = min(expires, now + Interval(settings.maxLifetime))
        entries[key] = Entry(
            addresses: addresses, refreshAt: now + (expires - now).scaled(by: 0.75), expires: expires,
            predatesRecords: predatesRecords)
    }
}

extension DirectError {
    package static func noAddresses(_ serviceCode: String?) -> DirectError {
        DirectError(
            .nameNotResolved, "the name has no addresses" + (serviceCode.map { " (\($0))" } ?? ""), phase: .resolve)
    }
}
