import Synchronization

/// The HTTPS records of the chain's resolvers, with their targets' addresses, and the lookups in flight.
final class RecordCache: Sendable {
    struct Key: Hashable {
        let host: Host
        let port: UInt16
        let resolver: Int
    }

    struct Known: Sendable {
        /// In the order in which to try them.
        var services: [Lookup.Service] = []
        var failure: DirectError?
        /// Whether the resolver has ever answered. After a failure, `services` is then its last answer.
        var hasAnswered = true
        /// Whether a resolver that has never answered gives no addresses either.
        var isOutage = false
        /// When it expires, or when it failed.
        var end: Instant
    }

    /// What outlasts a change of network, and is saved: the ECHConfigLists of a resolver's last answer.
    struct Configs: Sendable {
        /// Empty if the name has no ECH.
        let lists: [[UInt8]]
        /// When they leave the saved file.
        let expires: Instant
    }

    struct Entry: Sendable {
        var known: Known?
        var configs: Configs?
        var lookup: (promise: Promise<Known>, started: Instant)?
    }

    /// How long a resolver that does not answer about records is left alone.
    private static let silenceLifetime = Interval.seconds(300)
    /// How long a failed lookup of records is not repeated, for requests that cannot do without the answer.
    private static let failureLifetime = Interval.seconds(1)

    private static let lifetimes = Interval.seconds(5) ... .seconds(86_400)

    private let steps: [ResolverStep]
    private let clock: ClientClock
    private let entries: Mutex<BoundedMap<Key, Entry>>
    /// As long as an address that came with the records can be in use.
    private let savedLifetime: (fresh: Interval, stale: Interval)

    init(
        steps: [ResolverStep], limits: AnswerCacheConfiguration, saved: [(key: Key, configs: Configs)],
        clock: ClientClock
    ) {
        self.steps = steps
        self.clock = clock
        savedLifetime = (Interval(limits.maxLifetime), Interval(limits.staleIfFailing))
        var entries = BoundedMap<Key, Entry>(capacity: limits.capacity)
        for (key, configs) in saved { entries[key] = Entry(configs: configs) }
        self.entries = Mutex(entries)
    }

    /// Starts a lookup if one is due. `insists` is for a request that cannot do without the answer.
    func prepare(_ key: Key, insists: Bool, onAnswer: @escaping @Sendable () -> Void) -> Entry {
        let now = clock.now
        let (entry, isStarted): (Entry, Bool) = entries.withLock { entries in
            var entry = entries.use(key) ?? Entry()
            let failedAt = entry.known.flatMap { $0.failure == nil ? nil : $0.end }
            let due =
                failedAt.map { $0 + (insists ? Self.failureLifetime : Self.silenceLifetime) } ?? entry.known?.end
                ?? .zero
            guard entry.lookup == nil, now >= due else { return (entry, false) }
            entry.lookup = (Promise(), now)
            entries[key] = entry
            return (entry, true)
        }
        guard isStarted, let promise = entry.lookup?.promise else { return entry }
        Task.detached { [self] in
            let known = await lookUp(key, after: entry)
            entries.withLock { entries in
                guard let current = entries[key], current.lookup?.promise === promise else { return }
                entries[key] = Entry(
                    known: known,
                    configs: known.failure == nil ? configs(in: known.services.map(\.record)) : current.configs)
            }
            if known.failure == nil { onAnswer() }
            promise.fulfil(with: .success(known))
        }
        return entry
    }

    /// The ECHConfigLists of the last answer, however old.
    func configLists(for key: Key) -> [[UInt8]] { entries.withLock { $0[key]?.configs?.lists ?? [] } }

    var allConfigs: [(key: Key, configs: Configs)] {
        entries.withLock { $0.all }.compactMap { key, entry in entry.configs.map { (key, $0) } }
    }

    /// Takes in the configs of an answer that came by another way than a lookup of this cache's.
    func storeConfigs(of answer: HTTPSAnswer, for key: Key) {
        entries.withLock { entries in
            entries[key] = Entry(configs: configs(in: answer.records), lookup: entries[key]?.lookup)
        }
    }

    /// The configs stay, or a network that blocks the resolver would be sent the names.
    func networkChanged() {
        entries.withLock { entries in
            for (key, entry) in entries.all { entries[key] = entry.configs.map { Entry(configs: $0) } }
        }
    }

    private func configs(in records: [HTTPSRecord]) -> Configs {
        Configs(lists: records.compactMap(\.echConfigs), expires: clock.now + savedLifetime.fresh + savedLifetime.stale)
    }

    private func lookUp(_ key: Key, after earlier: Entry) async -> Known {
        let step = steps[key.resolver]
        let answer: HTTPSAnswer
        do {
            answer =
                try await step.lookUpRecords(for: key.host, port: key.port, on: clock)?.get()
                ?? HTTPSAnswer(records: [])
        } catch {
            let hasAnswered = earlier.configs != nil
            var isOutage = false
            if !hasAnswered, ECHPolicy.isAvailable, !step.revealsNames {
                isOutage = await step.lookUp([key.host.text], on: clock).values.allSatisfy { (try? $0.get()) == nil }
            }
            return Known(
                services: earlier.known?.services ?? [], failure: error, hasAnswered: hasAnswered, isOutage: isOutage,
                end: clock.now)
        }
        func target(of record: HTTPSRecord) -> String? {
            record.target.flatMap { $0.asciiLowercased == key.host.bareName ? nil : $0.asciiLowercased }
        }
        let targets = await step.lookUp(answer.records.compactMap(target).unique, on: clock).mapValues { try? $0.get() }
        let lifetime = targets.values.reduce(answer.lifetime) { min($0, $1?.lifetime ?? .zero) }
        let services = answer.records.map { record in
            let found = target(of: record).map { targets[$0].flatMap(\.self) ?? ResolverAnswer(addresses: []) }
            let hints = record.addressHints.filter { !$0.isUnspecified && step.allows($0) && found?.isBlocked != true }
            return Lookup.Service(
                record: record, addresses: found?.endpoints,
                hints: hints.prefix(ResolverStep.maxAddresses).map(Endpoint.init))
        }
        return Known(services: services, end: clock.now + Interval(lifetime).clamped(to: Self.lifetimes))
    }
}
