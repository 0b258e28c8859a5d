import DirectHTTP

/// `dhttp inspect URL...`: a verdict on every address that a request could be sent to.
struct InspectCommand: Sendable {
    /// So that a few targets which hang do not hold up a round.
    private static let targetsAtOnce = 8
    private static let probesAtOnce = 16

    private var arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.url.operands.isEmpty || arguments.inspect.targetsFile != nil else {
            throw .usage("inspect takes a URL or --targets.")
        }
        self.arguments = arguments
        self.arguments.resolving.asksEachServer = true
    }

    /// The exit code is that of the first fault.
    func run() async throws -> Int32 {
        let targets = try Target.all(of: arguments)
        guard arguments.inspect.leastDays == nil || targets.contains(where: \.mayHaveCertificate) else {
            throw Failure.usage("--expires-within needs an https or wss URL.")
        }
        let configuration = try await arguments.makeConfiguration(for: targets.map(\.request.url))
        let prober = Prober(configuration: configuration)
        var exitCode: Int32 = 0
        var due = ContinuousClock.now
        for round in 0..<arguments.inspect.rounds {
            if round > 0 { try await Task.sleep(until: due) }
            due = .now + arguments.inspect.interval
            let inspections = try await targets.map(atOnce: Self.targetsAtOnce) {
                try await inspect($0, configuration, prober)
            }
            try write(inspections, isFirstRound: round == 0)
            for inspection in inspections where exitCode == 0 { exitCode = inspection.exitCode }
        }
        await prober.shutdown()
        return exitCode
    }

    private func write(_ inspections: [Inspection], isFirstRound: Bool) throws {
        let output = try Output.replacing(arguments.inspect.outputPath)
        switch arguments.global.format {
        case "json": try output.write(inspections.map { try $0.json.jsonText() + "\n" }.joined())
        case "prometheus": try output.write(PrometheusText(of: inspections).text)
        default: try output.write((isFirstRound ? "" : "\n") + inspections.map(\.text).joined(separator: "\n"))
        }
        try output.finish()
    }

    private func inspect(_ target: Target, _ configuration: DirectClient.Configuration, _ prober: Prober) async throws
        -> Inspection
    {
        let survey = try await AddressSurvey(of: target.request.url, configuration: configuration, asksEach: true)
        var inspection = Inspection(target: target, sources: survey.sources, arguments: arguments)
        let choice: AddressSurvey.Choice
        // What one name's records say must not end a monitor of others.
        do { choice = try survey.choice() } catch {
            inspection.failure = Failure(error)
            return inspection
        }
        var asked = target
        asked.request.options.trust = choice.policy
        // Not even a handshake goes past a block.
        let addresses = survey.ordered(choice.isBlocked ? choice.addresses : survey.sources.addresses)
        let verifiesPeer = arguments.verifiesPeer(of: target.request.url)
        inspection.probes = try await addresses.map(atOnce: Self.probesAtOnce) { [asked] address in
            let names = survey.sources.filter { $0.addresses.contains(address) }.map(\.name)
            var probe = Probe(address: address, sources: names, isUsed: choice.addresses.contains(address))
            // A handshake that verifies nothing shows nothing, and would hand over a client certificate.
            guard probe.isUsed || verifiesPeer else { return probe }
            let port = (choice.endpoints.first { $0.address == address } ?? choice.endpoints.first)?.port ?? 0
            try await prober.complete(&probe, port: port, for: asked)
            return probe
        }
        return inspection
    }
}

extension Arguments {
    /// Whether TLS tells the URL's server from an impostor.
    func verifiesPeer(of url: DirectURL) -> Bool { url.isSecure && !trust.policy.skipsNameCheck }
}

extension Array where Element: Sendable {
    /// The results keep the order of the elements.
    fileprivate func map<Result: Sendable>(
        atOnce width: Int, _ transform: @escaping @Sendable (Element) async throws -> Result
    ) async throws -> [Result] {
        try await withThrowingTaskGroup(of: (Int, Result).self) { group in
            var results = [Result?](repeating: nil, count: count)
            for (index, element) in enumerated() {
                if index >= width, let (done, result) = try await group.next() { results[done] = result }
                group.addTask { (index, try await transform(element)) }
            }
            for try await (done, result) in group { results[done] = result }
            return results.compactMap(\.self)
        }
    }
}
