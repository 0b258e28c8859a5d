import DirectHTTP
import Synchronization

/// One URL's request, and where its response is written.
final class Transfer: Sendable {
    private struct State {
        var summary = TransferSummary()
        var destination: Output?
        var headFailure: Failure?
    }

    private let arguments: Arguments
    private let position: Int
    private let headFile: Output?
    private let path: String?
    private let progress: ProgressBar?
    private let state = Mutex(State())

    init(_ arguments: Arguments, position: Int, headFile: Output?) {
        self.arguments = arguments
        self.position = position
        self.headFile = headFile
        path = arguments.output.files.dropFirst(position).first
        let bodyGoesToTerminal = (path ?? "-") == "-" && Output.standard.isTerminal
        progress = arguments.output.showsProgress && !bodyGoesToTerminal ? ProgressBar() : nil
    }

    func run(on client: DirectClient) async -> TransferSummary {
        do {
            var request = try arguments.request.makeRequest(
                for: Arguments.url(arguments.operands[position]), position: position)
            // The summary keeps the last request, and with it this closure.
            request.options.observer = { [weak self] in self?.observe($0) }
            update { $0.url = request.url }
            try await client.stream(request, rewind: rewind) {
                [request] head, body in
                update { summary in
                    summary.head = head
                    // Heads are shown as they came, also when the body is decoded.
                    summary.head?.headerFields = summary.hops.last?.head.headerFields ?? head.headerFields
                }
                defer { update { $0.metrics = body.metrics } }
                if (path ?? "-") != "-" {
                    do throws(DirectError) { try head.checkRange(askedBy: request) } catch {
                        throw Failure(exitCode: 18, error.description)
                    }
                }
                try await write(body, after: head)
            }
        } catch {
            update { summary in
                summary.failure = Failure(error)
                summary.metrics = (error as? DirectError)?.metrics ?? summary.metrics
                summary.head = summary.head ?? summary.hops.last?.head
            }
        }
        progress?.finish()
        update { ($0.position, $0.outputPath) = (position, path) }
        return state.withLock { $0.summary }
    }

    private func write(_ body: StreamedBody, after head: ResponseHead) async throws {
        if let failure = state.withLock({ $0.headFailure }) { throw failure }
        guard head.status.code < 400 || !arguments.output.failsOnStatus else {
            throw Failure(exitCode: 22, "The server answered \(head.status).")
        }
        let limit = arguments.output.maxBodyBytes
        let tooLarge = Failure(exitCode: 63, "The body is larger than --max-filesize (\(limit) bytes).")
        let hasBody = !arguments.request.isHead && head.status != 304
        guard !hasBody || head.headerFields["content-length"].flatMap({ Int($0) }) ?? 0 <= limit else {
            throw tooLarge
        }

        var written = 0
        for try await chunk in body {
            let output = try destination()
            guard path != nil || !output.isTerminal || written > 2000 || !chunk.contains(0) else {
                throw Failure.cannotWrite(
                    "The body is binary and could upset the terminal. Use -o FILE, or -o - to insist.")
            }
            guard chunk.count <= limit - written else { throw tooLarge }
            try output.write(chunk)
            written += chunk.count
        }
        if !body.trailers.isEmpty { try writeHeadLines(body.trailers.lines) }
        // A 304 says that the file which the caller has is still good.
        if head.status != 304 || arguments.request.isHead { try destination().finish() }
    }

    private func rewind() -> Bool { state.withLock { $0.destination }?.rewind() ?? true }

    /// Opened late, so that a request that gets no body makes no file.
    private func destination() throws -> Output {
        if let output = state.withLock({ $0.destination }) { return output }
        let output = try Output.replacing(path ?? "-")
        state.withLock { $0.destination = output }
        return output
    }

    private func observe(_ event: ClientEvent) {
        if let amount = event.progress { progress?.update(amount, isUpload: event.kind == .uploadProgressed) }
        let verbose = arguments.output.isVerbose ? Verbose(showsSecrets: arguments.output.showsSecrets) : nil
        if event.kind == .requestStarted, let next = event.request {
            let previous = state.withLock { exchange(&$0.summary.lastRequest, with: next) }
            if let previous { verbose?.showDroppedHeaders(from: previous, to: next) }
        }
        let request = event.progress == nil && verbose != nil ? state.withLock { $0.summary.lastRequest } : nil
        if let request, let error = event.error as? DirectError, error.phase != .body, error.phase != .redirect {
            verbose?.show(request, metrics: error.metrics, response: nil)
        }
        guard event.kind == .responseReceived, let head = event.response, let metrics = event.metrics else { return }
        update { $0.hops.append(TransferSummary.Hop(head: head, metrics: metrics)) }
        verbose?.show(request, metrics: metrics, response: head)
        do { try writeHeadLines([Array(head.statusLine.utf8)] + head.headerFields.lines + [[]]) } catch {
            state.withLock { $0.headFailure = Failure(error) }
            update { $0.hasLostHead = true }
        }
    }

    private func writeHeadLines(_ lines: [[UInt8]]) throws {
        let included = arguments.output.includesHead || arguments.request.isHead ? try destination() : nil
        for case let output? in [headFile, included] {
            let safe =
                output.isTerminal
                ? lines.map { Array(String(decoding: $0, as: UTF8.self).printable.utf8) } : lines
            try output.write(safe.flatMap { $0 + "\r\n".utf8 })
        }
    }

    private func update(_ change: (inout TransferSummary) -> Void) { state.withLock { change(&$0.summary) } }
}

extension ResponseHead {
    var statusLine: String { "\(version) \(status.code) \(status.reasonPhrase)" }
}

extension HeaderFields {
    var lines: [[UInt8]] { map { Array("\($0.name): ".utf8) + $0.bytes } }
}
