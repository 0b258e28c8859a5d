/// One row of the command table, from which the dispatch and the help are both made.
struct Subcommand: Sendable {
    /// Nil for the one that runs when none is named.
    let name: String?
    let operands: String
    let summary: String
    /// Not made until they are needed, since every run pays for this table.
    private let makeGroups: @Sendable () -> [FlagGroup]
    /// Returns the exit code.
    let run: @Sendable (Invocation) async throws -> Int32

    /// A letter belongs to the first flag that has it.
    var groups: [FlagGroup] {
        var groups = makeGroups()
        var taken: Set<Character> = []
        for group in groups.indices {
            for (index, flag) in groups[group].flags.enumerated() {
                if let letter = flag.letter, !taken.insert(letter).inserted { groups[group].flags[index].letter = nil }
            }
        }
        return groups
    }

    var flags: [Flag<Arguments>] { groups.flatMap(\.flags) }
    var readsOperands: Bool { operands.hasPrefix("FILE") }
    var title: String { name.map { "dhttp " + $0 } ?? "a transfer" }
    var usage: String { "dhttp \(name.map { $0 + " " } ?? "")[flags] \(operands)" }

    static var all: [Subcommand] { [transfer] + named }

    static let transfer = Subcommand(
        name: nil, operands: "URL...",
        summary: "Connects to the address you choose, and keeps the URL's name for SNI, trust and all else",
        makeGroups: {
            [
                .url, .request, .redirects, .output, .pace, .login, .route, .proxy, .trust, .resolving, .state,
                .several, .messages, .general,
            ]
        }, run: { try await TransferCommand($0).run() })

    static let named: [Subcommand] = [
        Subcommand(
            name: "resolve", operands: "NAME", summary: "Shows each resolver's answer, its lifetime and its latency",
            makeGroups: {
                [
                    .result("text", "json"), .resolving,
                    .route.only("ip", "resolve", "connect-to", "ipv4", "ipv6", "interface"),
                    .trust.only("cacert", "capath"), quiet, .general,
                ]
            }, run: { try await ResolveCommand($0.parts[0]).run() }),
        Subcommand(
            name: "inspect", operands: "URL...",
            summary: "Sends the request to every address from every resolver, and explains each verdict",
            makeGroups: {
                [.inspect, .check, .result("text", "json", "prometheus")] + sending
                    + [.redirects, .resolving, route, timeouts, .proxy, .trust, quiet, .general]
            }, run: { try await InspectCommand($0.parts[0]).run() }),
        Subcommand(
            name: "load", operands: "URL...", summary: "Puts each address under load, and reports on each",
            makeGroups: {
                let groups: [FlagGroup] =
                    [
                        .load, .check, .verdict.without("compare", "max-regression", "no-saved-thresholds"),
                        .result("text", "json"),
                    ] + sending
                    + [.redirects, route, timeouts, .proxy, .trust, .resolving]
                    + [.messages.only("silent", "show-error", "no-progress-meter", "stderr"), .general]
                return groups.map(\.notingPlaceholders)
            }, run: { try await LoadCommand($0.parts[0]).run() }),
        Subcommand(
            name: "report", operands: "FILE...",
            summary: "Merges or compares results of load --format json, and draws them",
            makeGroups: { [.verdict, .result("text", "json"), quiet, .general] },
            run: { try ReportCommand($0.parts[0]).run() }),
    ]

    private static var quiet: FlagGroup { .messages.only("silent", "show-error", "stderr") }
    private static var route: FlagGroup { .route.without("unix-socket") }
    private static var timeouts: FlagGroup { .pace.only("max-time", "connect-timeout") }
    private static var sending: [FlagGroup] { [.url, .request, .login, .state.only("cookie")] }
}
