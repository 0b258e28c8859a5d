import DirectHTTP

/// `dhttp URL...`: one transfer after another, over one pool.
struct TransferCommand {
    private let arguments: Arguments

    init(_ arguments: Arguments) throws(Failure) {
        guard !arguments.operands.isEmpty else { throw .usage("No URL was given.") }
        try arguments.request.check()
        guard arguments.request.uploads.count <= arguments.operands.count else {
            throw .usage("Each -T needs a URL of its own.")
        }
        self.arguments = arguments
    }

    /// The exit code is that of the last transfer that failed.
    func run() async throws -> Int32 {
        let urls = arguments.operands.compactMap { try? Arguments.url($0) }
        let client = DirectClient(configuration: try arguments.makeConfiguration(for: urls))
        let headFile = try arguments.output.headFile.map { try Output.replacing($0) }
        // The cookies are saved even if the output has gone.
        let outcome: Result<Int32, any Error>
        do { outcome = .success(try await transferAll(on: client, headFile: headFile)) } catch {
            outcome = .failure(error)
        }
        await client.shutdown()
        try arguments.state.saveCookies(from: client.configuration.options.cookieJar)
        return try outcome.get()
    }

    private func transferAll(on client: DirectClient, headFile: Output?) async throws -> Int32 {
        var exitCode: Int32 = 0
        var hasHeads = false
        var hasLostHead = false
        for position in arguments.operands.indices {
            let summary = await Transfer(arguments, position: position, headFile: headFile).run(on: client)
            if arguments.output.showsErrors { summary.failure?.report() }
            if arguments.output.showsTimings { Waterfall.show(summary) }
            if let format = arguments.output.writeOut { try WriteOut(summary).write(format) }
            exitCode = summary.failure?.exitCode ?? exitCode
            hasHeads = hasHeads || !summary.hops.isEmpty
            hasLostHead = hasLostHead || summary.hasLostHead
        }
        if hasHeads, !hasLostHead { try headFile?.finish() }
        return exitCode
    }
}
