import DirectHTTP

/// `dhttp URL...`: the transfers, one after another or several at once.
struct TransferCommand {
    private let invocation: Invocation
    private let transfers: [TransferSpecification]
    private let jar = CookieJar()
    private let progress = ProgressBar()

    init(_ invocation: Invocation) throws(Failure) {
        self.invocation = invocation
        transfers = try invocation.transfers()
    }

    /// The exit code is that of the last transfer that failed.
    func run() async throws -> Int32 {
        var groups: [TransferGroup?] = []
        for part in invocation.parts { groups.append(try await TransferGroup(part, jar: jar)) }
        // The cookies are saved even if the output has gone.
        let outcome: Result<Int32, any Error>
        do { outcome = .success(try await transferAll(in: &groups)) } catch { outcome = .failure(error) }
        progress.finish()
        for part in invocation.parts { try part.state.saveCookies(from: jar) }
        for group in groups { try await group?.finish() }
        return try outcome.get()
    }

    /// A group that is done is finished and removed, so that a long config file holds few clients.
    private func transferAll(in groups: inout [TransferGroup?]) async throws -> Int32 {
        let global = invocation.global
        var remaining = invocation.parts.map(\.url.operands.count)
        var waiting = transfers[...]
        var last: (number: Int, exitCode: Int32) = (-1, 0)
        try await withThrowingTaskGroup(of: TransferSummary.self) { running in
            func startNext() {
                guard let transfer = waiting.popFirst(), let group = groups[transfer.part] else { return }
                running.addTask { [progress] in await Transfer(transfer, in: group, progress: progress).run() }
            }
            for _ in 0..<min(transfers.count, global.isParallel ? global.maxParallel : 1) { startNext() }
            while let summary = try await running.next() {
                let part = transfers[summary.number].part
                progress.endTransfer(summary.number, keepsLine: !global.isParallel)
                try groups[part].map { try report(summary, in: $0) }
                if let failure = summary.failure, summary.number > last.number {
                    last = (summary.number, failure.exitCode)
                }
                guard last.exitCode == 0 || !global.failsEarly else { return running.cancelAll() }
                remaining[part] -= 1
                if remaining[part] == 0 { try await groups[part].take()?.finish() }
                startNext()
            }
        }
        return last.exitCode
    }

    private func report(_ summary: TransferSummary, in group: TransferGroup) throws {
        if invocation.global.showsErrors { summary.failure?.report() }
        if group.arguments.output.showsTimings { Waterfall.show(summary) }
        if let format = group.writeOutFormat { try WriteOut(summary).write(format) }
    }
}
