import DirectHTTP

/// Sends one URL's request, and hands its heads and its body to their sinks.
final class Transfer {
    private let specification: TransferSpecification
    private let group: TransferGroup
    private let flags: OutputArguments
    private let observer: TransferObserver
    private var summary = TransferSummary()
    private var sink: DownloadSink?
    private var writtenHeads = 0

    init(_ specification: TransferSpecification, in group: TransferGroup, progress: ProgressBar) {
        let global = group.arguments.global
        let bodyGoesToTerminal =
            [.standardOutput, .file("-")].contains(specification.target) && Output.standard.isTerminal
        self.specification = specification
        self.group = group
        flags = group.arguments.output
        observer = TransferObserver(
            number: specification.number, verbose: global.isVerbose ? Verbose(showsSecrets: global.showsSecrets) : nil,
            progress: global.showsProgress && Terminal.isInteractive && !bodyGoesToTerminal ? progress : nil)
    }

    func run() async -> TransferSummary {
        do { try await transfer() } catch {
            try? writeHeads(includes: sink?.path == nil)
            sink?.fail()
            summary.failure = Failure(error)
            summary.error = error as? DirectError
            summary.metrics = summary.error?.metrics ?? summary.metrics
        }
        summary.number = specification.number
        summary.lastRequest = observer.lastRequest
        summary.hops = observer.hops
        summary.head = summary.head ?? summary.hops.last?.head
        summary.outputPath = sink?.path
        summary.isVerified = !group.arguments.trust.policy.dangerouslySkipsVerification
        return summary
    }

    private func transfer() async throws {
        let pace = group.arguments.pace
        var request = try group.maker.request(for: specification.url, upload: specification.upload)
        summary.url = request.url
        var flags = flags
        // A conversation may never be complete.
        if specification.url.isWebSocket { flags.writesInPlace = true }
        let sink = try DownloadSink(specification, flags: flags, warn: group.arguments.global.warn)
        self.sink = sink
        request.body = request.body?.throttled(to: pace)
        request.options.retries = pace.makeRetryPolicy(failsOnStatus: flags.onBadStatus != .succeed)
        // The observer keeps the last request, and with it this closure.
        request.options.observer = { [weak observer] in observer?.observe($0) }
        guard !specification.url.isWebSocket else { return try await converse(after: request, into: sink) }
        let deadline = Instant.now + Interval(pace.maxTime ?? .unlimited)
        try await fetch(request, into: sink)
        while sink.resumption?.mayHaveMore == true {
            let left = deadline - .now
            guard left > .zero else { throw Self.timeout(while: "the server still had more to send") }
            if pace.maxTime != nil { request.options.attemptTimeout = left.duration }
            try await fetch(request, into: sink)
        }
    }

    private static func timeout(while state: String) -> DirectError {
        DirectError(.timedOut, "\(state) when the time allowed ran out", setting: .totalTimeout, phase: .body)
    }

    private func fetch(_ request: DirectRequest, into sink: DownloadSink) async throws {
        let rewind = { sink.rewind() ? sink.resumption?.restart(request) ?? Restart(request) : nil }
        try await group.client.stream(sink.resumption?.askForRest(request) ?? request, rewind: rewind) { head, body in
            summary.head = head
            // Heads are shown as they came, also when the body is decoded.
            summary.head?.headerFields = observer.hops.last?.head.headerFields ?? head.headerFields
            defer { summary.metrics = body.metrics }
            do { try await save(body, after: head, answering: request, in: sink) } catch let refusal
                as Resumption.Refusal
            {
                throw Failure(exitCode: 33, "Cannot resume at byte \(sink.offset): \(refusal.reason).")
            }
        }
    }

    private func converse(after request: DirectRequest, into sink: DownloadSink) async throws {
        let pace = group.arguments.pace
        let socket = try await group.client.openWebSocket(request)
        summary.head = socket.head
        summary.metrics = socket.metrics
        try writeHeads(includes: true)
        let output = try sink.output()
        let timeout = Self.timeout(while: "the WebSocket was still open")
        try await ClientClock.system.run(until: .now + Interval(pace.maxTime ?? .unlimited), orThrow: timeout) {
            try await Conversation(on: socket, linger: pace.linger).run(writingTo: output)
        }
    }

