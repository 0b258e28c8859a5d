import Synchronization

/// The HTTPS records of the chain's resolvers, with their targets' addresses, and the lookups in flight.
final class RecordCache: Sendable {
    struct Key: Hashable {
        let host: Host
        let port: UInt16
        let resolver: Int
    }

    struct Service: Sendable {
        let record: HTTPSRecord
        /// Those of the target. Nil if the record is for the name's own.
        let addresses: [Endpoint]?
        let hints: [Endpoint]
    }

    struct Known: Sendable {
        /// In the order in which to try them.
        var services: [Service] = []
        var failure: DirectError?
        /// Whether the failure is no sign of an attack on this one answer: the resolver gives no addresses either, or it
        /// has answered before.
        var isOutage = false
        /// When it expires, or when it failed.
        var end: Instant
    }

    private struct Entry {
        var known: Known?
        var lookup: (promise: Promise<Known>, started: Instant)?
    }

    /// How long a resolver that does not answer about records is left alone.
    private static let silenceLifetime = Interval.seconds(300)
    /// The same where requests cannot do without the answer.
    private static let failureLifetime = Interval.seconds(1)

    private static let lifetimes = Interval.seconds(5) ... .seconds(86_400)

    private let steps: [ResolverStep]
    private let clock: @Sendable () -> Instant
    private let entries = Mutex(BoundedMap<Key, Entry>(capacity: 1024))

    init(steps: [ResolverStep], clock: @escaping @Sendable () -> Instant) {
        self.steps = steps
        self.clock = clock
    }

    func hasRecords(_ resolver: Int) -> Bool { steps[resolver].resolver is any HTTPSRecordResolver }

    /// Starts a lookup if one is due. `insists` is for a request that cannot do without the answer.
    func prepare(_ key: Key, insists: Bool) {
        guard hasRecords(key.resolver) else { return }
        let now = clock()
        let started: Promise<Known>? = entries.withLock { entries in
            var entry = entries.use(key) ?? Entry()
            let failedAt = entry.known.flatMap { $0.failure == nil ? nil : $0.end }
            let due =
                failedAt.map { $0 + (insists ? Self.failureLifetime : Self.silenceLifetime) } ?? entry.known?.end
                ?? .zero
            guard entry.lookup == nil, now >= due else { return nil }
            entry.lookup = (Promise(), .now)
            entries[key] = entry
            return entry.lookup?.promise
        }
        guard let started else { return }
        Task.detached { [self] in
            var known = await lookUp(key)
            entries.withLock { entries in
                guard let entry = entries[key], entry.lookup?.promise === started else { return }
                // Otherwise blocking one answer would be enough to have the name sent in the clear.
                if known.failure != nil, let old = entry.known {
                    known.services = old.services
                    known.isOutage = known.isOutage || old.failure == nil || old.isOutage
                }
                entries[key] = Entry(known: known)
            }
            started.fulfil(with: .success(known))
        }
    }

    /// What is known after `prepare`. A lookup is awaited only if nothing useful is known, and with `patience`, only
    /// until it has run that long. Nil if there is no answer yet.
    func known(_ key: Key, patience: Interval?, takesStale: Bool, until deadline: Instant, shutdown: Promise<Void>)
        async throws -> Known?
    {
        let entry = entries.withLock { $0[key] }
        guard let (promise, started) = entry?.lookup else { return entry?.known }
        if let old = entry?.known, takesStale,
            old.failure == nil ? clock() < old.end + .seconds(60) : old.isOutage || patience != nil
        {
            return old
        }
        let limit = patience.map { started + $0 } ?? .never
        guard Instant.now < limit else { return entry?.known }
        do {
            return try await withDeadline(min(limit, deadline), orThrow: .deadlinePassed, shutdown: shutdown) {
                try await promise.value
            }
        } catch let error as DirectError {
            guard error.code == .timedOut, limit < deadline else { throw error.during(.resolve) }
            return entry?.known
        }
    }

    /// However old.
    func kept(_ key: Key) -> [Service] { entries.withLock { $0[key]?.known?.services ?? [] } }

    func removeAll() { entries.withLock { $0.removeAll() } }

    private func lookUp(_ key: Key) async -> Known {
        let step = steps[key.resolver]
        let answer: HTTPSAnswer
        do {
            answer = try await step.lookUpRecords(for: key.host, port: key.port)?.get() ?? HTTPSAnswer(records: [])
        } catch {
            guard ECHPolicy.isAvailable, step.isConfidential else { return Known(failure: error, end: clock()) }
            let addresses = await step.lookUp([key.host.text]).values.compactMap { try? $0.get() }
            return Known(failure: error, isOutage: addresses.isEmpty, end: clock())
        }
        func target(of record: HTTPSRecord) -> String? {
            record.target.flatMap { $0.asciiLowercased == key.host.bareName ? nil : $0.asciiLowercased }
        }
        let targets = await step.lookUp(answer.records.compactMap(target).unique).mapValues { try? $0.get() }
        let lifetime = targets.values.reduce(answer.lifetime) { min($0, $1?.lifetime ?? .zero) }
        let services = answer.records.map { record in
            Service(
                record: record, addresses: target(of: record).map { targets[$0]??.endpoints ?? [] },
                hints: record.addressHints.filter { !$0.isUnspecified && step.allows($0) }.prefix(
                    ResolverStep.maxAddresses
                ).map(Endpoint.init))
        }
        return Known(services: services, end: clock() + Interval(lifetime).clamped(to: Self.lifetimes))
    }
}
