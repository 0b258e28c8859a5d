import Synchronization

/// The resolvers, their cache and the lookups in flight.
final class ResolverChain: Sendable {
    typealias Lookup = Promise<ResolverAnswer>

    enum Consultation {
        case addresses([Endpoint])
        case pending(Lookup)
        case resting
        case failed(DirectError)
    }

    /// An answer that can be used without asking the chain, for as long as `isCurrent` says.
    struct KeptAnswer: Sendable {
        let candidate: Candidate
        fileprivate let verifiesPeer: Bool
        /// Set where the HTTPS records had a say, since what they yield depends on the origin's options.
        fileprivate let origin: Origin?
        fileprivate let generation: Int
        fileprivate let end: Instant
    }

    private struct Health {
        var failuresInARow = 0
        var restsUntil = Instant.zero
    }

    private struct State {
        var cache: AnswerCache
        var inFlight: [AnswerCache.Key: Lookup] = [:]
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
    private let clock: @Sendable () -> Instant
    private let file: AnswerFile?
    private let onDeparture: @Sendable (_ name: String, Set<Endpoint>) -> Void

    init(
        _ configuration: ResolvingConfiguration, clock: @escaping @Sendable () -> Instant,
        shutdown: Promise<Void>, warn: @escaping @Sendable (String) -> Void,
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
        loadWarning = file?.load(into: &cache, configs: &configs, now: clock())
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
    func consult(_ key: AnswerCache.Key, on route: RouteKey, ignoringRest: Bool = false)
        -> Consultation
    {
        let now = clock()
        let (consultation, started): (Consultation, Lookup?) = state.withLock { state in
            let isResting = now < state.health[key.resolver].restsUntil && !ignoringRest
            switch state.cache.advice(for: key, on: route, now: now) {
            case .pass(let error):
                return (.failed(error), nil)
            case .use(let addresses, let refresh):
                return (.addresses(addresses), refresh && !isResting ? Self.begin(key, in: &state) : nil)
            case .lookUp:
                guard !isResting else { return (.resting, nil) }
                let started = Self.begin(key, in: &state)
                return (state.inFlight[key].map(Consultation.pending) ?? .resting, started)
            }
        }
        if let started { lookUp([key.name: started], with: key.resolver) }
        return consultation
    }

    func withCache<Result: Sendable>(_ body: (AnswerCache, _ now: Instant) -> Result) -> Result {
        let now = clock()
        return state.withLock { body($0.cache, now) }
    }

    func changeCache<Result: Sendable>(_ body: (inout AnswerCache, _ now: Instant) -> Result) -> Result {
        let now = clock()
        return change { body(&$0.cache, now) }
    }

    private func change<Result: Sendable>(_ body: (inout State) -> Result) -> Result {
        state.withLock { state in
            generation.wrappingAdd(1, ordering: .relaxed)
            return body(&state)
        }
    }

    /// For the first candidate of a search. Nil if it is due for a refresh, or has failed on some route.
    func keep(_ candidate: Candidate, for origin: Origin, recordsEnd: Instant?) -> KeptAnswer? {
        withCache { cache, now in
            cache.end(ofUsing: candidate.addresses, for: candidate.key, now: now).map {
                KeptAnswer(
                    candidate: candidate, verifiesPeer: origin.verifiesPeer, origin: recordsEnd == nil ? nil : origin,
                    generation: generation.load(ordering: .relaxed), end: min($0, recordsEnd ?? .never))
            }
        }
    }

    func isCurrent(_ answer: KeptAnswer, for origin: Origin) -> Bool {
        answer.generation == generation.load(ordering: .relaxed) && answer.verifiesPeer == origin.verifiesPeer
            && (answer.origin == nil || answer.origin === origin) && clock() < answer.end
    }

    /// Whether any resolver but the system's serves a host.
    func hasOwnResolver(for host: Host) -> Bool {
        host.address == nil && steps.contains { $0.serves(host) && !($0.resolver is SystemResolver) }
    }

    /// Whether the step at `index` may be asked for a host.
    func mayAsk(_ index: Int, for host: Host, verifiesPeer: Bool) -> Bool {
        guard index < configuration.chain.count else {
            return allowsSystemResolver(for: host, verifiesPeer: verifiesPeer)
        }
        // A block over cleartext may be forged, which is what the later resolvers were added for.
        return steps[index].serves(host) && !(0..<index).contains { isBlocked(host, by: $0) && !steps[$0].revealsNames }
    }

    /// Also says whether a proxy may look the host up in the system's place.
    func allowsSystemResolver(for host: Host, verifiesPeer: Bool) -> Bool {
        configuration.allowsSystemResolver(for: host, verifiesPeer: verifiesPeer)
            && !configuration.chain.indices.contains { isBlocked(host, by: $0) }
    }

    func isBlocked(_ host: Host, by resolver: Int) -> Bool {
        state.withLock { $0.cache.isBlocked(AnswerCache.Key(name: host.text, resolver: resolver)) }
    }

    func prepareRecords(_ key: RecordCache.Key, insists: Bool) -> RecordCache.Entry {
        records.prepare(key, insists: insists) { self.scheduleSave() }
    }

    /// Each resolver gets the hosts for which the earlier ones have no addresses, unless the host is to be hidden.
    func preresolve(_ hosts: [Host], ech: (Host) -> ECHPolicy) async {
        func hostsWithConfigs() -> Set<Host> {
            Set(records.allConfigs.filter { !$0.configs.lists.isEmpty }.map(\.key.host))
        }
        for start in stride(from: 0, to: hosts.count, by: Self.batchSize) {
            var open = Array(hosts[start...].prefix(Self.batchSize))
            for index in steps.indices {
                var asked = open.filter { mayAsk(index, for: $0, verifiesPeer: true) }
                if index > 0, steps[index].revealsNames, !asked.isEmpty {
                    let hidden = hostsWithConfigs()
                    asked.removeAll { hidden.contains($0) && ech($0).usesConfigs }
                }
                let keys = asked.map { AnswerCache.Key(name: $0.text, resolver: index) }
                // Requests will not use these addresses without the records.
                let needsRecords = records.hasRecords(index) && !steps[index].revealsNames
                let recordLookups = asked.filter { needsRecords && ech($0).usesConfigs }.compactMap {
                    prepareRecords(RecordCache.Key(host: $0, port: 443, resolver: index), insists: true).lookup?.promise
                }
                let now = clock()
                let (started, awaited) = state.withLock { state in
                    var started: [String: Lookup] = [:]
                    for key in keys {
                        guard case .lookUp = state.cache.advice(for: key, now: now) else { continue }
                        if let lookup = Self.begin(key, in: &state) { started[key.name] = lookup }
                    }
                    return (started, keys.compactMap { state.inFlight[$0] })
                }
                if !started.isEmpty { lookUp(started, with: index) }
                for lookup in awaited { _ = try? await lookup.value }
                for lookup in recordLookups { _ = try? await lookup.value }
                guard !Task.isCancelled else { return }
                open.removeAll { ech($0).mode >= .preferred && asked.contains($0) }
                open.removeAll { host in
                    withCache { $0.lastResort(for: AnswerCache.Key(name: host.text, resolver: index), now: $1) } != nil
                }
            }
        }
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

    private static func begin(_ key: AnswerCache.Key, in state: inout State) -> Lookup? {
        guard state.inFlight[key] == nil else { return nil }
        state.inFlight[key] = Lookup()
        return state.inFlight[key]
    }

    /// Runs detached: the lookup belongs to all who wait for it, and outlives any that is cancelled.
    private func lookUp(_ lookups: [String: Lookup], with index: Int) {
        Task.detached { [self] in
            let results = await steps[index].lookUp(Array(lookups.keys))
            record(results, of: lookups, with: index)
            for (host, result) in results { lookups[host]?.fulfil(with: result.mapError { $0 }) }
        }
    }

    private func record(_ results: [String: ResolverStep.Outcome], of lookups: [String: Lookup], with index: Int) {
        let now = clock()
        let changes = change { state in
            var changes: [(key: AnswerCache.Key, departed: Set<Endpoint>)] = []
            var hasFailure = false
            var hasAnswered = false
            for (host, result) in results {
                let key = AnswerCache.Key(name: host, resolver: index)
                // After a change of network, the answer is from the old one.
                guard state.inFlight[key] === lookups[host] else { continue }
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
                    state.health[index].restsUntil = now + Interval(steps[index].restPeriod)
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
