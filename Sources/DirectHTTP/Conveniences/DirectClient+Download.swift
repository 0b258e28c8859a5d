extension DirectClient {
    /// Streams a response's body to a file, which appears, or is replaced, only when the body is whole.
    ///
    /// An existing file keeps its mode, owner, attributes and links. A status outside 200 to 299 is an error and
    /// writes nothing, and keeps the answer in its `response`. So is a 206 with any part but the one that `Range`
    /// asked for, with several parts, or with a compressed part while `decodesContent` is on. The response that is
    /// returned has an empty body.
    ///
    /// Under a retry policy, a body that breaks is resumed if it has a strong validator and was not decompressed.
    /// Otherwise the download starts again. A try that gets further than any before it renews the retries.
    @discardableResult public func download(_ request: DirectRequest, to path: String) async throws -> DirectResponse {
        try await withCall(.streamed, request) { call, engine in
            let settings = Settings(request: request.ownOptions, client: engine.options)
            let download = try await Download(
                request, to: path, decodes: settings.decodesContent, permit: permitForFile(under: settings))
            return try await call.perform(request, in: engine, rewind: download.rewind, read: download.save)
        }
    }

    private func permitForFile(under settings: Settings) async throws -> DescriptorBudget.Permit {
        let limit = min(settings.totalTimeout, settings.queueTimeout.map(Interval.init) ?? .forever)
        return try await DescriptorBudget.shared.permit(
            for: .file, until: .now + limit, standstill: configuration.connections.queueStandstill,
            shutdown: engine.closed)
    }
}

/// One file, and the responses that fill it.
private final class Download {
    private let request: DirectRequest
    private let path: String
    private let decodes: Bool
    private let file: AtomicReplacementFile
    private var resumption = Resumption()
    /// That of the response which began the file. Later ones describe only a part.
    private var firstHead: ResponseHead?
    /// A server that has once sent a wrong rest is not asked for another.
    private var mayResume: Bool
    private var wasRestWrong = false

    init(_ request: DirectRequest, to path: String, decodes: Bool, permit: DescriptorBudget.Permit) async throws {
        (self.request, self.path, self.decodes) = (request, path, decodes)
        mayResume = request.method == .get
        file = try await Self.onDisk(at: path) {
            defer { permit.release() }
            return try AtomicReplacementFile(at: path)
        }
    }

    func save(_ head: ResponseHead, _ body: StreamedBody) async throws -> DirectResponse {
        do {
            try await accept(head, body)
            for try await chunk in body {
                let bytes = try resumption.newBytes(in: chunk)
                guard !resumption.mayHaveMore else { throw Resumption.Refusal(reason: "the server states no length") }
                try await Self.onDisk(at: path) { [file] in try file.write(bytes) }
            }
            try resumption.checkEnd()
            try await Self.onDisk(at: path) { [file] in try file.commit() }
        } catch let refusal as Resumption.Refusal {
            (mayResume, wasRestWrong) = (false, true)
            throw body.reader.explain(
                DirectError(.truncatedResponse, "the download cannot be resumed: \(refusal.reason)"))
        } catch {
            throw body.reader.explain(await body.adding(to: error, after: head))
        }
        return body.reader.response(firstHead ?? head, [])
    }

    func rewind() async -> Restart? {
        if mayResume, resumption.hasStrongValidator, !resumption.holdsDecodedBytes {
            return resumption.restart(request)
        }
        guard await startOver() else { return nil }
        // Asking for the rest was our idea, so the caller loses no retry to it.
        return Restart(request, renewsRetries: exchange(&wasRestWrong, with: false))
    }

    private func accept(_ head: ResponseHead, _ body: StreamedBody) async throws {
        // That is how a server answers `If-Range` when its copy has changed, or when it has no ranges.
        let isWholeAgain = resumption.offset > 0 && head.status == .ok && !request.headerFields.contains(known: .range)
        if isWholeAgain, await !startOver() { throw DirectError.file(path, "cannot be written again from its start") }
        if resumption.offset == 0 {
            try head.validated().checkRange(request.headerFields["range"], decodes: decodes)
            firstHead = head
        } else if head.status.code != 416 {
            try head.validated()
        }
        _ = try resumption.accept(head, body, to: request, decodes: decodes)
    }

    private func startOver() async -> Bool {
        resumption.startOver()
        return (try? await Self.onDisk(at: path, file.rewind)) == true
    }

    private static func onDisk<Value: Sendable>(at path: String, _ work: @escaping @Sendable () throws -> Value)
        async throws -> Value
    {
        do { return try await BlockingWork.files.run(work) } catch let error as SystemError {
            throw DirectError.file(path, "cannot be written: \(error)")
        }
    }
}
