import Synchronization

/// The resolvers, their cache and the lookups in flight.
final class ResolverChain: Sendable {
    /// A lookup in flight.
    struct Pending: Sendable {
        let answer = Promise<ResolverStep.Outcome>()
        let started: Instant
    }

    enum Consultation {
        case answer(Lookup.Addresses)
        case pending(Pending)
        case inBackoff
    }

    private struct Health {
        var failuresInARow = 0
        var backoffEnd = Instant.zero
    }

    private struct State {
        var cache: AnswerCache
        var inFlight: [AnswerCache.Key: Pending] = [:]
        var health: [Health]
    }

    private static let batchSize = 40

    let steps: [ResolverStep]
    let names: [String]
    let records: RecordCache
    let configuration: ResolvingConfiguration
    /// What was wrong with the saved file. The client reports it once it holds no lock.
    let loadWarning: String?
    let shutdown: Promise<Void>
    private let state: Mutex<State>
    /// Counts the changes of the cache, under its lock.
    private let generation = Atomic(0)
    let clock: ClientClock
    private let file: AnswerFile?
    private let onDeparture: @Sendable (_ name: String, Set<Endpoint>) -> Void

    init(
        _ configuration: ResolvingConfiguration, clock: ClientClock, shutdown: Promise<Void>,
        warn: @escaping @Sendable (String) -> Void,
        onDeparture: @escaping @Sendable (_ name: String, Set<Endpoint>) -> Void
    ) {
        self.configuration = configuration
        steps = configuration.steps
        names = Self.distinct(steps.map(\.resolver.name))
        self.clock = clock
        self.shutdown = shutdown
        self.onDeparture = onDeparture
        file = configuration.cache.file.map { [steps, names] in
            AnswerFile(path: $0, steps: steps, names: names, limits: configuration.cache, warn: warn)
        }
        var cache = AnswerCache(configuration.cache)
        var configs: AnswerFile.SavedConfigs = []
        loadWarning = file?.load(into: &cache, configs: &configs, now: clock.now)
        records = RecordCache(steps: steps, limits: configuration.cache, saved: configs, clock: clock)
        state = Mutex(State(cache: cache, health: steps.map { _ in Health() }))
    }

    /// The saved cache goes by name, so two resolvers must not share one.
    private static func distinct(_ names: [String]) -> [String] {
        names.indices.map { index in
            let earlier = names[..<index].count { $0 == names[index] }
            return earlier == 0 ? names[index] : "\(names[index]) #\(earlier + 1)"
        }
    }

    /// Starts a lookup if one is needed and none is running.
    func consult(_ key: AnswerCache.Key, effort: Lookup.Effort) -> Consultation {
        let now = clock.now
        let (consultation, started): (Consultation, Pending?) = state.withLock { state in
            let isInBackoff = now < state.health[key.resolver].backoffEnd && effort != .insistent
            switch state.cache.advice(for: key, now: now) {
            case .pass(let error):
                return (.answer(Lookup.Addresses([], failure: error)), nil)
            case .use(let addresses, let refresh):
                let started = refresh && !isInBackoff ? Self.begin(key, in: &state, now: now) : nil
                let (refreshAt, expires) = state.cache.lifetime(of: key)
                var answer = Lookup.Addresses(addresses)
                answer.validUntil = refreshAt
                if now >= expires, let pending = state.inFlight[key] {
                    guard effort == .cached else { return (.pending(pending), started) }
                    answer.state = .refreshing
                }
                return (.answer(answer), started)
            case .lookUp:
                guard !isInBackoff else { return (.inBackoff, nil) }
                let started = Self.begin(key, in: &state, now: now)
                return (state.inFlight[key].map(Consultation.pending) ?? .inBackoff, started)
            }
        }
        if let started { lookUp([key.name: started], with: key.resolver) }
        return consultation
    }

    /// Changes with the cache.
    var version: Int { generation.load(ordering: .relaxed) }

    /// The answer of that resolver has given no connection.
    func refreshSoon(_ host: Host, from resolver: String) {
        guard let index = names.firstIndex(of: resolver) else { return }
        changeCache { $0.refreshSoon(AnswerCache.Key(name: host.text, resolver: index), now: $1) }
    }

    func withCache<Result: Sendable>(_ body: (AnswerCache, _ now: Instant) -> Result) -> Result {
        let now = clock.now
        return state.withLock { body($0.cache, now) }
    }

    private func changeCache<Result: Sendable>(_ body: (inout AnswerCache, _ now: Instant) -> Result) -> Result {
        let now = clock.now
        return change { body(&$0.cache, now) }
    }

    private func change<Result: Sendable>(_ body: (inout State) -> Result) -> Result {
        state.withLock { state in
            generation.wrappingAdd(1, ordering: .relaxed)
            return body(&state)
        }
    }

    func prepareRecords(_ key: RecordCache.Key, insists: Bool) -> RecordCache.Entry {
        records.prepare(key, insists: insists) { self.scheduleSave() }
    }

