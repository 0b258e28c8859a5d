import Synchronization

/// A response's body, whoever made the bytes. It admits one reader, decodes and reports progress in that reader's task,
/// and ends exactly once: read, failed, closed or dropped.
///
/// Unchecked: `adopt` runs before there is a reader, and each other `var` is touched only by the one reader that
/// `isBeingRead` admits.
final class ResponseBody: BodySource, @unchecked Sendable {
    /// The metrics are gathered only if the handler asks for them.
    typealias EndHandler = @Sendable (_ metrics: () -> RequestMetrics, (any Error)?) -> Void

    private enum End {
        case whole
        case closed
        case failed(any Error)

        var error: (any Error)? { if case .failed(let error) = self { error } else { nil } }
    }

    /// A body is read by one iterator of chunks at most, and then by one call of `collect` or one iterator of lines.
    enum Stage: Int {
        case iterating = 1
        case collecting
    }

    /// A coded body up to this size is awaited whole when it is collected, and then decoded in one step.
    private static let largestAwaited = 1 << 20

    /// That of the last hop. Nil for a body that an interceptor made.
    private(set) var maxBodyBytes: Int?
    private let source: any BodySource
    /// The length as it comes, before decoding.
    let length: Int?
    private let codings: String?
    private let url: DirectURL
    private var record: CallRecord
    private var reporter: AttemptReporter?
    /// Set once the body is the caller's to keep, so that its end has to let go of the observers.
    private let isHandedOver = Atomic(false)
    private let stage = Atomic(0)
    private let isBeingRead = Atomic(false)
    private let ending = Mutex<(end: End?, handlers: [EndHandler])>((nil, []))
    /// Spares each read the lock.
    private let hasEnded = Atomic(false)
    /// Set if no loop of this call watches the source. Fulfilling it ends a read.
    private var interruption: Promise<Void>?
    /// The body that an interceptor has put this one in place of. The metrics and trailers stay those of that one.
    private var replaced: ResponseBody?
    private let deliveredCount = Atomic(0)
    private let ignoredCount = Atomic(0)
    private var decoder: BodyDecoder?
    private var receivedCount = 0

    init(
        _ source: any BodySource, length: Int? = nil, from url: DirectURL,
        record: CallRecord = CallRecord(started: .now),
        decoder: BodyDecoder? = nil, maxBodyBytes: Int? = nil, reporter: AttemptReporter? = nil
    ) {
        self.source = source
        self.length = length
        self.url = url
        self.record = record
        self.decoder = decoder
        self.maxBodyBytes = maxBodyBytes
        self.reporter = reporter
        codings = decoder?.codings
    }

    /// For the bytes that an interceptor or a test brings.
    convenience init(made source: LocalBody, length: Int? = nil, from url: DirectURL) {
        self.init(source, length: length, from: url)
        if length == nil { interruption = Promise() }
    }

    deinit { close() }

    var isBegun: Bool { stage.load(ordering: .relaxed) > 0 }
    var isDecoded: Bool { codings != nil }
    /// That of the whole call.
    var deadline: Instant { record.deadline }
    private var measured: ResponseBody { replaced ?? self }
    var metrics: RequestMetrics { replaced?.metrics ?? metrics(from: source.summary) }

    var summary: BodySummary {
        guard let replaced else { return source.summary }
        var summary = replaced.summary
        summary.endedAt = source.summary.endedAt
        return summary
    }

    /// Puts a body that an interceptor has returned under the call's deadline. `given` is what the interceptor got.
    func adopt(inPlaceOf given: ResponseBody?, until deadline: Instant, on clock: ClientClock) throws(DirectError) {
        guard !isBegun else { throw .secondReader }
        guard given !== self else { return }
        replaced = given ?? replaced
        maxBodyBytes = replaced?.maxBodyBytes ?? maxBodyBytes
        guard deadline < record.deadline, source.summary.endedAt == nil else { return }
        (record.deadline, record.clock, interruption) = (deadline, clock, interruption ?? Promise())
    }

