extension ResolverChain {
    /// One resolver's addresses for a name.
    final class Candidate: Sendable {
        let addresses: [Endpoint]
        let resolverName: String
        /// Whether a later resolver could still offer other addresses.
        let hasFallbackResolver: Bool
        let key: AnswerCache.Key
        let isLastResort: Bool

        init(
            addresses: [Endpoint], resolverName: String, hasFallbackResolver: Bool, key: AnswerCache.Key,
            isLastResort: Bool
        ) {
            self.addresses = addresses
            self.resolverName = resolverName
            self.hasFallbackResolver = hasFallbackResolver
            self.key = key
            self.isLastResort = isLastResort
        }
    }

    /// One request's way down the chain. It offers each resolver's addresses in turn, then stale ones and those that
    /// failed lately, and last asks the resolvers that were resting or slow.
    struct Search {
        private enum Round: Int {
            case current, lastResort, postponed, over
        }

        private let host: Host
        private let chain: ResolverChain
        private let verifiesPeer: Bool
        private let route: RouteKey
        private var round = Round.current
        private var index = 0
        private var postponed: [Int] = []
        /// Only the failures of addresses that this request tried itself.
        private var connectFailures: [DirectError] = []
        /// Set for https, whose records are looked up beside the addresses.
        var recordPort: UInt16?
        var ech = ECHPolicy.off
        /// Set while the policy alone asks for the name to be hidden.
        var expectsECH = false
        private(set) var failures: [DirectError.ResolverFailure] = []

        init(for host: Host, in chain: ResolverChain, verifiesPeer: Bool, route: RouteKey) {
            self.verifiesPeer = verifiesPeer
            self.route = route
            self.host = host
            self.chain = chain
        }

        mutating func next(until deadline: Instant) async throws -> Candidate? {
            while round != .over {
                guard index < chain.steps.count else {
                    round = Round(rawValue: round.rawValue + 1) ?? .over
                    index = 0
                    continue
                }
                let key = AnswerCache.Key(name: host.text, resolver: index)
                index += 1
                guard mayAsk(key.resolver) else { continue }
                if round == .current { _ = prepareRecords(of: key.resolver) }
                let found = try await addresses(for: key, until: deadline)
                if found == nil, try await !isServedByRecordsAlone(key, until: deadline) { continue }
                let addresses = found ?? []
                return Candidate(
                    addresses: addresses, resolverName: chain.names[key.resolver],
                    hasFallbackResolver: hasFallbackResolver, key: key,
                    isLastResort: round == .lastResort)
            }
            return nil
        }

        /// The records of one resolver. Nil if it has none to give, or has not answered in the time that they are worth.
        func records(of resolver: Int, patience: Interval = .milliseconds(50), until deadline: Instant) async throws
            -> RecordCache.Known?
        {
            try await records(of: resolver, within: insists(on: resolver) ? nil : patience, until: deadline)
        }

        private func records(of resolver: Int, within patience: Interval?, until deadline: Instant) async throws
            -> RecordCache.Known?
        {
            guard let entry = prepareRecords(of: resolver) else { return nil }
            if let old = entry.known, old.failure != nil, excuses(old, of: resolver) { return old }
            return try await chain.records.known(
                entry, patience: patience, takesStale: !ech.needsRecord, until: deadline, shutdown: chain.shutdown)
        }

        /// Whether a request may go on after a failed lookup of records. An older file cannot say whether its addresses had
        /// records, and they stay in use during an outage.
        func excuses(_ failed: RecordCache.Known, of resolver: Int) -> Bool {
            let key = AnswerCache.Key(name: host.text, resolver: resolver)
            return !ech.needsRecord
                && (failed.hasAnswered
                    || (failed.isOutage && chain.withCache { cache, _ in cache.predatesRecords(key) }))
        }

        /// The ECHConfigLists that any resolver gave last, also one that this search passes over. Otherwise making one
        /// resolver fail would be enough to have the name sent.
        var configLists: [[UInt8]] {
            guard let recordPort, ech.usesConfigs else { return [] }
            return chain.steps.indices.flatMap {
                chain.records.configLists(for: RecordCache.Key(host: host, port: recordPort, resolver: $0))
            }
        }

        /// Whether the name is kept from any fallback that would send it in the clear.
        var hidesName: Bool {
            guard !expectsECH else { return true }
            do { return try ECHConfig.firstUsable(among: configLists) != nil } catch { return true }
        }

        /// Whether a resolver's records are waited for, however long they take. Over plain DNS, the question has shown the
        /// name already.
        func insists(on resolver: Int) -> Bool {
            ech.needsRecord || (!chain.steps[resolver].revealsNames && ech.usesConfigs && ech.config == nil)
        }

        /// The first that may be asked for records.
        var recordResolver: Int? { chain.steps.indices.first { mayAsk($0) && chain.records.hasRecords($0) } }

        private func prepareRecords(of resolver: Int) -> RecordCache.Entry? {
            guard let recordPort, chain.records.hasRecords(resolver) else { return nil }
            let key = RecordCache.Key(host: host, port: recordPort, resolver: resolver)
            return chain.prepareRecords(key, insists: insists(on: resolver))
        }

