import DirectHTTP

/// `dhttp resolve NAME`: asks every resolver, not just the first that answers.
struct ResolveCommand {
    private var arguments: Arguments
    private let url: DirectURL

    init(_ arguments: Arguments) throws {
        guard arguments.url.operands.count == 1 else { throw Failure.usage("resolve takes one name.") }
        self.arguments = arguments
        self.arguments.resolving.asksEachServer = true
        url = try DirectURL(arguments.url.secure(arguments.url.operands[0]))
    }

    func run() async throws -> Int32 {
        let configuration = try await arguments.makeConfiguration(for: [url])
        let sources = try await AddressSurvey(of: url, configuration: configuration, asksEach: true).sources
        if arguments.global.format == "json" {
            let result = JSONObject([
                "name": url.host, "resolvers": sources.map(\.json), "agree": sources.disagreement == nil,
            ])
            try Output.standard.write(result.jsonText() + "\n")
        } else if !sources.isEmpty {
            try Output.standard.write(
                Columns.text([["RESOLVER", "TTL", "LATENCY", ""]] + sources.map(Self.row))
                    + (sources.recordLines + [sources.disagreement].compactMap(\.self)).map { "\n" + $0.wrapped() }
                    .joined())
        }
        guard sources.contains(where: { $0.problem == nil }) else { throw Failure.unresolved(url.host, by: sources) }
        return 0
    }

    private static func row(for source: AddressSource) -> [String] {
        let addresses = source.addresses.map(\.description).joined(separator: ", ")
        let path = source.aliases.isEmpty ? "" : " (through \(source.aliases.joined(separator: ", ")))"
        return [
            source.name, source.lifetime.map { "\($0.components.seconds) s" } ?? "-",
            source.latency?.millisecondsText ?? "-", (source.problem ?? addresses) + path,
        ]
    }
}
