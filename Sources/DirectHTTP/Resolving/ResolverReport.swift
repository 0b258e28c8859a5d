/// What one resolver said of a name.
public struct ResolverReport: Sendable {
    /// The resolver's name.
    public let resolver: String
    /// The resolver's answer, or an error if it failed or its answer did not pass the checks of its ``ResolverStep``.
    public let result: Result<ResolverAnswer, DirectError>
    /// How long the lookup took.
    public let latency: Duration
    /// The name's HTTPS records. Nil unless a port was given and the resolver is an ``HTTPSRecordResolver``.
    public internal(set) var httpsRecords: Result<HTTPSAnswer, DirectError>?
}

extension ResolverChain {
    /// Asks one resolver, whatever the cache holds, and stores its answers.
    func report(of index: Int, on host: Host, httpsPort: UInt16?) async -> ResolverReport? {
        let step = steps[index]
        async let lookup = httpsPort == nil ? nil : step.lookUpRecords(for: host, port: httpsPort ?? 443, on: clock)
        let began = clock.now
        guard let result = await step.lookUp([host.text], on: clock)[host.text] else { return nil }
        let latency = (clock.now - began).duration
        let found = await lookup
        if let httpsPort, let answer = try? found?.get() {
            records.storeConfigs(of: answer, for: RecordCache.Key(host: host, port: httpsPort, resolver: index))
        }
        if let answer = try? result.get() { store(answer, for: AnswerCache.Key(name: host.text, resolver: index)) }
        return ResolverReport(resolver: names[index], result: result, latency: latency, httpsRecords: found)
    }
}
