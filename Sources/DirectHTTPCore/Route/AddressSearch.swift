/// What one attempt knows about the addresses of one host, and whom it may ask next. The rules that keep a name
/// private are here: which resolver may be asked, and which routes must use ECH.
package struct AddressSearch: Sendable {
    /// A resolver that serves the host.
    package struct Resolver: Sendable {
        /// Its place in the chain.
        package let index: Int
        package let name: String
        /// Whether its questions can be read on the network.
        package var revealsNames = false
        package var hasRecords = false
        /// Whether an earlier one is responsible for the host.
        package var isFallback = false
        package var isSystem = false

        package init(index: Int, name: String) {
            self.index = index
            self.name = name
        }
    }

    /// Addresses that race together. An HTTPS record gives one group, and the name's own addresses are the last.
    struct Group {
        let peers: [Endpoint]
        var ech: ECHConfig?
        var offersQUIC = false
    }

    /// The groups of one resolver, or the given addresses, in order.
    struct Source {
        var resolver: Resolver?
        var groups: [Group]
        /// Until when the resolver would say the same.
        var validUntil = Instant.never
    }

    /// Nil if the resolvers are to be asked.
    package var given: [Endpoint]?
    package var resolvers: [Resolver] = []
    package let port: UInt16
    package var ech = ECHPolicy.off
    package var allowsQUIC = false
    /// The ECHConfigLists that any resolver gave last, also one that this search passes over. Otherwise making one
    /// resolver fail would be enough to have the name sent.
    package var configLists: [[UInt8]] = []
    /// Once a route has used ECH, later routes must too, or a failure would reveal the name.
    var usedConfig: ECHConfig?
    private(set) var answers: [Int: Lookup.Addresses] = [:]
    private var records: [Int: Lookup.Records] = [:]
    private let isForProxy: Bool

    package init(port: UInt16, isForProxy: Bool = false) {
        self.port = port
        self.isForProxy = isForProxy
    }

    package mutating func learn(_ result: Lookup.Result, from lookup: Lookup) {
        switch result {
        case .addresses(var answer):
            // Each kind of waiting is done once.
            if lookup.kind == .addresses(.insistent) { answer.state = .final }
            if lookup.kind == .addresses(.refreshed), answer.state == .refreshing { answer.state = .postponed }
            answers[lookup.resolver] = answer
        case .records(var known):
            if case .records(let wait) = lookup.kind { known.awaited = known.isPending ? wait : .forever }
            records[lookup.resolver] = known
            configLists = known.configLists
        }
    }

    /// What a request would have to look up before it has its first addresses. Nil if that is nothing.
    package var nextLookup: Lookup? {
        let (known, then) = sources(in: .current)
        guard case .lookUp(let lookup) = stepForRequiredRecord ?? (known.isEmpty ? then : nil) else { return nil }
        return lookup
    }

    /// Every address that a source could have, with what has been looked up so far.
    package var addresses: [IPAddress] {
        let targets = records.values.flatMap(\.services).flatMap { ($0.addresses ?? []) + $0.hints }
        return ((given ?? []) + answers.values.flatMap(\.endpoints) + targets).map(\.address).unique
    }

    // MARK: Privacy

    /// Whether the name is kept from any fallback that would send it in the clear.
    var hidesName: Bool {
        do {
            return try config(preferring: []) != nil || (ech.needsRecord && records.isEmpty && recordResolver != nil)
        } catch {
            return true
        }
    }

    /// Whether a resolver has blocked the name, so that neither the system nor a proxy may look it up.
    var isBlocked: Bool { answers.values.contains(where: \.isBlocked) }

    /// Throws for configs that are malformed, since ECH was then meant to be used.
    func config(preferring services: [Lookup.Service]) throws(DirectError) -> ECHConfig? {
        guard ech.usesConfigs, ech.config == nil, given == nil || ech.needsRecord else { return ech.config }
        return try ECHConfig.firstUsable(among: services.compactMap(\.record.echConfigs) + configLists) ?? usedConfig
    }

    /// Under a policy that waits for the HTTPS record, nothing else happens before it has come.
    var stepForRequiredRecord: RoutePlan.Step? {
        guard ech.needsRecord else { return nil }
        if let resolver = recordResolver, let step = stepForRecords(of: resolver, within: .forever, mustSucceed: true) {
            return step
        }
        do { return try config(preferring: []) == nil && ech.mode == .required ? .fail(.noECHConfig) : nil } catch {
            return .fail(error)
        }
    }

    private var recordResolver: Resolver? { resolvers.first { $0.hasRecords && !($0.revealsNames && $0.isFallback) } }

    /// Whether a resolver's records are waited for, however long they take. Over plain DNS, the question has shown the
    /// name already.
    private func needsRecords(of resolver: Resolver) -> Bool {
        ech.needsRecord || (!resolver.revealsNames && ech.usesConfigs && ech.config == nil)
    }

    /// Nil if the plan can go on with what it knows of the records.
    private func stepForRecords(of resolver: Resolver, within wait: Interval, mustSucceed: Bool) -> RoutePlan.Step? {
        guard resolver.hasRecords, wait > .zero else { return nil }
        guard let known = records[resolver.index], known.awaited >= wait else { return ask(resolver, .records(wait)) }
        // RFC 9460, section 3.1: whoever can make this one answer fail must not learn the name by it.
        guard mustSucceed, let failure = known.failure, !hidesName else { return nil }
        return .fail(
            DirectError(
                .echFailed, "the ECH configs could not be looked up: \(failure.reason)",
                advice: "Try again.", setting: .ech, phase: .resolve, underlyingError: failure))
    }

    /// Nil if the resolver may be asked.
    private func reasonToSkip(_ resolver: Resolver) -> String? {
        let blockers = resolvers.filter { $0.index < resolver.index && answers[$0.index]?.isBlocked == true }
        // A block over cleartext may be forged, which is what the later resolvers were added for.
        if let blocker = blockers.first(where: { resolver.isSystem || !$0.revealsNames }) {
            return "\(blocker.name) has blocked the name"
        }
        return resolver.revealsNames && resolver.isFallback && hidesName ? "it would reveal a name that ECH hides" : nil
    }

    // MARK: Addresses

    /// The sources that a round may use, in order, as far as they are known. `then` is what keeps the rest unknown.
    func sources(in round: RoutePlan.Round) -> (known: [Source], then: RoutePlan.Step?) {
        var sources: [Source] = []
        do {
            if let given { return ([Source(groups: [Group(peers: given, ech: try config(preferring: []))])], nil) }
            for resolver in resolvers where reasonToSkip(resolver) == nil {
                guard let answer = answers[resolver.index] else { return (sources, ask(resolver, .addresses(.cached))) }
                if answer.state == .refreshing, round >= .stale {
                    return (sources, ask(resolver, .addresses(.refreshed)))
                }
                if answer.state == .postponed, round >= .postponed {
                    return (sources, ask(resolver, .addresses(.insistent)))
                }
                let own = answer.failure == nil || round >= .stale ? answer.endpoints : []
                let wait = recordsWait(of: resolver, answer, hasAddresses: !own.isEmpty)
                if let step = stepForRecords(of: resolver, within: wait, mustSucceed: !own.isEmpty && wait == .forever)
                {
                    return (sources, step)
                }
                // A zone's apex often has an alias and no address.
                guard !own.isEmpty || answer.isDenial else { continue }
                var source = Source(resolver: resolver, groups: try groups(of: own, records[resolver.index]))
                source.validUntil = min(answer.validUntil, records[resolver.index]?.validUntil ?? .never)
                if !source.groups.isEmpty { sources.append(source) }
            }
            return (sources, nil)
        } catch {
            return (sources, .fail(error))
        }
    }

    /// Without addresses, the records may still have some, or forbid a fallback that reveals the name.
    private func recordsWait(of resolver: Resolver, _ answer: Lookup.Addresses, hasAddresses: Bool) -> Interval {
        let isNeeded = needsRecords(of: resolver)
        if hasAddresses { return isNeeded ? .forever : .milliseconds(50) }
        if answer.isDenial { return isNeeded ? .forever : .seconds(1) }
        return isNeeded && answer.state == .final && !answer.isBlocked ? .seconds(1) : .zero
    }

    private func groups(of own: [Endpoint], _ known: Lookup.Records?) throws(DirectError) -> [Group] {
        let services = known?.services ?? []
        guard !own.isEmpty || !services.isEmpty else { return [] }
        let config = try config(preferring: services)
        let offered = services.compactMap { service -> Group? in
            let record = service.record
            let offersQUIC = record.protocols.contains("h3")
            let offersTCP = record.servesHTTP1 || record.protocols.contains { $0 == "h2" || $0 == "http/1.1" }
            let ownConfig = config == nil ? nil : try? ECHConfig.firstUsable(in: record.echConfigs ?? [])
            guard offersTCP || (offersQUIC && allowsQUIC), ownConfig != nil || !record.requiresECH else { return nil }
            let addresses = service.addresses ?? own
            return Group(
                peers: (addresses.isEmpty ? service.hints : addresses).map {
                    $0.defaulting(toPort: record.port ?? port)
                },
                ech: ech.config ?? ownConfig ?? config, offersQUIC: offersQUIC)
        }
        return (offered + [Group(peers: own.map { $0.defaulting(toPort: port) }, ech: config)]).filter {
            !$0.peers.isEmpty
        }
    }

    private func ask(_ resolver: Resolver, _ kind: Lookup.Kind) -> RoutePlan.Step {
        .lookUp(
            Lookup(
                kind: kind, resolver: resolver.index, isForProxy: isForProxy, wantsRecords: resolver.hasRecords,
                needsRecords: needsRecords(of: resolver), acceptsOldRecords: !ech.needsRecord))
    }

    // MARK: Causes

    /// Why a resolver gave no current addresses. Nil if it gave some, or has not had its turn.
    func failure(of resolver: Resolver) -> DirectError? {
        reasonToSkip(resolver).map { DirectError(.resolverFailed, "it was not asked, since \($0)") }
            ?? answers[resolver.index]?.failure
    }

    /// The error for a search in which no resolver had an address.
    var unresolved: DirectError {
        let failures = resolvers.compactMap { resolver in failure(of: resolver).map { (resolver.name, $0) } }
        if let local = failures.first(where: { $1.code == .localResourcesExhausted }) {
            return local.1.during(.resolve)
        }
        let causes =
            failures.isEmpty ? "no resolver serves it" : failures.map { "\($0): \($1.summary)" }.joined(separator: "; ")
        return DirectError(
            isForProxy ? .proxyNotResolved : .nameNotResolved, "the name could not be resolved (\(causes))",
            setting: isForProxy ? nil : .addresses, phase: .resolve, underlyingError: failures.first?.1)
    }
}
