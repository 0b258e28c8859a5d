import DirectHTTP

@main enum Command {
    static func main() async {
        for stream in StandardStream.allCases where !stream.occupyIfClosed() {
            Failure(exitCode: 2, "Descriptor \(stream.rawValue) is closed, and /dev/null cannot take its place.")
                .report()
            CurrentProcess.end(status: 2)
        }
        Signals.ignoreFailedWrites()
        let words = (0..<Int(CommandLine.argc)).dropFirst().compactMap { CommandLine.unsafeArgv[$0] }
        await runAndExit(words.map { String(systemText: $0) })
    }

    /// Going back to the main actor first would start a thread.
    @concurrent private static func runAndExit(_ words: [String]) async { CurrentProcess.end(status: await run(words)) }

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