    /// Looks up what the first request to each host would, in batches.
    func preresolve(_ hosts: [Host], ech: (Host) -> ECHPolicy) async {
        for first in stride(from: 0, to: hosts.count, by: Self.batchSize) {
            // The port is not known yet, so a config for any port keeps the name from cleartext fallbacks.
            let configs = Dictionary(records.allConfigs.map { ($0.key.host, $0.configs.lists) }, uniquingKeysWith: +)
            var open = hosts[first...].prefix(Self.batchSize).map {
                (host: $0, search: search(for: $0, port: 443, verifiesPeer: true, ech: ech($0)))
            }
            while !open.isEmpty {
                for index in open.indices { open[index].search.configLists += configs[open[index].host] ?? [] }
                let asked = open.compactMap { entry in entry.search.nextLookup.map { (entry, $0) } }
                for pending in start(asked.map { ($0.host, $1) }) { _ = try? await pending.answer.value }
                open = []
                for (var entry, lookup) in asked {
                    guard
                        let result = try? await result(
                            of: lookup, for: entry.host, port: 443, verifiesPeer: true, until: .never)
                    else { return }
                    entry.search.learn(result, from: lookup)
                    open.append(entry)
                }
            }
        }
    }

    /// Starts the lookups side by side, and returns those of addresses that are in flight.
    private func start(_ lookups: [(host: Host, lookup: Lookup)]) -> [Pending] {
        for (host, lookup) in lookups where lookup.needsRecords && lookup.wantsRecords {
            _ = prepareRecords(RecordCache.Key(host: host, port: 443, resolver: lookup.resolver), insists: true)
        }
        let keys = lookups.filter { $1.kind == .addresses(.cached) }.map {
            AnswerCache.Key(name: $0.text, resolver: $1.resolver)
        }
        let now = clock.now
        let (batches, inFlight) = state.withLock { state in
            var batches: [Int: [String: Pending]] = [:]
            for key in keys {
                guard case .lookUp = state.cache.advice(for: key, now: now) else { continue }
                if let pending = Self.begin(key, in: &state, now: now) {
                    batches[key.resolver, default: [:]][key.name] = pending
                }
            }
            return (batches, keys.compactMap { state.inFlight[$0] })
        }
        for (resolver, batch) in batches { lookUp(batch, with: resolver) }
        return inFlight
    }

    func networkChanged() {
        change { state in
            state.cache.removeAll()
            state.inFlight = [:]
            state.health = state.health.map { _ in Health() }
        }
        records.networkChanged()
        for step in steps { step.resolver.networkChanged() }
        scheduleSave()
    }

    /// Takes in an answer that came by another way than a lookup of the chain's.
    func store(_ answer: ResolverAnswer, for key: AnswerCache.Key) {
        answerChanged(for: key, departed: changeCache { $0.store(answer, for: key, now: $1) })
    }

    /// Returns once what is known now is on disk.
    func save() async { await file?.flush() }

    // MARK: Looking up

    private static func begin(_ key: AnswerCache.Key, in state: inout State, now: Instant) -> Pending? {
        guard state.inFlight[key] == nil else { return nil }
        state.inFlight[key] = Pending(started: now)
        return state.inFlight[key]
    }

    /// Runs detached: the lookup belongs to all who wait for it, and outlives any that is cancelled.
    private func lookUp(_ lookups: [String: Pending], with index: Int) {
        Task.detached { [self] in
            let results = await steps[index].lookUp(Array(lookups.keys), on: clock)
            record(results, of: lookups, with: index)
            for (host, result) in results { lookups[host]?.answer.fulfil(with: .success(result)) }
        }
    }

    private func record(_ results: [String: ResolverStep.Outcome], of lookups: [String: Pending], with index: Int) {
        let now = clock.now
        let changes = change { state in
            var changes: [(key: AnswerCache.Key, departed: Set<Endpoint>)] = []
            var hasFailure = false
            var hasAnswered = false
            for (host, result) in results {
                let key = AnswerCache.Key(name: host, resolver: index)
                // After a change of network, the answer is from the old one.
                guard state.inFlight[key]?.answer === lookups[host]?.answer else { continue }
                state.inFlight[key] = nil
                switch result {
                case .success(let answer):
                    changes.append((key, state.cache.store(answer, for: key, now: now)))
                case .failure(let error) where error.code == .localResourcesExhausted:
                    // The resolver is not at fault, and must be asked as soon as this machine can again.
                    break
                case .failure(let error):
                    state.cache.lookupFailed(error, for: key, now: now)
                    if error.isAboutName { hasAnswered = true } else { hasFailure = true }
                }
            }
            // A batch counts once, and as a success if any of its names has an answer.
            if !changes.isEmpty || hasAnswered {
                state.health[index] = Health()
            } else if hasFailure {
                state.health[index].failuresInARow += 1
                if state.health[index].failuresInARow > 1 {
                    state.health[index].backoffEnd = now + Interval(steps[index].restPeriod)
                }
            }
            return changes
        }
        for change in changes { answerChanged(for: change.key, departed: change.departed) }
    }

    private func answerChanged(for key: AnswerCache.Key, departed: Set<Endpoint>) {
        if !departed.isEmpty { onDeparture(key.name, departed) }
        scheduleSave()
    }

    private func scheduleSave() {
        file?.scheduleSave { [self] in withCache { [configs = records.allConfigs] in ($0, configs, $1) } }
    }
}
