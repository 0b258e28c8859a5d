import DirectHTTP
import Glibc

@main enum Command {
    static func main() async {
        // A closed output pipe should be an error with its exit code, not a silent death.
        signal(SIGPIPE, SIG_IGN)
        exit(await run(Array(CommandLine.arguments.dropFirst())))
    }

    private static func run(_ words: [String]) async -> Int32 {
        var showsErrors = true
        do {
            let arguments = try FlagParser(flags: Flag.transfer).parse(words)
            showsErrors = arguments.showsErrors
            if arguments.wantsHelp {
                try Output.standard.write(Help.text(for: Flag.transfer))
            } else if arguments.wantsVersion {
                try Output.standard.write("dhttp \(DirectClient.version)\n")
            } else {
                return try await TransferCommand(arguments).run()
            }
            return 0
        } catch {
            let failure = Failure(error)
            if showsErrors { failure.report() }
            return failure.exitCode
        }
    }
}
