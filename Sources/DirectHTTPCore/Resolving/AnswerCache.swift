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
    }

    private static let pauseAfterFailure = Interval.seconds(1)

    private var entries: BoundedMap<Key, Entry>
    private let settings: AnswerCacheConfiguration
    private let staleWhileRefreshing: Interval

    package init(_ settings: AnswerCacheConfiguration) {
        self.settings = settings
        entries = BoundedMap(capacity: settings.capacity)
        staleWhileRefreshing = Interval(settings.staleWhileRefreshing)
    }

    package mutating func advice(for key: Key, now: Instant) -> Advice {
        guard let entry = entries.use(key) else { return .lookUp }
        let isPaused = now < entry.failure?.until ?? .zero
        if let addresses = entry.addresses {
            if addresses.isEmpty, now < entry.expires { return .pass(.noAddresses(entry.denial)) }
            if !addresses.isEmpty, now < entry.expires + staleWhileRefreshing {
                return .use(addresses, refresh: now >= entry.refreshAt && !isPaused)
            }
        }
        return isPaused ? entry.failure.map { .pass($0.error) } ?? .lookUp : .lookUp
    }

    package func lifetime(of key: Key) -> (refreshAt: Instant, expires: Instant) {
        entries[key].map { ($0.refreshAt, $0.expires) } ?? (.zero, .zero)
    }

    /// Stale addresses, for when no resolver has better ones. Long stale ones may
    /// have a new owner by now.
    package func lastResort(for key: Key, allowsLongStale: Bool, now: Instant) -> [Endpoint]? {
        let staleness = min(Interval(settings.staleIfFailing), allowsLongStale ? .forever : staleWhileRefreshing)
        guard let entry = entries[key], entry.addresses?.isEmpty == false, now < entry.expires + staleness else {
            return nil
        }
        return entry.addresses
    }

    /// A block stands until the resolver gives another answer.
    package func isBlocked(_ key: Key) -> Bool { entries[key]?.denial == ResolverAnswer.blockedCode }

    /// Returns the addresses that have left the answer.
    @discardableResult
    package mutating func store(_ answer: ResolverAnswer, for key: Key, now: Instant) -> Set<Endpoint> {
        let longest = answer.endpoints.isEmpty ? settings.maxNegativeLifetime : settings.maxLifetime
        let lifetime = Interval(min(max(answer.lifetime, settings.minLifetime), longest))
        let before = Set(entries[key]?.addresses ?? [])
        entries[key] = Entry(
            addresses: answer.endpoints, refreshAt: now + lifetime.scaled(by: 0.75), expires: now + lifetime,
            denial: answer.serviceCode)
        return before.subtracting(answer.endpoints)
    }

    package mutating func lookupFailed(_ error: DirectError, for key: Key, now: Instant) {
        var entry = entries[key] ?? Entry()
        entry.failure = (error, now + Self.pauseAfterFailure)
        entries[key] = entry
    }

    /// For an answer whose addresses give no connection. It may be a hijacker's, whose lifetime is not to be waited out.
    package mutating func refreshSoon(_ key: Key, now: Instant) {
        if let due = entries[key]?.refreshAt { entries[key]?.refreshAt = min(due, now + .seconds(10)) }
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
