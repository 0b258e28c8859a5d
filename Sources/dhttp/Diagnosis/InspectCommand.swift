import DirectHTTP

/// `dhttp inspect URL...`: a verdict on every address that a request could be sent to.
struct InspectCommand {
    private static let probesAtOnce = 16

    private var arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.url.operands.isEmpty else { throw .usage("inspect takes a URL.") }
        guard
            arguments.check.texts.isEmpty
                || !arguments.url.operands.contains(where: { arguments.url.secure($0).isWebSocket })
        else { throw .usage("A WebSocket has no body for --expect-body.") }
        self.arguments = arguments
        self.arguments.resolving.asksEachServer = true
    }

    /// The exit code is that of the first fault.
    func run() async throws -> Int32 {
        let maker = try RequestMaker(arguments)
        let requests = try arguments.url.operands.map {
            try maker.request(for: arguments.url.secure($0), upload: arguments.request.uploads.first)
        }
        guard arguments.inspect.leastDays == nil || requests.contains(where: \.url.isSecure) else {
            throw Failure.usage("--expires-within needs an https or wss URL.")
        }
        let configuration = try await arguments.makeConfiguration(for: requests.map(\.url))
        let prober = Prober(configuration: configuration, texts: arguments.check.texts)
        var exitCode: Int32 = 0
        var due = ContinuousClock.now
        for round in 0..<arguments.inspect.rounds {
            if round > 0 { try await Task.sleep(until: due) }
            due = .now + arguments.inspect.interval
            var inspections: [Inspection] = []
            for (request, operand) in zip(requests, arguments.url.operands) {
                let survey = try await AddressSurvey(of: request.url, configuration: configuration, asksEach: true)
                let (sources, choice) = (survey.sources, try survey.choice())
                var request = request
                request.options.trust = choice.policy
                let action: Prober.Action =
                    !arguments.inspect.sendsRequest
                    ? .connect : arguments.url.secure(operand).isWebSocket ? .upgrade : .request
                let probes = try await probe(sources, choice, with: request, action: action, prober)
                inspections.append(Inspection(of: request.url, sources: sources, probes: probes, arguments: arguments))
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

    private func probe(
        _ sources: [AddressSource], _ choice: AddressSurvey.Choice, with request: DirectRequest, action: Prober.Action,
        _ prober: Prober
    ) async throws -> [Probe] {
        // Not even a handshake goes past a block.
        let addresses = choice.isBlocked ? choice.addresses : sources.addresses
        let verifiesPeer = arguments.verifiesPeer(of: request.url)
        return try await withThrowingTaskGroup(of: Probe.self) { group in
            var probes: [IPAddress: Probe] = [:]
            for (index, address) in addresses.enumerated() {
                if index >= Self.probesAtOnce, let probe = try await group.next() { probes[probe.address] = probe }
                let names = sources.filter { $0.addresses.contains(address) }.map(\.name)
                let isUsed = choice.addresses.contains(address)
                let port = (choice.endpoints.first { $0.address == address } ?? choice.endpoints.first)?.port ?? 0
                group.addTask {
                    // A handshake that verifies nothing shows nothing, and would hand over a client certificate.
                    guard isUsed || verifiesPeer else { return Probe(address: address, sources: names, isUsed: false) }
                    var probe = try await prober.probe(
                        Endpoint(address: address, port: port), from: names,
                        with: request, action: isUsed ? action : .connect)
                    probe.isUsed = isUsed
                    return probe
                }
            }
            for try await probe in group { probes[probe.address] = probe }
            return addresses.compactMap { probes[$0] }
        }
    }
}

extension Arguments {
    /// Whether TLS tells the URL's server from an impostor.
    func verifiesPeer(of url: DirectURL) -> Bool { url.isSecure && !trust.policy.skipsNameCheck }
}
