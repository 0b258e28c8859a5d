import DirectHTTP
import Glibc

@main enum Command {
    static func main() async {
        occupyStandardDescriptors()
        // A closed output pipe, or a limit on file sizes, should be an error with its exit code and not a silent death.
        for number in [SIGPIPE, SIGXFSZ] { signal(number, SIG_IGN) }
        let words = (0..<Int(CommandLine.argc)).dropFirst().compactMap { CommandLine.unsafeArgv[$0] }
        await runAndExit(words.map { String(systemText: $0) })
    }

    /// Going back to the main actor first would start a thread.
    @concurrent private static func runAndExit(_ words: [String]) async { exit(await run(words)) }

    /// Otherwise the next file or socket would get a closed one's number, and what was meant for it. Each is opened
    /// the wrong way round, so that using it still fails.
    private static func occupyStandardDescriptors() {
        for descriptor in STDIN_FILENO...STDERR_FILENO where fcntl(descriptor, F_GETFD) < 0 {
            guard open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0 else { continue }
            Failure(exitCode: 2, "Descriptor \(descriptor) is closed, and /dev/null cannot take its place.").report()
            exit(2)
        }
    }

    private static func run(_ words: [String]) async -> Int32 {
        let command = Subcommand.named.first { $0.name == words.first } ?? .transfer
        var showsErrors = true
        do {
            var configFiles = ConfigFiles(parser: FlagParser(for: command))
            let items = try configFiles.parser.items(in: words.dropFirst(command.name == nil ? 0 : 1))
            let invocation = try Invocation(configFiles.expand(items))
            let global = invocation.global
            try NamedFiles(invocation, of: command, configFiles: configFiles.paths).check()
            try global.errorFile.map(Output.redirectErrors)
            showsErrors = global.showsErrors
            if global.wantsHelp {
                try Output.standard.write(Help.text(for: command))
            } else if global.wantsVersion {
                try Output.standard.write("dhttp \(DirectClient.version)\n")
            } else if let document = global.document {
                try Output.standard.write(document.text)
            } else {
                return try await command.run(invocation)
            }
            return 0
        } catch {
            let failure = Failure(error)
            if showsErrors { failure.report() }
            return failure.exitCode
        }
    }
}
