extension DirectClient {
    /// Asks every resolver that serves the host, all at once and whatever the cache holds. The reports are in the
    /// order of the chain, and their answers go into the cache. With a port, its HTTPS records are asked for too.
    public func askEachResolver(for host: String, httpsPort: UInt16? = nil) async throws(DirectError)
        -> [ResolverReport]
    {
        let host = try Host(name: host)
        let chain = try engine.resolvers
        guard host.address == nil else { return [] }
        let reports = await withTaskGroup(of: (Int, ResolverReport)?.self) { group in
            for (index, step) in chain.steps.enumerated() where step.serves(host) {
                group.addTask { await chain.report(of: index, on: host, httpsPort: httpsPort).map { (index, $0) } }
            }
            return await group.reduce(into: [(Int, ResolverReport)]()) { if let report = $1 { $0.append(report) } }
        }
        guard !Task.isCancelled else { throw .cancelled }
        return reports.sorted { $0.0 < $1.0 }.map(\.1)
    }

    /// Looks up hosts before their first request, in batches where a resolver can, and their ECH configs for port 443.
    /// A failed lookup is not reported until a request needs the host.
    public func preresolve(_ hosts: [String]) async throws(DirectError) {
        let (engine, names) = (try engine, try hosts.map(Host.init(name:)).filter { $0.address == nil })
        await engine.resolvers.preresolve(names) {
            (try? engine.trust.table.profile(for: $0, isSecure: true, override: nil))?.policy.echInForce ?? .automatic
        }
    }

    /// Forgets all that was learnt on the previous network: answers, address health and resolvers' failures. Open
    /// connections finish their requests and take no more. ECH configs are kept until a new answer replaces them.
    public func networkChanged() {
        guard let engine = try? engine else { return }
        engine.resolvers.networkChanged()
        engine.transport.networkChanged()
    }
}
