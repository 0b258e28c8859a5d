import DirectHTTP

/// `dhttp inspect URL`: a verdict on every address that a request could be sent to.
struct InspectCommand {
    private static let probesAtOnce = 16

    private let arguments: Arguments
    private let url: DirectURL

    init(_ arguments: Arguments) throws {
        guard arguments.url.operands.count == 1 else { throw Failure.usage("inspect takes one URL.") }
        self.arguments = arguments
        url = try DirectURL(arguments.url.secure(arguments.url.operands[0]))
    }

    /// The exit code is what a transfer to the first bad address would give.
    func run() async throws -> Int32 {
        let configuration = try await arguments.makeConfiguration(for: [url])
        let sources = try await AddressSource.all(for: url, configuration: configuration)
        let prober = Prober(url: url, configuration: configuration)
        let report = InspectReport(
            url: url, sources: sources, probes: try await Self.probe(sources, with: prober),
            isVerified: !configuration.trust.defaultPolicy.dangerouslySkipsVerification)
        await prober.shutdown()
        try Output.standard.write(arguments.global.format == "json" ? report.json.jsonText() + "\n" : report.text)
        guard !report.probes.isEmpty else { throw Failure.unresolved(url.host, by: sources) }
        return report.probes.compactMap(\.failure).first.map(ExitStatus.code) ?? 0
    }

    private static func probe(_ sources: [AddressSource], with prober: Prober) async throws -> [Probe] {
        var seen: Set<IPAddress> = []
        let addresses = sources.flatMap(\.addresses).filter { seen.insert($0).inserted }
        return try await withThrowingTaskGroup(of: Probe.self) { group in
            var probes: [IPAddress: Probe] = [:]
            for (index, address) in addresses.enumerated() {
                if index >= probesAtOnce, let probe = try await group.next() { probes[probe.address] = probe }
                let names = sources.filter { $0.addresses.contains(address) }.map(\.name)
                group.addTask { try await prober.probe(address, from: names) }
            }
            for try await probe in group { probes[probe.address] = probe }
            return addresses.compactMap { probes[$0] }
        }
    }
}
