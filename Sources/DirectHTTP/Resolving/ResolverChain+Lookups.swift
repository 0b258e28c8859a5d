/// Answers the lookups of a `RoutePlan` from the caches and the resolvers.
extension ResolverChain {
    /// The resolvers that serve a host. `ech` is nil where HTTPS records do not apply.
    func search(for host: Host, port: UInt16, verifiesPeer: Bool, ech: ECHPolicy?, isForProxy: Bool = false)
        -> AddressSearch
    {
        var search = AddressSearch(port: port, isForProxy: isForProxy)
        search.ech = ech ?? .off
        guard host.address == nil else { return search }
        var isFallback = false
        for (index, step) in steps.enumerated() {
            var resolver = AddressSearch.Resolver(index: index, name: names[index])
            resolver.isSystem = index == configuration.chain.count
            guard
                resolver.isSystem
                    ? configuration.allowsSystemResolver(for: host, verifiesPeer: verifiesPeer) : step.serves(host)
            else { continue }
            resolver.revealsNames = step.revealsNames
            resolver.hasRecords = ech != nil && step.resolver is any HTTPSRecordResolver
            resolver.isFallback = isFallback
            isFallback = isFallback || step.isResponsible(for: host)
            search.resolvers.append(resolver)
        }
        if search.ech.usesConfigs { search.configLists = configLists(of: host, port: port) }
        return search
    }

    /// Throws only if the deadline passes, the request is cancelled or the client shuts down.
    func result(of lookup: Lookup, for host: Host, port: UInt16, verifiesPeer: Bool, until deadline: Instant)
        async throws -> Lookup.Result
    {
        let recordKey = RecordCache.Key(host: host, port: port, resolver: lookup.resolver)
        let entry = lookup.wantsRecords ? prepareRecords(recordKey, insists: lookup.needsRecords) : RecordCache.Entry()
        switch lookup.kind {
        case .records(let wait):
            return .records(try await records(in: entry, of: recordKey, for: lookup, within: wait, until: deadline))
        case .addresses(let effort):
            let key = AnswerCache.Key(name: host.text, resolver: lookup.resolver)
            var answer = try await addresses(for: key, effort: effort, until: deadline)
            return withCache { cache, now in
                // Addresses that are long stale may have a new owner by now.
                let allowsLongStale = verifiesPeer || configuration.allowsUnsafeFallback
                if answer.failure != nil {
                    answer.endpoints = cache.lastResort(for: key, allowsLongStale: allowsLongStale, now: now) ?? []
                }
                answer.isBlocked = cache.isBlocked(key)
                return .addresses(answer)
            }
        }
    }

    private func addresses(for key: AnswerCache.Key, effort: Lookup.Effort, until deadline: Instant) async throws
        -> Lookup.Addresses
    {
        func postponed(_ reason: String) -> Lookup.Addresses {
            var answer = Lookup.Addresses([], failure: DirectError(.resolverFailed, reason))
            answer.state = .postponed
            return answer
        }
        switch consult(key, effort: effort) {
        case .answer(let answer): return answer
        case .inBackoff: return postponed("it is in backoff after repeated failures")
        case .pending(let pending):
            // A silent resolver must not use up the time that the next one, or a stale answer, would need. The time
            // runs from the lookup's start, so that later requests do not wait for it again.
            let limit =
                effort == .insistent || deadline == .never ? deadline : pending.started + (deadline - clock.now).half
            guard let result = try await wait(for: pending.answer, until: limit, failingAt: deadline) else {
                return postponed("there was no answer in half of the time that was left")
            }
            return Lookup.Addresses(outcome: result)
        }
    }

    /// A lookup is awaited only if nothing useful is known.
    private func records(
        in entry: RecordCache.Entry, of key: RecordCache.Key, for lookup: Lookup, within wait: Interval,
        until deadline: Instant
    ) async throws -> Lookup.Records {
        // An older file cannot say whether its addresses had records, and they stay in use during an outage.
        func isExcused(_ failed: RecordCache.Known) -> Bool {
            let answer = AnswerCache.Key(name: key.host.text, resolver: key.resolver)
            return lookup.acceptsOldRecords
                && (failed.hasAnswered || (failed.isOutage && withCache { cache, _ in cache.predatesRecords(answer) }))
        }
        var (known, isPending) = (entry.known, false)
        let isUseful = known.map {
            $0.failure == nil ? clock.now < $0.end + .seconds(60) : wait < .forever || isExcused($0)
        }
        if let (promise, started) = entry.lookup, !lookup.acceptsOldRecords || isUseful != true {
            let fresh = try await self.wait(for: promise, until: started + wait, failingAt: deadline)
            (known, isPending) = (fresh ?? known, fresh == nil)
        }
        var records = Lookup.Records(configLists: configLists(of: key.host, port: key.port))
        records.isPending = isPending || (wait < .forever && entry.lookup != nil && known?.failure != nil)
        guard let known else { return records }
        records.services = known.services
        records.failure = isExcused(known) ? nil : known.failure
        records.validUntil = known.end + (known.failure == nil ? .zero : .seconds(60))
        return records
    }

    /// Nil if `limit` comes first.
    private func wait<Value>(for promise: Promise<Value>, until limit: Instant, failingAt deadline: Instant)
        async throws -> Value?
    {
        guard clock.now < limit || limit >= deadline else { return nil }
        do {
            return try await clock.wait(for: promise, until: min(limit, deadline), shutdown: shutdown)
        } catch let error as DirectError {
            guard error.code == .timedOut, limit < deadline else { throw error.during(.resolve) }
            return nil
        }
    }

    func configLists(of host: Host, port: UInt16) -> [[UInt8]] {
        steps.indices.flatMap { records.configLists(for: RecordCache.Key(host: host, port: port, resolver: $0)) }
    }
}

extension Lookup.Addresses {
    init(outcome: ResolverStep.Outcome) {
        switch outcome {
        case .failure(let error): self.init([], failure: error)
        case .success(let answer):
            self.init(answer.endpoints, failure: answer.endpoints.isEmpty ? .noAddresses(answer.serviceCode) : nil)
            isBlocked = answer.isBlocked
        }
    }
}
