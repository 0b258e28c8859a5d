extension DirectClient {
    /// Asks every resolver that serves the host, all at once and whatever the cache holds. The reports are in the
    /// order of the chain, and their answers go into the cache.
    public func askEachResolver(for host: String) async throws(DirectError) -> [ResolverReport] {
        let host = try Host(name: host)
        let chain = try engine.resolvers
        guard host.address == nil else { return [] }
        let reports = await withTaskGroup(of: (Int, ResolverReport)?.self) { group in
            for (index, step) in chain.steps.enumerated() where step.serves(host) {
                group.addTask {
                    let began = Instant.now
                    guard let result = await step.lookUp([host.text])[host.text] else { return nil }
                    let latency = (Instant.now - began).duration
                    if let answer = try? result.get() {
                        chain.store(answer, for: AnswerCache.Key(name: host.text, resolver: index))
                    }
                    return (index, ResolverReport(resolver: chain.names[index], result: result, latency: latency))
                }
            }
            return await group.reduce(into: [(Int, ResolverReport)]()) { if let report = $1 { $0.append(report) } }
        }
        guard !Task.isCancelled else { throw .cancelled }
        return reports.sorted { $0.0 < $1.0 }.map(\.1)
    }

    /// Looks up hosts ahead of their first request, in batches where a resolver can. Failures are left for that
    /// request to meet.
    public func preresolve(_ hosts: [String]) async throws(DirectError) {
        await (try engine).resolvers.preresolve(try hosts.map(Host.init(name:)).filter { $0.address == nil })
    }

    /// Forgets all that was learnt on the previous network: answers, address health and resolvers' failures. Open
    /// connections finish their requests and take no more.
    public func networkChanged() {
        guard let engine = try? engine else { return }
        engine.resolvers.networkChanged()
        engine.outliers.removeAll()
        engine.transport.networkChanged()
    }
}
