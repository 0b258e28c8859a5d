/// One row of the command table, from which the dispatch and the help are both made.
struct Subcommand: Sendable {
    /// Nil for the one that runs when none is named.
    let name: String?
    let operands: String
    let summary: String
    let groups: [Flag.Group]
    /// Returns the exit code.
    let run: @Sendable (Arguments) async throws -> Int32

    var flags: [Flag] { groups.flatMap(\.flags) }
    var usage: String { "dhttp \(name.map { $0 + " " } ?? "")[flags] \(operands)" }

    static let transfer = Subcommand(
        name: nil, operands: "URL...",
        summary: "Connects to the address you choose, and keeps the URL's name for SNI, trust and all else",
        groups: [.request, .output, .route, .trust, .resolving, .state, .general]
    ) { try await TransferCommand($0).run() }

    static let named: [Subcommand] = [
        Subcommand(
            name: "resolve", operands: "NAME", summary: "Shows each resolver's answer, its lifetime and its latency",
            groups: diagnosis
        ) { try await ResolveCommand($0).run() },
        Subcommand(
            name: "inspect", operands: "URL",
            summary: "Probes every address from every resolver, and explains each verdict", groups: diagnosis
        ) { try await InspectCommand($0).run() },
        Subcommand(
            name: "load", operands: "URL...", summary: "Puts each address under load, and reports on each",
            groups: [.load, .verdict, .request, .loadRoute, .trust, .resolving, .general]
        ) { try await LoadCommand($0).run() },
        Subcommand(
            name: "report", operands: "FILE...", summary: "Merges results of load --format json, and draws them",
            groups: [.verdict, .general]
        ) { try ReportCommand($0).run() },
    ]

    private static let diagnosis: [Flag.Group] = [.result, .resolving, .route, .trust, .request, .state, .general]
}