    @inline(never) func response(_ head: ResponseHead, _ bytes: consuming [UInt8]) -> DirectResponse {
        if let replaced { return replaced.response(head, bytes) }
        let summary = source.summary
        return DirectResponse(head: head, body: bytes, trailers: summary.trailers, metrics: metrics(from: summary))
    }

    @inline(__always) private func metrics(from summary: BodySummary) -> RequestMetrics {
        let (delivered, ignored) = (deliveredCount.load(ordering: .relaxed), ignoredCount.load(ordering: .relaxed))
        return record.metrics(from: summary, decoding: (delivered, codings, length, ignored))
    }

    func explain(_ error: any Error) -> any Error {
        guard let error = error as? DirectError else { return error }
        var explained = measured.record.complete(error.during(.body), for: measured.url)
        explained.metrics = metrics
        explained.serverMayHaveSeenRequest = true
        return explained
    }

    func reportFailure(_ error: DirectError, retryDelay: Interval?) {
        reporter?.report(.attemptFailed, .failure(error, retryDelay: retryDelay), at: record.clock.now)
    }

    // MARK: Ending

    func onEnd(_ handler: @escaping EndHandler) {
        let end = ending.withLock { ending in
            if ending.end == nil { ending.handlers.append(handler) }
            return ending.end
        }
        if let end { handler({ metrics }, end.error) }
    }

    func handOver() { isHandedOver.store(true, ordering: .relaxed) }

    func close() { end(.closed) }

    @inline(never) func close(after error: (any Error)?) { end(error.map(End.failed) ?? .closed) }

    /// Returns the error for the reader. A second reader's mistake leaves the body to the first.
    @inline(never) func fail(with error: any Error) -> any Error {
        let error = explain(error)
        if (error as? DirectError)?.code != .bodyUnavailable { end(.failed(error)) }
        return error
    }

    /// Gives back what the body holds, however long the response is kept.
    private func end(_ end: End) {
        guard !hasEnded.load(ordering: .acquiring) else { return }
        let handlers: [EndHandler]? = ending.withLock { ending in
            guard ending.end == nil else { return nil }
            defer { ending = (end, []) }
            return ending.handlers
        }
        guard let handlers else { return }
        hasEnded.store(true, ordering: .releasing)
        source.close(after: end.error)
        interruption?.fulfil(with: .success(()))
        replaced?.close(after: end.error)
        for handler in handlers { handler({ metrics }, end.error) }
        // A reader that is under way lets go of these when it stops.
        if codings != nil || isHandedOver.load(ordering: .relaxed), !isBeingRead.exchange(true, ordering: .acquiring) {
            endReading()
        }
    }

    /// False once the whole body has been read. After a failure, reading on must not look like a clean end.
    func checkUnread() throws -> Bool {
        let end = hasEnded.load(ordering: .acquiring) ? ending.withLock { $0.end } : nil
        if case .closed = end { throw DirectError.bodyClosed }
        if let error = end?.error { throw error }
        guard !Task.isCancelled else { throw DirectError.cancelled }
        return end == nil
    }

    // MARK: Reading

    /// A second reader would take what is left for the whole body.
    func claim(_ claimed: Stage) throws(DirectError) {
        guard stage.max(claimed.rawValue, ordering: .relaxed).oldValue < claimed.rawValue else { throw .secondReader }
    }

    func next() async throws -> [UInt8]? {
        try await reading {
            guard try checkUnread() else { return nil }
            let chunk =
                decoder == nil ? delivering(try await nextReceived()) : try await nextDecoded(collectingUpTo: nil)
            if chunk == nil { end(.whole) }
            return chunk
        }
    }

    /// The rest, if it has come and needs no more than one step. Otherwise nothing is lost, and `collect` goes on.
    @inline(never) func takeRest(upTo limit: Int) throws -> [UInt8]? {
        try beginReading()
        defer { endReading() }
        guard !hasEnded.load(ordering: .acquiring), decoder?.isBegun != true,
            let bytes = source.takeIfWhole(upTo: decoder == nil ? limit : Self.largestAwaited)
        else { return nil }
        received(bytes.count, after: receivedCount)
        guard let rest = delivering(decoder == nil ? bytes : try decoder?.decode(whole: bytes, upTo: limit)) else {
            return nil
        }
        end(.whole)
        return rest
    }