        /// A zone's apex often has an alias and no address.
        private func isServedByRecordsAlone(_ key: AnswerCache.Key, until deadline: Instant) async throws -> Bool {
            guard round == .current, !chain.isBlocked(host, by: key.resolver) else { return false }
            guard failures.last?.error.code == .nameNotResolved else {
                // The records may come where the addresses did not, and forbid a fallback that reveals the name.
                if insists(on: key.resolver), !postponed.contains(key.resolver) {
                    _ = try await records(of: key.resolver, within: .seconds(1), until: deadline)
                }
                return false
            }
            let services = try await records(of: key.resolver, patience: .seconds(1), until: deadline)?.services ?? []
            return services.contains { !($0.addresses ?? []).isEmpty || !$0.hints.isEmpty }
        }

        func succeeded(with candidate: Candidate) {
            if candidate.isLastResort {
                chain.changeCache { cache, _ in cache.markReachable(candidate.key, on: route) }
            }
        }

        mutating func failed(with candidate: Candidate, _ error: DirectError) {
            // The candidate may be a kept one, which this search has not offered itself.
            if round == .current { index = candidate.key.resolver + 1 }
            note(error, from: candidate.key)
            connectFailures.append(error)
            // A filter or a family is this request's own business and says nothing about the answer.
            guard error.phase != .resolve else { return }
            chain.changeCache {
                $0.markUnreachable(candidate.addresses, on: route, because: error, for: candidate.key, now: $1)
            }
        }

        /// The error for a search that has run out.
        var failure: DirectError {
            let attempts = connectFailures.flatMap(\.attempts)
            if !attempts.isEmpty { return .combining(attempts) }
            if let refusal = connectFailures.first { return refusal }
            if let local = failures.first(where: { $0.error.code == .localResourcesExhausted }) {
                return local.error.during(.resolve)
            }
            let causes = failures.map { "\($0.resolver): \($0.error.summary)" }.joined(separator: "; ")
            return DirectError(
                .nameNotResolved,
                "the name could not be resolved (\(causes.isEmpty ? "no resolver serves it" : causes))",
                advice: advice, phase: .resolve,
                underlyingError: failures.first?.error)
        }

        private var advice: String {
            let passedOverSystem =
                chain.configuration.usesSystemResolver
                && !chain.configuration.allowsSystemResolver(for: host, verifiesPeer: verifiesPeer)
            return "Check the name, or give its addresses."
                + (passedOverSystem
                    ? " The system resolver is no fallback from DoH or for an unverified server, unless "
                        + "resolving.allowsUnsafeFallback is set." : "")
        }

        private func mayAsk(_ index: Int) -> Bool {
            let isFallback = {
                (0..<index).contains { chain.steps[$0].serves(host) && chain.steps[$0].isResponsible(for: host) }
            }
            return chain.mayAsk(index, for: host, verifiesPeer: verifiesPeer)
                && !(chain.steps[index].revealsNames && isFallback() && hidesName)
        }

        private var hasFallbackResolver: Bool {
            round == .current && (index..<chain.steps.count).contains(where: mayAsk)
        }

        private func lastResort(from index: Int) -> [Endpoint]? {
            let key = AnswerCache.Key(name: host.text, resolver: index)
            let allowsLongStale = verifiesPeer || chain.configuration.allowsUnsafeFallback
            return mayAsk(index)
                ? chain.withCache { $0.lastResort(for: key, allowsLongStale: allowsLongStale, now: $1) } : nil
        }

        private mutating func addresses(for key: AnswerCache.Key, until deadline: Instant) async throws -> [Endpoint]? {
            if round == .lastResort { return lastResort(from: key.resolver) }
            if round == .postponed, !postponed.contains(key.resolver) { return nil }
            switch chain.consult(key, on: route, ignoringRest: round == .postponed) {
            case .addresses(let addresses):
                return addresses
            case .resting:
                postponed.append(key.resolver)
                note(DirectError(.resolverFailed, "it is resting after repeated failures"), from: key)
            case .failed(let error):
                note(error, from: key)
            case .pending(let lookup):
                // A silent resolver must not use up the time that the next, or a stale answer, would need.
                let hasAlternative =
                    hasFallbackResolver
                    || (round == .current && chain.steps.indices.contains { lastResort(from: $0) != nil })
                let limit = hasAlternative && deadline != .never ? .now + (deadline - .now).half : deadline
                switch try await outcome(of: lookup, until: limit) {
                case nil:
                    guard limit < deadline else { throw DirectError.deadlinePassed.during(.resolve) }
                    postponed.append(key.resolver)
                    note(
                        DirectError(.resolverFailed, "there was no answer in half of the time that was left"), from: key
                    )
                case .success(let answer) where !answer.endpoints.isEmpty: return answer.endpoints
                case .success(let answer): note(.noAddresses(answer.serviceCode), from: key)
                case .failure(let error): note(error, from: key)
                }
            }
            return nil
        }

        /// Nil if the deadline comes first. Throws only if the request is cancelled or the client shut down.
        private func outcome(of lookup: Lookup, until deadline: Instant) async throws -> Result<
            ResolverAnswer, DirectError
        >? {
            do {
                return .success(
                    try await withDeadline(deadline, orThrow: .deadlinePassed, shutdown: chain.shutdown) {
                        try await lookup.value
                    })
            } catch let error as DirectError {
                guard !Task.isCancelled else { throw DirectError.cancelled.during(.resolve) }
                guard error.code != .clientShutDown else { throw error.during(.resolve) }
                return Instant.now < deadline ? .failure(error) : nil
            }
        }

        private mutating func note(_ error: DirectError, from key: AnswerCache.Key) {
            failures.append(DirectError.ResolverFailure(resolver: chain.names[key.resolver], error: error))
        }
    }
}
