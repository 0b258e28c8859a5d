import DirectHTTP
import Glibc

/// One row of the command table, from which the dispatch and the help are both made.
struct Subcommand: Sendable {
    /// Nil for the one that runs when none is named.
    let name: String?
    let operands: String
    let summary: String
    let flags: [Flag.Group]
    /// Returns the exit code.
    let run: @Sendable (Arguments) async throws -> Int32

    static let transfer = Subcommand(
        name: nil, operands: "URL...",
        summary: "Dials the address you choose, and keeps the URL's name for SNI, trust and all else",
        flags: Flag.transfer
    ) { try await TransferCommand($0).run() }

    static let named: [Subcommand] = [
        Subcommand(
            name: "resolve", operands: "NAME", summary: "Shows each resolver's answer, its lifetime and its latency",
            flags: Flag.diagnosis
        ) { try await ResolveCommand($0).run() },
        Subcommand(
            name: "inspect", operands: "URL",
            summary: "Probes every address from every resolver, and explains each verdict", flags: Flag.diagnosis
        ) { try await InspectCommand($0).run() },
        Subcommand(
            name: "load", operands: "URL...", summary: "Puts each address under load, and reports on each",
            flags: Flag.load
        ) { try await LoadCommand($0).run() },
        Subcommand(
            name: "report", operands: "FILE...", summary: "Merges results of load --format json, and draws them",
            flags: Flag.report
        ) { try ReportCommand($0).run() },
    ]
}

@main enum Command {
    static func main() async {
        // A closed output pipe should be an error with its exit code, not a silent death.
        signal(SIGPIPE, SIG_IGN)
        exit(await run(Array(CommandLine.arguments.dropFirst())))
    }

    private static func run(_ words: [String]) async -> Int32 {
        let command = Subcommand.named.first { $0.name == words.first } ?? .transfer
        var showsErrors = true
        do {
            let arguments = try FlagParser(flags: command.flags).parse(
                Array(words.dropFirst(command.name == nil ? 0 : 1)))
            showsErrors = arguments.showsErrors
            if arguments.wantsHelp {
                try Output.standard.write(Help.text(for: command))
            } else if arguments.wantsVersion {
                try Output.standard.write("dhttp \(DirectClient.version)\n")
            } else {
                return try await command.run(arguments)
            }
            return 0
        } catch {
            let failure = Failure(error)
            if showsErrors { failure.report() }
            return failure.exitCode
        }
    }
}