    func takeIfWhole(upTo limit: Int) -> [UInt8]? {
        codings == nil && !Task.isCancelled ? try? takeRest(upTo: limit) : nil
    }

    @inline(never) func collect(upTo limit: Int) async throws -> [UInt8] {
        try await reading {
            guard try checkUnread() else { return [] }
            let body = try await collectDecoded(upTo: limit)
            end(.whole)
            return body
        }
    }

    @inline(__always) private func reading<Value>(_ read: () async throws -> Value) async throws -> Value {
        do {
            try beginReading()
            defer { endReading() }
            return try await read()
        } catch {
            throw fail(with: error)
        }
    }

    private func beginReading() throws(DirectError) {
        guard !isBeingRead.exchange(true, ordering: .acquiring) else { throw .secondReader }
    }

    private func endReading() {
        if hasEnded.load(ordering: .acquiring) {
            if codings != nil { decoder = nil }
            if isHandedOver.load(ordering: .relaxed) { reporter = nil }
        }
        isBeingRead.store(false, ordering: .releasing)
    }

    private func collectDecoded(upTo limit: Int) async throws -> [UInt8] {
        guard let isBegun = decoder?.isBegun else { return delivering(try await collectReceived(upTo: limit)) ?? [] }
        if !isBegun, (1...Self.largestAwaited).contains(length ?? 0) {
            let coded = try await collectReceived(upTo: Self.largestAwaited)
            if let body = delivering(try decoder?.decode(whole: coded, upTo: limit)) { return body }
        }
        var body: [UInt8] = []
        let expected = min(length ?? 0, Self.largestAwaited) * BodyDecoder.usualRatio
        while let chunk = try await nextDecoded(collectingUpTo: limit) {
            try body.gather(chunk, upTo: limit, expecting: expected)
        }
        return body
    }

    private func nextDecoded(collectingUpTo limit: Int?) async throws -> [UInt8]? {
        while try checkUnread() {
            let chunk = try decoder?.next(collectingUpTo: limit) { [record] in record.clock.now >= record.deadline }
            if let chunk { return delivering(chunk) }
            guard let bytes = try await nextReceived() else { break }
            try decoder?.feed(bytes)
        }
        ignoredCount.store(try decoder?.finish() ?? 0, ordering: .relaxed)
        return nil
    }

    private func nextReceived() async throws -> [UInt8]? {
        let bytes = interruption == nil ? try await source.next() : try await interruptibly { try await $0.next() }
        received(bytes?.count ?? 0, after: receivedCount)
        return bytes
    }

    private func collectReceived(upTo limit: Int) async throws -> [UInt8] {
        let before = receivedCount
        let bytes =
            if interruption == nil {
                try await source.collect(
                    upTo: limit, progress: reporter == nil ? nil : { self.received($0, after: before) })
            } else {
                try await interruptibly { try await $0.collect(upTo: limit, progress: nil) }
            }
        received(bytes.count, after: before)
        return bytes
    }

    /// Reads in a task of its own, since the caller's sequence may ignore being cancelled.
    private func interruptibly<Value: Sendable>(_ read: @escaping @Sendable (any BodySource) async throws -> Value)
        async throws -> Value
    {
        guard record.clock.now < deadline else { throw DirectError.deadlinePassed }
        do {
            return try await record.clock.run(until: deadline, shutdown: interruption) { [source] in
                try await read(source)
            }
        } catch {
            _ = try checkUnread()
            throw error
        }
    }

    private func received(_ count: Int, after before: Int) {
        guard before + count > receivedCount else { return }
        receivedCount = before + count
        reporter?.report(.downloadProgressed, .progress(ClientEvent.Progress(completed: receivedCount, total: length)))
    }

    private func delivering(_ bytes: [UInt8]?) -> [UInt8]? {
        deliveredCount.store(deliveredCount.load(ordering: .relaxed) + (bytes?.count ?? 0), ordering: .relaxed)
        return bytes
    }
}