    private func save(
        _ body: StreamedBody, after head: ResponseHead, answering request: DirectRequest, in sink: DownloadSink
    )
        async throws
    {
        let isComplete = head.status.code == 416 && sink.offset > 0
        let failure =
            head.status.code >= 400 && flags.onBadStatus != .succeed && !isComplete
            ? Failure(exitCode: 22, "The server answered \(head.status).") : nil
        if let failure, flags.onBadStatus == .fail || (flags.removesOnError && sink.path != nil) { throw failure }
        try sink.takeName(from: head)
        try writeHeads(includes: true)
        if try shouldSave(body, after: head, answering: request, in: sink) {
            try await copy(body, after: head, to: sink)
            if sink.resumption?.mayHaveMore == true { return }
            try write(headLines: body.trailers.lines, includes: true)
            try sink.finish(modified: head.lastModified)
        }
        if let failure { throw failure }
        try saveETag(of: head)
    }

    private func shouldSave(
        _ body: StreamedBody, after head: ResponseHead, answering request: DirectRequest, in sink: DownloadSink
    ) throws
        -> Bool
    {
        if group.arguments.request.isHead { return true }
        if group.maker.timeCondition?.isMet(by: head) == false { summary.head?.status = .notModified }
        // The file that the caller has is still good.
        guard summary.head?.status != .notModified else { return false }
        let decodes = request.options.decodesContent == true
        guard sink.resumption == nil || head.status.isSuccessful || (head.status.code == 416 && sink.offset > 0) else {
            throw Failure(
                exitCode: sink.offset > 0 ? 33 : 22, "The server answered \(head.status), which -C does not save.")
        }
        if let hasRest = try sink.resumption?.accept(head, body, to: request, decodes: decodes) { return hasRest }
        guard sink.path != nil else { return true }
        do { try head.checkRange(request.headerFields["range"], decodes: decodes) } catch {
            throw Failure(exitCode: 18, error.description)
        }
        return true
    }

    private func copy(_ body: StreamedBody, after head: ResponseHead, to sink: DownloadSink) async throws {
        let tooLarge = Failure(exitCode: 63, "The body is larger than --max-filesize (\(flags.maxBodyBytes) bytes).")
        let length = group.arguments.request.isHead ? nil : head.headerFields["content-length"].flatMap { Int($0) }
        var room = flags.maxBodyBytes - sink.appendedBytes
        guard (length ?? 0) - (sink.resumption?.repeatedBytes ?? 0) <= room else { throw tooLarge }
        let throttle = Throttle(group.arguments.pace)
        func save(_ chunk: [UInt8]) throws {
            let bytes = try sink.resumption?.newBytes(in: chunk) ?? chunk
            guard bytes.count <= room else { throw tooLarge }
            room -= bytes.count
            if !bytes.isEmpty { try sink.write(bytes) }
        }
        for try await chunk in body {
            if let throttle { try await throttle.pass(chunk, to: save) } else { try save(chunk) }
        }
        if !group.arguments.request.isHead { try sink.resumption?.checkEnd() }
    }

    /// Only once the body is saved, or the next run would take a download that broke for current.
    private func saveETag(of head: ResponseHead) throws {
        let etag = head.headerFields.rawValues("etag").first
        guard let path = flags.etagFile, head.status.isSuccessful || (head.status == .notModified && etag != nil) else {
            return
        }
        let output = try Output.replacing(path)
        try output.write(etag.map { $0 + [.lineFeed] } ?? [])
        try output.finish()
    }

    private func writeHeads(includes: Bool) throws {
        let hops = observer.hops.dropFirst(writtenHeads)
        writtenHeads += hops.count
        for hop in hops { try write(headLines: hop.head.lines, includes: includes) }
    }

    private func write(headLines lines: [[UInt8]], includes: Bool) throws {
        guard !lines.isEmpty else { return }
        try group.heads?.write(lines)
        if includes, flags.includesHead || group.arguments.request.isHead { try sink?.output().write(headLines: lines) }
    }
}
